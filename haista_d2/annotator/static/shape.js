// A mask in COCO's run lengths, as a path along the edges of its pixels. Fill it with the even-odd rule.

const shapes = new WeakMap();

/**
 * { path, box: [x0, y0, x1, y1] }, or null for no mask and for an empty one.
 * A long outline loses the steps that are finer than the screen shows at `pixel` photo's pixels to a CSS pixel.
 */
export function shapeOf(rle, pixel = 1) {
  if (!rle) return null;
  const step = rle.counts.length < 1000 ? 1 : Math.max(1, 2 ** Math.floor(Math.log2(pixel / devicePixelRatio)));
  if (!shapes.has(rle)) shapes.set(rle, {});
  return (shapes.get(rle)[step] ??= trace(columnsOf(rle, step), rle.size[0] + 1, step));
}

/** An object's shape: that of its mask or, while it has none, { path, box, bare: true } of its box. */
export function objectShape({ segmentation, box }, pixel = 1) {
  const shape = shapeOf(segmentation, pixel);
  if (shape || !box) return shape;
  const [x, y, width, height] = box;
  const path = new Path2D();
  path.rect(x, y, width, height);
  return { path, box: [x, y, x + width, y + height], bare: true };
}

/** Five bits a character, low bits first. From the fourth on, a number is relative to the one two before. */
export function runsOf(counts) {
  const runs = [];
  for (let position = 0; position < counts.length;) {
    let value = 0;
    let unit = 1;
    let code;
    do {
      code = counts.charCodeAt(position++) - 48;
      value += (code & 31) * unit;
      unit *= 32;
    } while (code & 32);
    runs.push(value - (code & 16 ? unit : 0) + (runs.length > 2 ? runs.at(-2) : 0));
  }
  return runs;
}

/** For every `step`th column that has pixels, the rows at which they start and stop. Both count in steps. */
function columnsOf({ size: [height], counts }, step) {
  const columns = new Map();
  let start = 0;
  runsOf(counts).forEach((length, index) => {
    const stop = start + length;
    for (let x = Math.floor(start / height); index % 2 && length && x * height < stop; x++) {
      if (x % step) continue;
      const rows = [Math.max(start - x * height, 0), Math.min(stop - x * height, height)];
      if (!columns.has(x / step)) columns.set(x / step, []);
      const [column, top, bottom] = [columns.get(x / step), Math.floor(rows[0] / step), Math.ceil(rows[1] / step)];
      if (top <= column.at(-1)) column.splice(-1, 1, bottom);
      else column.push(top, bottom);
    }
    start = stop;
  });
  return columns;
}

/** Every start and stop is a level edge. On each line between two columns, their ends pair up into upright edges. */
function trace(columns, stride, step) {
  if (!columns.size) return null;
  const box = [Infinity, Infinity, 0, 0];
  const partner = new Map(); // from an end of a level edge, to the end that an upright edge joins it to
  const end = (x, y, right) => (x * stride + y) * 2 + right;
  for (const x of new Set([...columns.keys()].flatMap((x) => [x, x + 1]))) {
    const ends = [
      ...(columns.get(x - 1) ?? []).map((y) => end(x, y, 0)),
      ...(columns.get(x) ?? []).map((y) => end(x, y, 1)),
    ];
    ends.sort((a, b) => a - b);
    for (let index = 0; index < ends.length; index++) partner.set(ends[index], ends[index ^ 1]);
  }
  const path = new Path2D();
  for (const first of partner.keys()) {
    let started = false;
    for (let here = first; partner.has(here);) {
      const there = partner.get(here);
      partner.delete(here);
      partner.delete(there);
      const [from, to] = [here, there].map((key) => Math.floor(key / 2));
      const x = Math.floor(from / stride);
      for (const y of from === to ? [] : [from % stride, to % stride]) {
        path[started ? "lineTo" : "moveTo"](x * step, y * step);
        started = true;
        box[0] = Math.min(box[0], x);
        box[1] = Math.min(box[1], y);
        box[2] = Math.max(box[2], x);
        box[3] = Math.max(box[3], y);
      }
      here = there % 2 ? there + 2 * stride - 1 : there - 2 * stride + 1;
    }
    path.closePath();
  }
  return { path, box: box.map((value) => value * step) };
}
