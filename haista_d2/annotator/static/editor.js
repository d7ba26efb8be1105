// What a person can do to the objects of the open image. Every method that changes them is one step of the history.

import { Refusal, json, newKey } from "./api.js";
import { Classes } from "./classes.js";
import { Clock } from "./clock.js";
import { toast } from "./dom.js";
import { boxOverlap } from "./shape.js";

const SAME_BOX = 0.7; // IoU

export class Editor extends EventTarget {
  image = null; // the open image's id
  activeId = null;
  currentClass = null; // for the next object
  suggesting = false;
  doubt = null; // { fits } while the open photo has changed, and nobody has said what becomes of its objects
  #clock = new Clock();
  #refreshing = new Set();
  #labelled = new Set(); // objects whose class a person chose, so that no model's proposal replaces it

  constructor(project, rows) {
    super();
    Object.assign(this, { project, rows, classes: new Classes(rows) });
    rows.addEventListener("change", () => this.changed());
    rows.outbox.addEventListener("reconnect", () => this.refreshAll());
  }

  get active() {
    return this.rows.get("objects", this.activeId);
  }

  /** [id, value] of what is shown on the open image. */
  get objects() {
    if (this.doubt && !this.doubt.fits) return [];
    const suggested = this.suggesting && !this.rows.get("marks", String(this.image));
    const shown = (item) => item.image_id === this.image && (suggested || item.state !== "suggested");
    return this.rows.all("objects").filter(([, item]) => shown(item));
  }

  /** The ids of the suggestions that are shown, less those that were sketched since they were suggested. */
  get openSuggestions() {
    const taken = this.objects.filter(([, item]) => item.state !== "suggested").map(([, item]) => item);
    const isNew = (item) => taken.every((other) => boxOverlap(item, other) < SAME_BOX);
    return this.objects.filter(([, item]) => item.state === "suggested" && isNew(item)).map(([id]) => id);
  }

  changed() {
    if (this.doubt || !this.objects.some(([id]) => id === this.activeId)) this.activeId = null;
    this.currentClass = this.classes.resolve(this.currentClass) ?? this.classes.list()[0]?.[0] ?? null;
    this.dispatchEvent(new Event("change"));
  }

  open(image) {
    this.image = image;
    this.activeId = this.objects.findLast(([, item]) => item.state === "draft")?.[0] ?? null;
    this.#clock.take();
    this.changed();
    this.refreshAll();
  }

  select(id) {
    if (id === this.activeId) return;
    if (this.active?.state === "draft") this.accept();
    this.activeId = id;
    this.#clock.take();
    this.changed();
  }

  addStroke(points, duration) {
    const item = this.active ?? this.#begin();
    const { limits } = this.project;
    const count = item.strokes.reduce((sum, stroke) => sum + stroke.points.length, points.length) / 2;
    if (item.strokes.length >= limits.strokes || count > limits.points)
      return toast("This object has all the strokes it can hold.");
    const base = item.base ?? (item.origin ? item.segmentation : null);
    this.#draw(item, { base, strokes: [...item.strokes, { points, source: "human", duration }], pending: "strokes" });
  }

  addEdit(points, radius, erase) {
    if (erase && !this.active) return toast("Select the object to erase from first.");
    const item = this.active ?? this.#begin();
    if (item.edits.length >= this.project.limits.edits) return toast("This object has all the edits it can hold.");
    this.#draw(item, { edits: [...item.edits, { points, radius, erase }], pending: item.pending ?? "edits" });
  }

  /** The last stroke by default. An object with nothing else to it goes too. */
  removeStroke(index = this.active?.strokes.length - 1) {
    const item = this.active;
    if (!item?.strokes.length) return;
    const strokes = item.strokes.filter((_, position) => position !== index);
    if (!(strokes.length || item.origin || item.box || item.edits.length)) return this.remove();
    const imported = index < item.base_strokes;
    this.#draw(item, imported ? { strokes, base_strokes: item.base_strokes - 1 } : { strokes, pending: "strokes" });
  }

  remove() {
    if (this.active) this.rows.commit(this.image, [["objects", this.activeId, null]]);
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
    const value = this.rows.get("classes", id);
    const other = this.classes.find(name);
    if (name === value.name) return;
    const changes = other && other !== id ? { merged_into: other } : { name };
    this.rows.commit(this.image, [["classes", id, { ...value, ...changes }]]);
  }

  /** Undo, or with `forward` redo. Returns the image that it happened on. */
  travel(forward) {
    const entry = this.rows.travel(forward);
    if (entry?.image === this.image) {
      const draft = entry.steps.find(
        ({ table, id }) => table === "objects" && this.rows.get(table, id)?.state === "draft",
      );
      const accepted = entry.steps.some(
        ({ id, before }) => id === this.activeId && before?.state !== this.active?.state,
      );
      this.activeId = draft?.id ?? (accepted ? null : this.activeId);
      this.changed();
    }
    this.refreshAll();
    return entry?.image;
  }

  refreshAll() {
    for (const [id, item] of this.rows.all("objects")) if (item.pending) this.#refresh(id);
  }

  #begin() {
    this.activeId = newKey();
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

  #draw(item, changes) {
    const state = item.state === "suggested" ? "draft" : item.state;
    const annotator = this.project.annotator ?? item.annotator;
    const id = this.activeId;
    this.rows.commit(this.image, [["objects", id, this.#timed({ ...item, ...changes, state, annotator })]]);
    this.#refresh(id);
  }

  #timed(item) {
    return { ...item, interaction_time: Math.round(1000 * ((item.interaction_time ?? 0) + this.#clock.take())) / 1000 };
  }

  #acceptance(ids) {
    const edits = [];
    for (const id of ids) {
      const item = this.rows.get("objects", id);
      const classId = this.classes.resolve(item.class_id) ?? this.classes.obtain(this.classes.nameOf(item), edits);
      const accepted = { ...item, state: "accepted", class_id: classId };
      edits.push(["objects", id, id === this.activeId ? this.#timed(accepted) : accepted]);
    }
    return edits;
  }

  /** Fetches the mask that an object is waiting for. Without a server it goes on waiting. */
  async #refresh(id) {
    if (this.#refreshing.has(id)) return;
    this.#refreshing.add(id);
    try {
      for (let item; (item = this.rows.get("objects", id))?.pending;) {
        const { base, segmentation, edits } = item;
        const strokes = item.strokes.slice(item.base_strokes);
        const drawing = item.pending === "edits" ? { base: segmentation, edits } : { base, strokes, edits };
        const outcome = await json(`images/${item.image_id}/mask`, drawing);
        const now = this.rows.get("objects", id);
        if (!now?.pending || now.strokes !== item.strokes || now.edits !== edits) continue;
        const value = { ...now, segmentation: outcome.segmentation, score: outcome.score, pending: null };
        const open = now.state === "draft" && !now.origin && !this.#labelled.has(id);
        this.rows.amend(
          id,
          outcome.proposed && open ? { ...value, class_id: null, proposed: outcome.proposed } : value,
        );
      }
    } catch (error) {
      if (error instanceof Refusal) toast(`No mask: ${error.message}`, 8);
    } finally {
      this.#refreshing.delete(id);
    }
  }
}
