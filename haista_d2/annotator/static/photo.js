// A photo as a pyramid of lossless tiles, so that any size opens soon and shows the model's own pixels up close.

import { request } from "./api.js";

const KEPT = 48; // tiles

export class Photo {
  #tiles = new Map();

  constructor({ id, digest, width, height }, side, onLoad) {
    Object.assign(this, { id, digest, width, height, side, onLoad });
    this.top = Math.max(0, Math.ceil(Math.log2(Math.max(width, height) / side)));
  }

  /** Resolves once the whole photo can be drawn, if only coarsely. */
  async load() {
    this.overview = await this.#fetch(this.top, 0, 0);
    return this;
  }

  /** Draws the box [x0, y0, x1, y1] in the photo's coordinates. `zoom` is the screen's pixels to one of the photo's. */
  draw(context, box, zoom) {
    const level = Math.max(0, Math.min(this.top, Math.floor(Math.log2(1 / zoom) + 0.25)));
    const span = this.side * 2 ** level;
    const range = (low, high, limit) => {
      const [first, stop] = [Math.max(0, Math.floor(low / span)), Math.ceil(Math.min(high, limit) / span)];
      return Array.from({ length: Math.max(0, stop - first) }, (_, step) => first + step);
    };
    context.imageSmoothingEnabled = zoom < 3 || this.top > 0;
    context.drawImage(this.overview, 0, 0, this.width, this.height);
    context.imageSmoothingEnabled = zoom < 3;
    for (const column of level < this.top ? range(box[0], box[2], this.width) : []) {
      for (const row of range(box[1], box[3], this.height)) {
        const [tile, x, y] = [this.#tile(level, column, row), column * span, row * span];
        if (tile) context.drawImage(tile, x, y, Math.min(span, this.width - x), Math.min(span, this.height - y));
      }
    }
  }

  #tile(...position) {
    const key = position.join("/");
    const entry = this.#tiles.get(key) ?? { bitmap: null };
    if (!this.#tiles.delete(key)) {
      const arrived = (bitmap) => {
        entry.bitmap = bitmap;
        this.onLoad();
      };
      this.#fetch(...position).then(arrived, () => setTimeout(() => this.#tiles.delete(key), 2000));
    }
    this.#tiles.set(key, entry); // A Map keeps its order, so the first key is the one that was drawn longest ago.
    if (this.#tiles.size > KEPT) this.#tiles.delete(this.#tiles.keys().next().value);
    return entry.bitmap;
  }

  async #fetch(...position) {
    const response = await request(`images/${this.id}/tiles/${position.join("/")}?digest=${this.digest}`);
    return createImageBitmap(await response.blob(), { colorSpaceConversion: "none" });
  }
}
