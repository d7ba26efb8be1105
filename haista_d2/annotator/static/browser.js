// Moves between the folder's images, and keeps the list and the rows in step with the server.

import { Refusal, explain, json, loadProject } from "./api.js";
import { byId, toast } from "./dom.js";
import { ImageList, isUnfinished } from "./image-list.js";
import { Photo } from "./photo.js";

export class Browser {
  opening = false;
  #turn = 0; // Only the last image that was asked for is shown.
  #stamp = null; // of the open image's file

  constructor(editor, stage) {
    Object.assign(this, { editor, stage, rows: editor.rows, list: new ImageList((id) => this.open(id)) });
    editor.addEventListener("change", () => this.#recount());
  }

  /** Lists the folder again, and opens the image of that name, or the one in the address, or an unfinished one. */
  async start(name) {
    await this.rows.outbox.drain();
    const take = this.rows.expect();
    const [images, project] = await Promise.all([json("images"), loadProject()]);
    take("classes", project.classes);
    this.list.images = images;
    this.list.update();
    byId("empty").hidden = images.length > 0;
    const wanted = images.find((image) => image.name === name) ?? this.list.find(Number(location.hash.slice(1)));
    if (wanted && (await this.open(wanted.id))) return;
    if (!(await this.step(1, isUnfinished))) await this.step(1);
    this.editor.changed();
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
      const fresh = id !== this.editor.image || image.stamp !== this.#stamp;
      const photo = fresh && (await new Photo(image, this.editor.project.tile, () => this.stage.invalidate()).load());
      if (turn !== this.#turn) return true;
      take("objects", image.objects);
      take("marks", [image.mark]);
      entry.error = null;
      if (!fresh) return (this.editor.changed(), this.editor.refreshAll(), true);
      this.#stamp = image.stamp;
      history.replaceState(null, "", `#${id}`);
      byId("title").textContent = entry.name;
      this.stage.show(photo);
      this.editor.open(id);
      this.list.reveal(id);
      return true;
    } catch (error) {
      if (error instanceof Refusal && error.status === 422) entry.error = error.message;
      toast(explain(error), 8);
      this.list.update();
      return false;
    } finally {
      if (turn === this.#turn) this.#busy(false);
    }
  }

  /** While another image loads, a stroke would land on the wrong one. */
  #busy(opening) {
    this.opening = opening;
    this.stage.canvas.ariaBusy = String(opening);
  }

  #recount() {
    const entry = this.list.find(this.editor.image);
    if (!entry) return;
    const objects = this.editor.objects.filter(([, item]) => item.state !== "suggested").length;
    const status = this.rows.get("marks", String(entry.id))?.status ?? (objects ? "in progress" : "untouched");
    if (entry.objects === objects && entry.status === status) return;
    Object.assign(entry, { objects, status });
    this.list.update();
  }
}
