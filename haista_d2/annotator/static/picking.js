// What lies under a click or a line. `pixel` is the size of a CSS pixel in the photo's coordinates.

import { objectArea } from "./overlap.js";
import { objectShape } from "./shape.js";

export const REACH = 9; // CSS pixels within which a click finds a stroke or an object
const SMALL = 40; // CSS pixels: the side of a square as large as an object that is easily missed
const MISSES = [3, 6, REACH];

const probe = new OffscreenCanvas(1, 1).getContext("2d");
Object.assign(probe, { lineJoin: "round", lineCap: "round" });

/** Of the objects, as [id, value], the ids of those that a click may mean. The likeliest is first. */
export function objectsAt(objects, [x, y], pixel) {
  const found = [];
  for (const [id, item] of objects) {
    const miss = missBy(objectShape(item), x, y, pixel);
    if (miss === null) continue;
    const area = objectArea(item);
    found.push({ id, miss, area, large: area > (SMALL * pixel) ** 2 });
  }
  return found.sort((a, b) => a.large - b.large || a.miss - b.miss || a.area - b.area).map(({ id }) => id);
}

/** The id of the object that a line begins on or near, or else of the first that it runs over. */
export function objectUnder(objects, points, pixel) {
  for (let index = 0; index < points.length; index += 2) {
    const [id] = objectsAt(objects, points.slice(index, index + 2), pixel);
    if (id) return id;
  }
  return null;
}

/** The position of the stroke that a click means, or -1. */
export function strokeAt(strokes, [x, y], pixel) {
  const gaps = strokes.map((stroke) => distance(outlineOf(stroke), x, y));
  const least = Math.min(...gaps);
  return least < REACH * pixel ? gaps.indexOf(least) : -1;
}

/** The points of the line that shows a stroke. */
export function outlineOf({ kind, points }) {
  if (kind !== "box") return points;
  const [x0, y0, x1, y1] = [...points.slice(0, 2), ...points.slice(-2)];
  return [x0, y0, x1, y0, x1, y1, x0, y1, x0, y0];
}

/** About how many CSS pixels a point is off a shape, or null if that is out of reach. */
function missBy(shape, x, y, pixel) {
  if (!shape) return null;
  const [x0, y0, x1, y1] = shape.box;
  if (Math.max(x0 - x, x - x1, y0 - y, y - y1) > REACH * pixel) return null;
  if (probe.isPointInPath(shape.path, x, y, "evenodd")) return 0;
  for (const miss of MISSES) {
    probe.lineWidth = 2 * miss * pixel;
    if (probe.isPointInStroke(shape.path, x, y)) return miss;
  }
  return null;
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
