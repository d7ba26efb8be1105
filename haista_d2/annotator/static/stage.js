// The canvas, and the view on the photo: a point (x, y) of the photo is at (x × scale + left, y × scale + top) in CSS pixels.

import { paintLight } from "./paint.js";

const MAX_SCALE = 64;
const SETTLE = 120; // milliseconds after which a view counts as at rest

export class Stage {
  photo = null;
  view = { scale: 1, left: 0, top: 0 };
  light = { brightness: 1, contrast: 1 }; // of the photo on the screen alone
  // The still layer is the photo with `drawStill` on it. A heavy one is only shifted while the view moves.
  heavy = false;
  // Both are called with the context in the photo's coordinates, and the size of a CSS pixel in them.
  drawStill = () => {};
  drawLive = () => {};
  #still = document.createElement("canvas");
  #stillView = null; // the view that the still layer was drawn for, or null if it is out of date
  #fitted = null; // the box that the view follows, until a person moves it
  #frame = 0;
  #timer = 0;

  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d", { alpha: false });
    new ResizeObserver(() => (this.#fitted ? this.fit(this.#fitted) : this.invalidate())).observe(canvas);
  }

  show(photo, box) {
    this.photo = photo;
    if (photo) this.fit(box);
    this.invalidate();
  }

  fit(box = [0, 0, this.photo.width, this.photo.height], largest = MAX_SCALE) {
    const { width, height } = this.canvas.getBoundingClientRect();
    const scale = Math.min(largest, this.#scaleFor(box));
    this.#move({ scale, left: (width - scale * (box[0] + box[2])) / 2, top: (height - scale * (box[1] + box[3])) / 2 });
    this.#fitted = box;
  }

  /** Brings a box into sight, if it is not. The view zooms out only where the box needs that. */
  reveal([x0, y0, x1, y1]) {
    const [left, top, right, bottom] = this.visible;
    if (x0 >= left && y0 >= top && x1 <= right && y1 <= bottom) return;
    this.fit([x0, y0, x1, y1], this.view.scale);
    this.#fitted = null;
  }

  /** Zooms about a point of the window, which by default is the canvas's centre, and then moves by (dx, dy). */
  zoom(factor, at = null, dx = 0, dy = 0) {
    if (!this.photo) return;
    const area = this.canvas.getBoundingClientRect();
    const [x, y] = at ? [at.clientX - area.left, at.clientY - area.top] : [area.width / 2, area.height / 2];
    const least = Math.min(1, this.#scaleFor([0, 0, this.photo.width, this.photo.height]) / 2);
    const scale = Math.min(MAX_SCALE, Math.max(least, this.view.scale * factor));
    // A strip of the photo always stays in sight.
    const offset = (pivot, old, shift, length, room) =>
      Math.min(room - 40, Math.max(40 - length * scale, pivot + ((old - pivot) * scale) / this.view.scale + shift));
    const left = offset(x, this.view.left, dx, this.photo.width, area.width);
    this.#move({ scale, left, top: offset(y, this.view.top, dy, this.photo.height, area.height) });
    this.#fitted = null;
  }

  /** The photo's [x, y] under a pointer. */
  locate({ clientX, clientY }) {
    const area = this.canvas.getBoundingClientRect();
    return [
      (clientX - area.left - this.view.left) / this.view.scale,
      (clientY - area.top - this.view.top) / this.view.scale,
    ];
  }

  /** The part of the photo's plane that is in sight, as [x0, y0, x1, y1]. */
  get visible() {
    const { left, top, right, bottom } = this.canvas.getBoundingClientRect();
    return [...this.locate({ clientX: left, clientY: top }), ...this.locate({ clientX: right, clientY: bottom })];
  }

  invalidate() {
    this.#stillView = null;
    this.redraw();
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  }

  #scaleFor(box) {
    const { width, height } = this.canvas.getBoundingClientRect();
    return Math.max(1e-3, Math.min((width - 32) / (box[2] - box[0]), (height - 32) / (box[3] - box[1])));
  }

  #move(view) {
    this.view = view;
    clearTimeout(this.#timer);
    if (!this.heavy) return this.invalidate();
    this.#timer = setTimeout(() => this.invalidate(), SETTLE);
    this.redraw();
  }

  #draw() {
    const { canvas, context, view } = this;
    const area = canvas.getBoundingClientRect();
    const [width, height] = [area.width, area.height].map((length) =>
      Math.max(1, Math.round(length * devicePixelRatio)),
    );
    if (canvas.width !== width || canvas.height !== height || this.#still.width !== width) {
      for (const layer of [canvas, this.#still]) Object.assign(layer, { width, height });
      this.#stillView = null;
    }
    const [across, down] = [width / area.width, height / area.height];
    const enter = (layer) => {
      layer.setTransform(across * view.scale, 0, 0, down * view.scale, across * view.left, down * view.top);
      Object.assign(layer, { lineCap: "round", lineJoin: "round" });
    };
    const drawPhoto = (layer) => {
      layer.resetTransform();
      layer.fillStyle = "#0d0f13";
      layer.fillRect(0, 0, width, height);
      enter(layer);
      if (!this.photo) return;
      this.photo.draw(layer, this.visible, view.scale * across);
      paintLight(layer, this.photo, this.light);
    };
    if (!this.photo) return drawPhoto(context);
    if (!this.#stillView) {
      const layer = this.#still.getContext("2d", { alpha: false });
      drawPhoto(layer);
      this.drawStill(layer, 1 / view.scale);
      this.#stillView = view;
    }
    if (this.#stillView === view) {
      context.resetTransform();
      context.drawImage(this.#still, 0, 0);
      enter(context);
    } else {
      const { scale, left, top } = this.#stillView;
      drawPhoto(context);
      context.imageSmoothingEnabled = false;
      context.drawImage(this.#still, -left / scale, -top / scale, area.width / scale, area.height / scale);
    }
    this.drawLive(context, 1 / view.scale);
  }
}
