// How masks, boxes and lines look. `pixel` is the size of a CSS pixel in the photo's coordinates.

export const INK = "#ffe14d";

/** A bare box is only outlined, so that nobody takes it for a mask. */
export function paintMask(context, { path, bare }, colour, pixel, { fill = 0.3, width = 1.25, dashed = false } = {}) {
  context.save();
  Object.assign(context, {
    fillStyle: colour,
    strokeStyle: colour,
    globalAlpha: fill,
    lineJoin: "bevel",
    lineCap: "butt",
  });
  if (!bare) context.fill(path, "evenodd");
  Object.assign(context, { globalAlpha: 1, lineWidth: (bare ? 2 : width) * pixel });
  if (dashed) context.setLineDash([6 * pixel, 5 * pixel]);
  context.stroke(path);
  context.restore();
}

/** A dashed box, with a label on its upper edge. */
export function paintBox(context, [x0, y0, x1, y1], colour, pixel, label) {
  context.save();
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: pixel, lineCap: "butt" });
  context.setLineDash([4 * pixel, 4 * pixel]);
  context.strokeRect(x0, y0, x1 - x0, y1 - y0);
  context.translate(x0, y0);
  context.scale(pixel, pixel);
  context.font = "600 11px system-ui, sans-serif";
  context.beginPath();
  context.roundRect(0, -19, context.measureText(label).width + 12, 16, 4);
  context.fill();
  context.fillStyle = "#0d0f13";
  context.fillText(label, 6, -7);
  context.restore();
}

export function paintLine(context, points, colour, width) {
  context.beginPath();
  context.moveTo(points[0], points[1]);
  for (let index = 0; index < points.length; index += 2) context.lineTo(points[index], points[index + 1]);
  // A line without a length would not be drawn.
  if (points.length === 2) context.lineTo(points[0] + width / 100, points[1]);
  Object.assign(context, { strokeStyle: colour, lineWidth: width });
  context.stroke();
}

export function paintStroke(context, points, pixel, colour = INK) {
  const width = points.length > 2 ? 2.5 : 5;
  paintLine(context, points, "#0d0f13b0", (width + 2) * pixel);
  paintLine(context, points, colour, width * pixel);
}

/**
 * Turns each level x of the photo, from 0 to 1, into contrast × (brightness × x − ½) + ½.
 * It blends greys over the photo, because Safari's canvas has no filters.
 */
export function paintLight(context, { width, height }, { brightness, contrast }) {
  const blend = (operation, level, opacity = 1) => {
    context.globalCompositeOperation = operation;
    context.fillStyle = `hsl(0 0% ${100 * level}% / ${opacity})`;
    context.fillRect(0, 0, width, height);
  };
  const scale = (factor) => (factor < 1 ? blend("multiply", factor) : blend("color-dodge", 1 - 1 / factor));
  context.save();
  if (brightness !== 1) scale(brightness);
  if (contrast < 1) blend("source-over", 0.5, 1 - contrast);
  if (contrast > 1) {
    // Burning stretches the levels away from white, and scaling away from black.
    blend("color-burn", (contrast + 1) / (2 * contrast));
    scale((contrast + 1) / 2);
  }
  context.restore();
}
