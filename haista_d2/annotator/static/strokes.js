// An object's strokes, of any kind, and what becomes of its value when one comes or goes.

import { maskArea } from "./overlap.js";

export const isEdge = ({ kind }) => (kind ?? "edge") === "edge";

/** The strokes that the model is given. The others came with the object's mask. */
export const newStrokes = (item) => item.strokes.slice(item.base_strokes);

/** Whether it is an imported box that has no mask, and waits for none. */
export const isBare = (item) => Boolean(item.box) && !item.pending && !maskArea(item.segmentation);

/** Whether the model can tell where the object is. Strokes outside it cannot say that alone. */
export const isLocated = (item) => maskArea(item.base) > 0 || newStrokes(item).some(({ kind }) => kind !== "outside");

/** The object with one more stroke. A new box replaces the old one. */
export function withStroke(item, stroke) {
  const old = stroke.kind === "box" ? item.strokes.findIndex(({ kind }) => kind === "box") : -1;
  const kept = old < 0 ? item : without(item, old);
  const base = item.base ?? (item.origin ? item.segmentation : null);
  return { ...kept, base, strokes: [...kept.strokes, stroke], pending: "strokes" };
}

/** The object with one stroke less. If only strokes outside it would remain, they go too. */
export function withoutStroke(item, index) {
  const rest = without(item, index);
  if (index < item.base_strokes) return rest;
  const strokes = isLocated(rest) ? rest.strokes : rest.strokes.slice(0, rest.base_strokes);
  return { ...rest, strokes, pending: "strokes" };
}

/** A bare box with that box as a stroke, as far as it lies on the photo. If none of it does, it stays as it is. */
export function withOwnBox(item, { width, height }) {
  const [x, y, across, down] = item.box;
  const [x0, y0, x1, y1] = [Math.max(0, x), Math.max(0, y), Math.min(width, x + across), Math.min(height, y + down)];
  return x0 < x1 && y0 < y1 ? withStroke(item, { points: [x0, y0, x1, y1], kind: "box" }) : item;
}

function without(item, index) {
  const strokes = item.strokes.filter((_, position) => position !== index);
  return { ...item, strokes, base_strokes: item.base_strokes - (index < item.base_strokes ? 1 : 0) };
}
