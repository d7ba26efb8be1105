// The editor on the stage: what is drawn there, and what each tool does with a line or a click.

import { Gestures } from "./gestures.js";
import { paintBox, paintLine, paintMask, paintStroke } from "./paint.js";
import { objectShape } from "./shape.js";

const PEN_ERASER = 5; // the button of a pen's other end
const REACH = 9; // CSS pixels within which a click finds a stroke

export class CanvasView {
  tool = "sketch"; // or select, brush, eraser
  brush = 10; // its radius in CSS pixels
  hidden = false;
  #others = [];

  constructor(stage, editor) {
    Object.assign(this, { stage, editor });
    this.gestures = new Gestures(stage, {
      draws: (event) => !editor.doubt && this.tool !== "select" && !(event.ctrlKey || event.metaKey || event.altKey),
      onLine: (points, seconds, event) => this.#drawn(points, seconds, event),
      onClick: (point, event) => this.#clicked(point, event),
    });
    stage.drawStill = (context, pixel) => this.#drawOthers(context, pixel);
    stage.drawLive = (context, pixel) => this.#drawActive(context, pixel);
    stage.canvas.addEventListener("hover", () => this.#brushing && stage.redraw());
    editor.addEventListener("change", () => this.#update());
  }

  get #brushing() {
    return this.tool === "brush" || this.tool === "eraser";
  }

  get #radius() {
    return Math.min(this.editor.project.limits.radius, Math.max(0.5, this.brush / this.stage.view.scale));
  }

  #drawn(points, seconds, event) {
    const erase = this.tool === "eraser" || event.button === PEN_ERASER;
    if (erase || this.#brushing) this.editor.addEdit(points, this.#radius, erase);
    else this.editor.addStroke(points, seconds);
  }

  #clicked([x, y], event) {
    if (event.altKey) {
      const gaps = (this.editor.active?.strokes ?? []).map(
        ({ points }) => distance(points, x, y) * this.stage.view.scale,
      );
      if (Math.min(...gaps) < REACH) this.editor.removeStroke(gaps.indexOf(Math.min(...gaps)));
      return;
    }
    const probe = new OffscreenCanvas(1, 1).getContext("2d");
    const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
    const hits = this.editor.objects
      .map(([id, item]) => ({ id, ...objectShape(item) }))
      .filter(({ path }) => path && probe.isPointInPath(path, x, y, "evenodd"))
      .sort((first, second) => area(first) - area(second));
    // Another click takes the next object under the same point.
    this.editor.select(hits[(hits.findIndex(({ id }) => id === this.editor.activeId) + 1) % hits.length]?.id ?? null);
  }

  /** Drawing the other objects again is slow where there are hundreds, so it waits until one of them changes. */
  #update() {
    const { editor, stage } = this;
    const colourOf = editor.classes.palette();
    const others = editor.objects
      .filter(([id]) => id !== editor.activeId)
      .map(([, item]) => ({ item, colour: colourOf(editor.classes.nameOf(item)) }));
    const same = ({ item, colour }, position) =>
      item === this.#others[position].item && colour === this.#others[position].colour;
    if (others.length === this.#others.length && others.every(same)) return stage.redraw();
    this.#others = others;
    stage.heavy = others.length > 30;
    stage.invalidate();
  }

  #drawOthers(context, pixel) {
    const [x0, y0, x1, y1] = this.stage.visible;
    for (const { item, colour } of this.hidden ? [] : this.#others) {
      const shape = objectShape(item, pixel);
      if (item.pending) for (const { points } of item.strokes) paintStroke(context, points, pixel, colour);
      if (!shape || shape.box[0] > x1 || shape.box[1] > y1 || shape.box[2] < x0 || shape.box[3] < y0) continue;
      paintMask(context, shape, colour, pixel, item.state === "suggested" ? { fill: 0.12, dashed: true } : {});
    }
  }

  #drawActive(context, pixel) {
    const { active, classes } = this.editor;
    if (active && !this.hidden) {
      const [shape, name] = [objectShape(active, pixel), classes.nameOf(active)];
      const colour = classes.palette()(name);
      if (shape) {
        paintMask(context, shape, colour, pixel, { fill: 0.38, width: 1.75 });
        paintBox(context, shape.box, colour, pixel, name);
      }
      if (active.pending === "edits") paintSweep(context, active.edits.at(-1));
      for (const { points } of active.strokes) paintStroke(context, points, pixel);
    }
    const { line, hover } = this.gestures;
    const erase = this.tool === "eraser" || line?.start.button === PEN_ERASER;
    if (line && (erase || this.#brushing)) paintSweep(context, { points: line.points, radius: this.#radius, erase });
    else if (line) paintStroke(context, line.points, pixel);
    if (hover && this.#brushing) {
      context.beginPath();
      context.arc(...hover, this.#radius, 0, 2 * Math.PI);
      Object.assign(context, { strokeStyle: "#fff", lineWidth: pixel });
      context.stroke();
    }
  }
}

function paintSweep(context, { points, radius, erase }) {
  paintLine(context, points, erase ? "#ff5d6c80" : "#ffffff80", 2 * radius);
}

/** From a point to the nearest of a line's segments. */
function distance(points, x, y) {
  let least = Infinity;
  for (let index = 0; index < points.length; index += 2) {
    const [u, v, nextU = u, nextV = v] = points.slice(index, index + 4);
    const [du, dv] = [nextU - u, nextV - v];
    const along = Math.min(1, Math.max(0, ((x - u) * du + (y - v) * dv) / (du * du + dv * dv || 1)));
    least = Math.min(least, Math.hypot(u + along * du - x, v + along * dv - y));
  }
  return least;
}
