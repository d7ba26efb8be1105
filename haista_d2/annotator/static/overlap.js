// How large objects are, and how much they overlap. An object without a mask counts as its box.

import { objectShape, runsOf } from "./shape.js";

const measured = new WeakMap();

export function maskArea(rle) {
  return rle ? measure(rle).area : 0;
}

export function objectArea(item) {
  return maskArea(item.segmentation) || (item.box ? item.box[2] * item.box[3] : 0);
}

/** The IoU of two objects: of their masks, or of their boxes where one has no mask, as `overlaps` on the server. */
export function overlap(first, second) {
  const [a, b] = [objectShape(first), objectShape(second)];
  if (!a || !b) return 0;
  const width = Math.min(a.box[2], b.box[2]) - Math.max(a.box[0], b.box[0]);
  const height = Math.min(a.box[3], b.box[3]) - Math.max(a.box[1], b.box[1]);
  if (width <= 0 || height <= 0) return 0;
  if (a.bare || b.bare) return iou(width * height, boxArea(a.box), boxArea(b.box));
  const [one, other] = [measure(first.segmentation), measure(second.segmentation)];
  return iou(sharedLength(one.spans, other.spans), one.area, other.area);
}

const boxArea = ([x0, y0, x1, y1]) => (x1 - x0) * (y1 - y0);
const iou = (shared, first, second) => shared / (first + second - shared);

/** A mask's area, and the [start, stop] of each run of its pixels. */
function measure(rle) {
  if (!measured.has(rle)) {
    const spans = [];
    let start = 0;
    runsOf(rle.counts).forEach((length, index) => {
      if (index % 2) spans.push([start, start + length]);
      start += length;
    });
    measured.set(rle, { spans, area: spans.reduce((sum, [from, to]) => sum + to - from, 0) });
  }
  return measured.get(rle);
}

function sharedLength(first, second) {
  let shared = 0;
  for (let i = 0, j = 0; i < first.length && j < second.length;) {
    shared += Math.max(0, Math.min(first[i][1], second[j][1]) - Math.max(first[i][0], second[j][0]));
    if (first[i][1] < second[j][1]) i++;
    else j++;
  }
  return shared;
}
