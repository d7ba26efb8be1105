// One drawing of the study. It is the list of its marks, so that it can be undone, and kept through a reload.

import { INK, paintLine, paintMask, paintStroke } from "./paint.js";
import { shapeOf } from "./shape.js";

const COLOUR = "#47d1f5";
const FILL = 0.25;

export class Drawing {
  mask = null; // what the model made of the strokes

  /** A mark is { points, duration }, or { closes: true } at the end of a polygon. */
  constructor(step, { marks = [], seconds = 0 } = {}) {
    Object.assign(this, { step, marks, seconds });
  }

  /** Strokes, outlines or a polygon's rings, as the server takes them. */
  get lines() {
    const lines = [];
    let open = false;
    for (const { points, duration, closes } of this.marks) {
      if (!closes && !open) lines.push({ points: [], source: "human", duration: 0 });
      open = !closes && this.step.condition === "fine";
      if (closes) continue;
      lines.at(-1).points.push(...points);
      lines.at(-1).duration += duration;
    }
    return lines;
  }

  get ready() {
    return this.lines.some(({ points }) => points.length >= (this.step.condition === "strokes" ? 2 : 6));
  }

  /** Within `reach` of an open polygon's first point, a mark closes it. */
  add(points, duration, reach) {
    const open = this.step.condition === "fine" && this.marks.at(-1)?.points;
    const ring = open ? this.lines.at(-1).points : [];
    const closes = ring.length >= 6 && Math.hypot(points[0] - ring[0], points[1] - ring[1]) < reach;
    this.marks = [...this.marks, closes ? { closes } : { points, duration }];
  }

  undo() {
    this.marks = this.marks.slice(0, -1);
    if (!this.marks.length) this.mask = null;
  }

  /** `live` has the points of a line that is being drawn. */
  paint(context, pixel, live) {
    const lines = this.lines.map(({ points }) => points);
    const { condition } = this.step;
    if (condition === "rough") paintOutlines(context, lines);
    const shapes = condition === "fine" ? parts(lines) : [shapeOf(this.mask, pixel)];
    for (const shape of shapes.filter(Boolean)) paintMask(context, shape, COLOUR, pixel, { fill: FILL });
    for (const points of live ? [...lines, live] : lines) {
      if (condition === "fine") paintVertices(context, points, pixel);
      else paintStroke(context, points, pixel);
    }
  }
}

function pairs(points) {
  return Array.from({ length: points.length / 2 }, (_, index) => points.slice(2 * index, 2 * index + 2));
}

function pathOf(points) {
  const path = new Path2D();
  for (const [x, y] of pairs(points)) path.lineTo(x, y);
  return path;
}

/** A polygon's parts as they are scored: a ring that lies wholly within another is its hole. */
function parts(rings) {
  const probe = new OffscreenCanvas(1, 1).getContext("2d");
  const width = (points) => {
    const across = pairs(points).map(([x]) => x);
    return Math.max(...across) - Math.min(...across);
  };
  const found = [];
  for (const points of rings.toSorted((first, second) => width(second) - width(first))) {
    const host = found.find(({ path }) => pairs(points).every(([x, y]) => probe.isPointInPath(path, x, y, "evenodd")));
    if (host) host.path.addPath(pathOf(points));
    else found.push({ path: pathOf(points) });
  }
  return found;
}

function paintOutlines(context, outlines) {
  context.save();
  Object.assign(context, { fillStyle: COLOUR, globalAlpha: FILL });
  for (const points of outlines) context.fill(pathOf(points));
  context.restore();
}

function paintVertices(context, points, pixel) {
  for (const [index, vertex] of pairs(points).entries()) paintLine(context, vertex, INK, (index ? 4 : 9) * pixel);
}
