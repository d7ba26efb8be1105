// The editor on the stage: what is drawn there, and what each tool does with a line or a click.

import { toast } from "./dom.js";
import { Gestures } from "./gestures.js";
import { paintBox, paintLine, paintMask, paintStroke } from "./paint.js";
import { REACH, objectUnder, objectsAt, outlineOf, strokeAt } from "./picking.js";
import { objectShape } from "./shape.js";

export const TOOLS = ["edge", "box", "inside", "outside", "select", "brush", "eraser"];

const PEN_ERASER = 5; // the button of a pen's other end
const SMALLEST_BOX = 3; // CSS pixels a side
const INKS = { inside: "#5fdc9a", outside: "#ff5d6c" };
// Of the photo's longer side. Pulled onto the border, these would change the mask along it.
const LEEWAY = { brush: 1.9, eraser: 1.9, outside: 0.015 };

export class CanvasView {
  tool = "edge";
  brush = 10; // its radius in CSS pixels
  hidden = false;
  #others = [];
  #pointed = null; // the id of the object whose row the pointer is on
  #click = null; // the last one that selected: its point, and the ids that it could mean

  constructor(stage, editor) {
    Object.assign(this, { stage, editor });
    this.gestures = new Gestures(stage, {
      draws: (event) => !editor.doubt && this.tool !== "select" && !(event.ctrlKey || event.metaKey || event.altKey),
      leeway: (event) => LEEWAY[this.#toolOf(event)] ?? 0,
      onLine: (points, seconds, event) => this.#drawn(this.#toolOf(event), points, seconds),
      onClick: (point, event) => (event.altKey ? this.#removeStrokeAt(point) : this.#selectAt(point)),
    });
    stage.drawStill = (context, pixel) => this.#drawOthers(context, pixel);
    stage.drawLive = (context, pixel) => this.#drawLive(context, pixel);
    stage.canvas.addEventListener("hover", () => this.brushing && stage.redraw());
    editor.addEventListener("change", () => this.#update());
  }

  get brushing() {
    return isSweep(this.tool);
  }

  /** Marks an object, or with null none. */
  pointAt(id) {
    this.#pointed = id;
    this.stage.redraw();
  }

  revealActive() {
    const shape = this.editor.active && objectShape(this.editor.active);
    if (shape) this.stage.reveal(shape.box);
  }

  get #pixel() {
    return 1 / this.stage.view.scale;
  }

  get #radius() {
    return Math.min(this.editor.project.limits.radius, Math.max(0.5, this.brush * this.#pixel));
  }

  get #inSight() {
    return this.editor.objects.filter(([id]) => !this.editor.hidden.has(id));
  }

  #toolOf(event) {
    return event.button === PEN_ERASER ? "eraser" : this.tool;
  }

  #drawn(tool, points, seconds) {
    const { editor } = this;
    // Nothing is changed out of sight.
    if (this.hidden) {
      this.hidden = false;
      this.stage.invalidate();
      editor.changed();
    }
    const corrects = isSweep(tool) || tool === "outside";
    if (corrects && !editor.active) editor.select(objectUnder(this.#inSight, points, this.#pixel));
    if (isSweep(tool)) editor.addEdit(points, this.#radius, tool === "eraser");
    else if (tool === "box") this.#addBox(points.slice(0, 2), points.slice(-2), seconds);
    else editor.addStroke(tool, points, seconds);
  }

  #addBox([x, y], [u, v], seconds) {
    if (Math.min(Math.abs(u - x), Math.abs(v - y)) < SMALLEST_BOX * this.#pixel)
      return toast("Drag from one corner of the object to the opposite one.");
    this.editor.addStroke("box", [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)], seconds);
  }

  #removeStrokeAt(point) {
    const index = strokeAt(this.editor.active?.strokes ?? [], point, this.#pixel);
    if (index >= 0) this.editor.removeStroke(index);
  }

  /** Only another click at the same place steps to the object below. */
  #selectAt(point) {
    const [ids, last] = [objectsAt(this.#inSight, point, this.#pixel), this.#click];
    const isNear = last && Math.hypot(point[0] - last.point[0], point[1] - last.point[1]) < REACH * this.#pixel;
    const again = isNear && ids[0] === last.ids[0];
    const position = again ? (ids.indexOf(this.editor.activeId) + 1) % ids.length : 0;
    this.#click = { point, ids };
    this.editor.select(ids[position] ?? null);
  }

  /** Drawing the other objects again is slow where there are hundreds, so it waits until one of them changes. */
  #update() {
    const { editor, stage } = this;
    const colourOf = editor.classes.palette();
    const others = this.#inSight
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
      if (item.pending) this.#drawInput(context, item, pixel, colour);
      if (!shape || shape.box[0] > x1 || shape.box[1] > y1 || shape.box[2] < x0 || shape.box[3] < y0) continue;
      paintMask(context, shape, colour, pixel, item.state === "suggested" ? { fill: 0.12, dashed: true } : {});
    }
  }

  #drawLive(context, pixel) {
    const { active, activeId, classes } = this.editor;
    if (active && !this.hidden) {
      this.#drawLabelled(context, activeId, active, classes.palette()(classes.nameOf(active)), pixel);
      this.#drawInput(context, active, pixel);
    }
    const pointed = this.#pointed && this.#pointed !== activeId && this.#inSight.find(([id]) => id === this.#pointed);
    if (pointed) this.#drawLabelled(context, ...pointed, "#fff", pixel);
    const { line, hover } = this.gestures;
    const tool = line && this.#toolOf(line.start);
    if (isSweep(tool)) paintSweep(context, { points: line.points, radius: this.#radius, erase: tool === "eraser" });
    else if (line) paintGesture(context, { kind: tool, points: line.points }, pixel);
    if (hover && this.brushing) {
      context.beginPath();
      context.arc(...hover, this.#radius, 0, 2 * Math.PI);
      Object.assign(context, { strokeStyle: "#fff", lineWidth: pixel });
      context.stroke();
    }
  }

  #drawLabelled(context, id, item, colour, pixel) {
    const shape = objectShape(item, pixel);
    if (!shape) return;
    paintMask(context, shape, colour, pixel, { fill: 0.38, width: 1.75 });
    paintBox(context, shape.box, colour, pixel, `${this.editor.classes.nameOf(item)} ${this.editor.numberOf(id)}`);
  }

  /** An object's strokes, and the sweeps that its mask does not show yet. */
  #drawInput(context, item, pixel, colour) {
    for (const edit of this.editor.masks.waitingEdits(item)) paintSweep(context, edit);
    for (const stroke of item.strokes) paintGesture(context, stroke, pixel, colour);
  }
}

const isSweep = (tool) => tool === "brush" || tool === "eraser";

function paintGesture(context, stroke, pixel, colour) {
  paintStroke(context, outlineOf(stroke), pixel, INKS[stroke.kind] ?? colour);
}

function paintSweep(context, { points, radius, erase }) {
  paintLine(context, points, erase ? "#ff5d6c80" : "#ffffff80", 2 * radius);
}
