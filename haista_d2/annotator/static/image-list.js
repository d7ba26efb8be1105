// The list of images. Only the rows in sight exist, so its length does not matter.

import { byId, element } from "./dom.js";

const ROW = 56; // CSS pixels, as in style.css
const TAIL = 16; // characters at the end of a name, which always show, since that is where long names differ

export function statusOf({ file, error, status }) {
  if (file !== "present") return file;
  return error ? "broken" : status;
}

export const isUnfinished = (image) => ["untouched", "in progress", "changed"].includes(statusOf(image));

export class ImageList {
  images = [];
  current = null;
  #shown = [];
  #rows = new Map();

  constructor(onPick) {
    this.onPick = onPick;
    this.scroller = byId("images");
    this.scroller.addEventListener("scroll", () => this.#render());
    new ResizeObserver(() => this.#render()).observe(this.scroller);
    this.fields = [byId("search"), byId("filter")];
    for (const field of this.fields) {
      field.addEventListener("input", () => this.update());
      field.addEventListener("change", () => field.blur()); // The keys are commands again.
    }
  }

  get filtered() {
    return this.fields.some((field) => field.value);
  }

  find(id) {
    return this.images.find((image) => image.id === id);
  }

  /** Takes images that are new, or that have changed. */
  merge(images) {
    const byKey = new Map([...this.images, ...images].map((image) => [image.id, image]));
    this.images = [...byKey.values()].sort((first, second) => (first.name < second.name ? -1 : 1));
    this.update();
  }

  /** The first image that passes `test`, going round the list from the current one in steps of 1 or -1. */
  next(step, test) {
    const count = this.images.length;
    const start = this.images.indexOf(this.find(this.current));
    for (let moves = 1; moves <= count; moves++) {
      const image = this.images[(start + step * moves + 2 * count) % count];
      if (image.id !== this.current && this.#matches(image) && test(image)) return image;
    }
    return null;
  }

  update() {
    this.#shown = this.images.filter((image) => this.#matches(image));
    this.scroller.firstElementChild.style.height = `${this.#shown.length * ROW}px`;
    const counted = this.images.filter((image) => image.file !== "missing");
    const done = counted.filter((image) => image.status === "done" && image.file === "present").length;
    byId("count").textContent = `${done.toLocaleString()} of ${counted.length.toLocaleString()} done`;
    Object.assign(byId("progress"), { max: counted.length || 1, value: done });
    this.#render();
  }

  reveal(id) {
    this.current = id;
    const top = this.#shown.findIndex((image) => image.id === id) * ROW;
    const { scrollTop, clientHeight } = this.scroller;
    if (top >= 0) this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + 2 * ROW - clientHeight));
    this.#render();
  }

  #matches(image) {
    const [text, status] = this.fields.map((field) => field.value);
    return (!status || statusOf(image) === status) && (!text || image.name.toLowerCase().includes(text.toLowerCase()));
  }

  #render() {
    const first = Math.max(0, Math.floor(this.scroller.scrollTop / ROW) - 2);
    const visible = this.#shown.slice(first, first + Math.ceil(this.scroller.clientHeight / ROW) + 5);
    for (const [id, row] of this.#rows) {
      // A photo that has changed needs a new thumbnail.
      if (visible.some((image) => image.id === id && image.file === row.dataset.file)) continue;
      row.remove();
      this.#rows.delete(id);
    }
    visible.forEach((image, offset) => {
      const row = this.#rows.get(image.id) ?? this.#addRow(image);
      const objects = image.objects ? ` · ${image.objects} object${image.objects > 1 ? "s" : ""}` : "";
      row.style.top = `${(first + offset) * ROW}px`;
      row.title = image.error ?? image.name;
      row.ariaCurrent = String(image.id === this.current);
      row.dataset.status = statusOf(image);
      const [[head, tail], letters] = [row.querySelector("b").children, [...image.name]];
      head.textContent = letters.slice(0, -TAIL).join("");
      tail.textContent = letters.slice(-TAIL).join("");
      row.querySelector("small").textContent = statusOf(image) + objects;
    });
  }

  #addRow(image) {
    const thumbnail = element("img", { alt: "", onerror: () => thumbnail.removeAttribute("src") });
    const text = element("span", {}, element("b", {}, element("span"), element("span")), element("small"));
    const row = element("button", { className: "image", onclick: () => this.onPick(image.id) }, thumbnail, text);
    // Rows that only scroll past ask for nothing.
    setTimeout(() => {
      if (row.isConnected && image.file !== "missing") thumbnail.src = `api/images/${image.id}/thumbnail?${image.file}`;
    }, 150);
    row.dataset.file = image.file;
    this.#rows.set(image.id, row);
    return this.scroller.firstElementChild.appendChild(row);
  }
}
