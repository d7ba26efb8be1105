// What a person can do to the objects of the open image. Every method that changes them is one step of the history.

import { newKey } from "./api.js";
import { Classes } from "./classes.js";
import { Clock } from "./clock.js";
import { toast } from "./dom.js";
import { Masks } from "./masks.js";
import { maskArea, overlap } from "./overlap.js";
import { isBare, isEdge, isLocated, newStrokes, withOwnBox, withStroke, withoutStroke } from "./strokes.js";

const SAME = 0.5; // IoU from which a suggestion is an object that the image has already, as on the server

export class Editor extends EventTarget {
  image = null; // the open image's id
  size = null; // its { width, height }
  opening = false; // While another image loads, no object is active.
  activeId = null;
  currentClass = null; // for the next object
  suggesting = false;
  doubt = null; // { fits } while the open photo has changed, and nobody has said what becomes of its objects
  hidden = new Set(); // the ids of the objects that are kept out of sight
  #clock = new Clock();
  #labelled = new Set(); // objects whose class a person chose, so that no model's proposal replaces it
  #numbers = new Map();
  #shown = { key: null };

  constructor(project, rows) {
    super();
    const masks = new Masks(rows, (id) => this.#takesProposal(id));
    Object.assign(this, { project, rows, masks, classes: new Classes(rows) });
    rows.addEventListener("change", () => this.changed());
  }

  get active() {
    return this.opening ? null : this.rows.get("objects", this.activeId);
  }

  /** [id, value] of what is shown on the open image. A suggestion is not, if an object has taken its place. */
  get objects() {
    if (this.doubt && !this.doubt.fits) return [];
    const suggesting = this.suggesting && !this.rows.get("marks", String(this.image));
    const key = `${this.image} ${suggesting} ${this.rows.revisions.objects}`;
    if (key !== this.#shown.key) {
      const all = this.#onImage();
      const taken = all.filter(([, item]) => item.state !== "suggested");
      const isOpen = (item) => suggesting && taken.every(([, other]) => overlap(item, other) < SAME);
      this.#shown = { key, objects: all.filter(([, item]) => item.state !== "suggested" || isOpen(item)) };
    }
    return this.#shown.objects;
  }

  /** The ids of the suggestions that are shown. */
  get openSuggestions() {
    return this.objects.filter(([, item]) => item.state === "suggested").map(([id]) => id);
  }

  /** [id, value] of the imported boxes that could become masks. */
  get bareBoxes() {
    return this.objects.filter(([, item]) => isBare(item) && !item.iscrowd);
  }

  /** What tells an object from others of its class. It stays while the image is open. */
  numberOf(id) {
    if (!this.#numbers.has(id)) this.#numbers.set(id, this.#numbers.size + 1);
    return this.#numbers.get(id);
  }

  changed() {
    if (this.doubt || !this.objects.some(([id]) => id === this.activeId)) this.activeId = null;
    this.currentClass = this.classes.resolve(this.currentClass) ?? this.classes.list()[0]?.[0] ?? null;
    this.dispatchEvent(new Event("change"));
  }

  open({ id, width, height }) {
    Object.assign(this, { image: id, size: { width, height }, opening: false });
    this.#numbers.clear();
    this.activeId = this.objects.findLast(([, item]) => item.state === "draft")?.[0] ?? null;
    this.#clock.take();
    this.changed();
    this.masks.refreshAll();
  }

  select(id) {
    if (id === this.activeId || this.opening) return;
    this.hidden.delete(id);
    if (this.active?.state === "draft") this.accept();
    this.activeId = id;
    this.#clock.take();
    this.changed();
  }

  /** Takes an object out of sight, and lets go of it, or shows it again. */
  toggleHidden(id) {
    if (id === this.activeId) this.select(null);
    if (!this.hidden.delete(id)) this.hidden.add(id);
    this.changed();
  }

  /** `kind` is edge, inside, outside or box. */
  addStroke(kind, points, duration) {
    const old = this.active ?? this.#blank();
    const stroke = { points, source: "human", duration, ...(kind === "edge" ? {} : { kind }) };
    // Clicks say little of an object's extent, so they work together with its imported box.
    const item = withStroke(isBare(old) && kind !== "edge" ? withOwnBox(old, this.size) : old, stroke);
    const { limits } = this.project;
    const count = item.strokes.reduce((sum, { points }) => sum + points.length / 2, 0);
    if (item.strokes.length > limits.strokes || count > limits.points)
      return toast("This object has all the strokes it can hold.");
    if (!isLocated(item) && item.edits.length) return toast("This object was brushed, so use the eraser on it.");
    if (!isLocated(item)) return toast("There is no mask here. First draw a box, an edge stroke or a click inside.");
    this.#draw(item);
  }

  addEdit(points, radius, erase) {
    const item = this.active ?? this.#blank();
    if (erase && !item.pending && !maskArea(item.segmentation)) return toast("There is no mask here to erase from.");
    if (item.edits.length >= this.project.limits.edits) return toast("This object has all the edits it can hold.");
    this.#draw({ ...item, edits: [...item.edits, { points, radius, erase }], pending: item.pending ?? "edits" });
  }

  /** The last stroke by default. An object with nothing else to it goes too. */
  removeStroke(index = this.active?.strokes.length - 1) {
    if (!this.active?.strokes.length) return;
    const item = withoutStroke(this.active, index);
    if (item.strokes.length || item.origin || item.box || item.edits.length) this.#draw(item);
    else this.remove();
  }

  /** Has the model make a mask of each bare box on the image. */
  fillBoxes() {
    const edits = this.bareBoxes.map(([id, item]) => ["objects", id, withOwnBox(item, this.size)]);
    if (!edits.length) return toast("This photo has no box without a mask.");
    if (edits.some(([, , item]) => this.#refuses(item))) return;
    this.rows.commit(this.image, edits);
    this.masks.refreshAll();
  }

  /** The suggestions whose place the object had taken go with it, or they would bring it back. */
  remove() {
    const { active } = this;
    if (!active) return;
    const covered = ([, item]) => item.state === "suggested" && overlap(item, active) >= SAME;
    const ids = new Set([this.activeId, ...this.#onImage().filter(covered).map(([id]) => id)]);
    const edits = [...ids].map((id) => ["objects", id, null]);
    this.rows.commit(this.image, edits);
  }

  /** Finishes the active object, so that the next stroke begins another. */
  accept() {
    const edits = this.#acceptance(this.active && this.active.state !== "accepted" ? [this.activeId] : []);
    this.activeId = null;
    this.rows.commit(this.image, edits);
    this.changed();
  }

  acceptSuggestions() {
    this.select(null);
    this.rows.commit(this.image, this.#acceptance(this.openSuggestions));
  }

  /** "done", "skipped", or null to reopen the image. `suggestions` is "accept" or "dismiss", for the open ones. */
  mark(status, suggestions = null) {
    const drafts = this.objects.filter(([, item]) => item.state === "draft").map(([id]) => id);
    const edits = this.#acceptance([...drafts, ...(suggestions === "accept" ? this.openSuggestions : [])]);
    if (suggestions === "dismiss") edits.push(...this.openSuggestions.map((id) => ["objects", id, null]));
    this.activeId = null;
    this.rows.commit(this.image, [...edits, ["marks", String(this.image), status && { status }]]);
  }

  /** Makes it the class of the active object and of the next ones. A new name adds a class. */
  pickClass(name) {
    const edits = [];
    const id = (this.currentClass = this.classes.obtain(name, edits));
    if (this.active) {
      this.#labelled.add(this.activeId);
      const state = this.active.state === "suggested" ? "draft" : this.active.state;
      edits.push(["objects", this.activeId, this.#timed({ ...this.active, state, class_id: id })]);
    }
    this.rows.commit(this.image, edits);
    this.changed();
  }

  /** Another class's name merges the two. */
  renameClass(id, name) {
    const other = this.classes.find(name);
    if (name === this.rows.get("classes", id).name) return;
    const changes = other && other !== id ? { merged_into: other } : { name };
    const edits = this.classes.rowsOf(id).map(([key, value]) => ["classes", key, { ...value, ...changes }]);
    this.rows.commit(this.image, edits);
  }

  /** Undo, or with `forward` redo, if that step happened on the open image. */
  travel(forward) {
    if (this.rows.destination(forward) !== this.image) return;
    const { steps } = this.rows.travel(forward);
    const draft = steps.find(({ table, id }) => table === "objects" && this.rows.get(table, id)?.state === "draft");
    const accepted = steps.some(({ id, before }) => id === this.activeId && before?.state !== this.active?.state);
    this.activeId = draft?.id ?? (accepted ? null : this.activeId);
    for (const { id } of steps) this.hidden.delete(id);
    this.changed();
    this.masks.refreshAll();
  }

  #onImage() {
    return this.rows.all("objects").filter(([, item]) => item.image_id === this.image);
  }

  #blank() {
    const empty = {
      strokes: [],
      edits: [],
      base_strokes: 0,
      base: null,
      segmentation: null,
      origin: null,
      pending: null,
    };
    return { ...empty, image_id: this.image, state: "draft", class_id: this.currentClass };
  }

  /** Stores the active object's new value, or begins an object with it. */
  #draw(item) {
    if (this.opening || this.#refuses(item)) return;
    if (this.active) this.masks.note(this.active);
    const state = item.state === "suggested" ? "draft" : item.state;
    const annotator = this.project.annotator ?? item.annotator;
    const id = (this.activeId ??= newKey());
    this.rows.commit(this.image, [["objects", id, this.#timed({ ...item, state, annotator })]]);
    this.masks.refresh(id);
  }

  /** Whether the model could not make this object's mask. If so, the person is told why. */
  #refuses(item) {
    const refusal = item.pending === "strokes" && !newStrokes(item).every(isEdge) && this.project.gesture_refusal;
    if (refusal) toast(`No mask: ${refusal}`, 8);
    return Boolean(refusal);
  }

  #takesProposal(id) {
    const { state, origin } = this.rows.get("objects", id);
    return state === "draft" && !origin && !this.#labelled.has(id);
  }

  #timed(item) {
    return { ...item, interaction_time: Math.round(1000 * ((item.interaction_time ?? 0) + this.#clock.take())) / 1000 };
  }

  #acceptance(ids) {
    const edits = [];
    for (const id of ids) {
      const item = this.rows.get("objects", id);
      const classId = item.class_id ?? this.classes.obtain(this.classes.nameOf(item), edits);
      const accepted = { ...item, state: "accepted", class_id: classId };
      edits.push(["objects", id, id === this.activeId ? this.#timed(accepted) : accepted]);
    }
    return edits;
  }
}
