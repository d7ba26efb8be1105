// Moves between the folder's images, and keeps the list and the rows in step with the server.

import { Refusal, explain, json, loadProject } from "./api.js";
import { byId, toast } from "./dom.js";
import { ImageList, isUnfinished } from "./image-list.js";
import { Photo } from "./photo.js";

export class Browser {
  #turn = 0; // Only the last image that was asked for is shown.
  #shown = null; // the open image, as the server described it

  constructor(editor, stage) {
    Object.assign(this, { editor, stage, rows: editor.rows, list: new ImageList((id) => this.open(id)) });
    editor.addEventListener("change", () => this.#recount());
  }

  /** Lists the folder again, and opens the image with that id, or the one in the address, or an unfinished one. */
  async start(id) {
    await this.rows.outbox.drain();
    const [images] = await Promise.all([json("images"), this.#loadClasses()]);
    this.list.images = images;
    this.list.update();
    byId("empty").hidden = images.length > 0;
    // A photo without work that was replaced is a new image under the same name.
    const successor = images.find((image) => image.name === this.#shown?.name);
    const wanted = this.list.find(id) ?? this.list.find(Number(location.hash.slice(1))) ?? successor;
    if (wanted && (await this.open(wanted.id))) return;
    if (!(await this.step(1, isUnfinished))) await this.step(1);
    this.editor.changed();
  }

  /** Shows what another window has done to the classes and to the open image. */
  async refresh() {
    if (this.editor.image === null || this.editor.opening) return;
    await Promise.all([this.open(this.editor.image), this.#loadClasses()]);
    this.editor.changed();
  }

  /** Undo, or with `forward` redo. A step on another image is taken only once that image is shown. */
  async travel(forward) {
    const id = this.rows.destination(forward);
    if (id === null) return;
    if (id !== this.editor.image && !(await this.open(id))) {
      // The steps on a photo that is gone would block those before them.
      const entry = this.list.find(id);
      if (!entry || entry.error) this.rows.forget(({ image }) => image === id);
      else toast(`That step was on ${entry.name}, which cannot be shown now. Nothing has changed.`, 8);
    } else if (!this.editor.doubt && !this.editor.opening) this.editor.travel(forward);
  }

  /** Shows photos that were just added, without another look through the folder. */
  async add(images) {
    this.list.merge(images);
    byId("empty").hidden = this.list.images.length > 0;
    if (images.length) await this.open(images[0].id);
  }

  /** Keeps the work on a photo that has changed, or drops it. */
  async settle(keep) {
    const { id, digest } = this.#shown;
    await this.rows.outbox.drain();
    const settled = await json(`images/${id}/settlement?digest=${digest}&keep=${keep}`, new Blob()).catch((error) =>
      toast(explain(error), 8),
    );
    await this.start(settled?.id);
  }

  /** Opens the next or the previous image that passes the test. Broken ones are marked and passed over. */
  async step(direction, test = () => true) {
    for (let image; (image = this.list.next(direction, (one) => !one.error && test(one)));) {
      if ((await this.open(image.id)) || !image.error) return true;
    }
    return false;
  }

  async nextUnfinished() {
    if (!(await this.step(1, isUnfinished)))
      toast(`No other image ${this.list.filtered ? "that the filter shows " : ""}is unfinished.`);
  }

  /** Also brings the open image up to date. Resolves to whether the image is shown. */
  async open(id) {
    const [turn, take, entry] = [++this.#turn, this.rows.expect(), this.list.find(id)];
    this.#busy(id !== this.editor.image);
    try {
      const image = await json(`images/${id}?suggest=${this.editor.suggesting}`);
      const fresh = id !== this.editor.image || image.digest !== this.#shown.digest;
      const photo = fresh && (await new Photo(image, this.editor.project.tile, () => this.stage.invalidate()).load());
      const isUnknown = ({ value }) => value?.class_id && !this.rows.get("classes", value.class_id);
      if (image.objects.some(isUnknown)) await this.#loadClasses();
      if (turn !== this.#turn) return true;
      take("objects", image.objects);
      take("marks", [image.mark]);
      this.#describe(image, entry);
      if (!fresh) {
        this.editor.changed();
        this.editor.masks.refreshAll();
        return true;
      }
      history.replaceState(null, "", `#${id}`);
      if (image.copy_of) toast(`This photo is identical to ${image.copy_of}, which has been worked on.`, 8);
      this.stage.show(photo);
      this.editor.open(image);
      this.list.reveal(id);
      return true;
    } catch (error) {
      if (error instanceof Refusal && error.status === 422 && entry) entry.error = error.message;
      if (error instanceof Refusal && error.status === 410) return this.#relist(entry, error);
      toast(explain(error), 8);
      this.list.update();
      return false;
    } finally {
      if (turn === this.#turn) this.#busy(false);
    }
  }

  async #loadClasses() {
    const take = this.rows.expect();
    const { classes, gesture_refusal } = await loadProject();
    take("classes", classes);
    Object.assign(this.editor.project, { gesture_refusal }); // The server may have come back with another model.
  }

  /** The image's file has gone, and another may have taken its name. */
  async #relist(entry, refusal) {
    if (entry) entry.error = refusal.message;
    this.list.images = await json("images").catch(() => this.list.images);
    this.list.update();
    const successor = this.list.images.find(({ name, error }) => name === entry?.name && !error);
    if (successor && successor.id !== entry.id) return this.open(successor.id);
    toast(refusal.message, 8);
    return false;
  }

  #describe(image, entry) {
    this.#shown = image;
    this.editor.doubt = image.changed;
    if (entry) Object.assign(entry, { name: image.name, file: image.changed ? "changed" : "present", error: null });
    this.list.update();
    byId("title").textContent = image.name;
    byId("changed").hidden = !image.changed;
    byId("changed").querySelector("[data-command=keep]").hidden = !image.changed?.fits;
    byId("changed").querySelector("p").textContent = image.changed?.fits
      ? "This photo has changed since it was annotated. Do its objects still fit? It is not exported until you say."
      : "This photo has another size than when it was annotated. Drop its objects, or put the old photo back.";
  }

  /** While another image loads, a stroke or a key would land on the wrong one. */
  #busy(opening) {
    const stays = this.editor.opening && !opening;
    this.editor.opening = opening;
    this.stage.canvas.ariaBusy = String(opening);
    if (stays) this.editor.changed();
  }

  #recount() {
    const entry = this.list.find(this.editor.image);
    if (!entry || this.editor.doubt) return;
    const objects = this.editor.objects.filter(([, item]) => item.state !== "suggested").length;
    const status = this.rows.get("marks", String(entry.id))?.status ?? (objects || entry.imported ? "in progress" : "untouched");
    if (entry.objects === objects && entry.status === status) return;
    Object.assign(entry, { objects, status });
    this.list.update();
  }
}
