// The study's page: one object and one way of drawing at a time.

import { explain, json, loadProject } from "./api.js";
import { Clock } from "./clock.js";
import { ask, byId, element, toast } from "./dom.js";
import { Gestures } from "./gestures.js";
import { bindCommands } from "./keys.js";
import { INK, paintBox, paintLine, paintMask, paintStroke } from "./paint.js";
import { Photo } from "./photo.js";
import { openOutbox } from "./saving.js";
import { shapeOf } from "./shape.js";
import { Stage } from "./stage.js";

const COLOUR = "#47d1f5";
const CONDITIONS = {
  fine: [
    "Fine polygon",
    "Click point by point around the object, as exactly as you can. Zoom in where it helps. Click the first point to close a part or a hole.",
  ],
  rough: ["Rough outline", "Draw all the way around the object, quickly, in one movement for each part or hole."],
  strokes: [
    "Partial strokes",
    "Draw a few short strokes on the object's edge, at its corners and ends, until the mask looks right.",
  ],
};

const project = await loadProject();
if (!project.study) location.replace("./");
const outbox = openOutbox(project);
const stage = new Stage(byId("canvas"));
const clock = new Clock();
// `lines` are strokes or rings. With `open`, the last one is a polygon that takes more points.
let trial = null;

const gestures = new Gestures(stage, {
  onLine(points, duration) {
    if (!trial) return;
    const last = trial.lines.at(-1);
    if (trial.condition !== "fine") return update({ lines: [...trial.lines, { points, source: "human", duration }] });
    if (!trial.open) return update({ lines: [...trial.lines, { points, source: "human", duration }], open: true });
    const closes =
      last.points.length >= 6 &&
      Math.hypot(points[0] - last.points[0], points[1] - last.points[1]) * stage.view.scale < 7;
    const longer = { ...last, points: [...last.points, ...points], duration: last.duration + duration };
    update(closes ? { open: false } : { lines: [...trial.lines.slice(0, -1), longer] });
  },
});

async function update(changes, past = trial) {
  const shown = (trial = { ...trial, ...changes, past });
  stage.redraw();
  if (shown.condition !== "strokes" || !shown.lines.length) return;
  try {
    shown.mask = (await json(`images/${shown.image_id}/mask`, { strokes: shown.lines })).segmentation;
    stage.redraw();
  } catch (error) {
    toast(explain(error));
  }
}

stage.drawLive = (context, pixel) => {
  if (!trial) return;
  const path = new Path2D();
  for (const { points } of trial.condition === "strokes" ? [] : trial.lines) {
    for (let index = 0; index < points.length; index += 2)
      path[index ? "lineTo" : "moveTo"](points[index], points[index + 1]);
  }
  paintMask(context, shapeOf(trial.mask, pixel) ?? { path }, COLOUR, pixel, { fill: 0.25 });
  paintBox(context, trial.box, "#fff", pixel, trial.name);
  paintStroke(context, trial.point, pixel, "#fff");
  for (const { points } of [...trial.lines, ...(gestures.line ? [gestures.line] : [])]) {
    if (trial.condition !== "fine") paintStroke(context, points, pixel);
    else
      for (let index = 0; index < points.length; index += 2)
        paintLine(context, points.slice(index, index + 2), INK, (index ? 4 : 9) * pixel);
  }
};

let submit = () => {};
bindCommands({
  accept: {
    keys: ["Enter", "A"],
    help: "Finish this object",
    run: () =>
      trial?.lines.some(({ points }) => points.length >= (trial.condition === "strokes" ? 2 : 6)) &&
      !gestures.line &&
      submit(),
  },
  undo: {
    keys: ["Mod+Z", "Backspace"],
    help: "Undo",
    repeats: true,
    run: () => trial?.past && update(trial.past, trial.past.past),
  },
  fit: { keys: ["F"], help: "Fit the object", run: () => trial && stage.fit(around(trial.box)) },
});

function around([x0, y0, x1, y1]) {
  const room = 0.15 * Math.max(x1 - x0, y1 - y0, 100);
  return [x0 - room, y0 - room, x1 + room, y1 + room];
}

async function insist(dialog) {
  while (!(await ask(dialog)));
}

/** Tries again until the server answers. */
async function patiently(load) {
  for (;;) {
    try {
      return await load();
    } catch (error) {
      toast(explain(error));
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

async function showResults() {
  const results = await patiently(() => json("study/results"));
  const cell = (size, condition) => {
    const found = results.find((row) => row.size === size && row.condition === condition);
    return element("td", {}, found ? `${found.seconds.toFixed(1)} s · ${(100 * found.iou).toFixed(1)}%` : "no objects");
  };
  const rows = Object.entries(CONDITIONS).map(([condition, [name]]) =>
    element("tr", {}, element("th", {}, name), ...["small", "medium", "large"].map((size) => cell(size, condition))),
  );
  byId("results")
    .querySelector("tbody")
    .replaceChildren(...rows);
  await insist(byId("results"));
}

await outbox.drain();
byId("participant").value = sessionStorage.getItem("haista:participant") ?? "";
await insist(byId("welcome"));
const participant = byId("participant").value.trim();
sessionStorage.setItem("haista:participant", participant);
const { steps, total } = await patiently(() => json(`study/plan?participant=${encodeURIComponent(participant)}`));
for (const [position, step] of steps.entries()) {
  const [name, advice] = CONDITIONS[step.condition];
  byId("title").textContent = `${name} · ${total - steps.length + position + 1} of ${total}`;
  byId("advice").textContent = byId("briefing").querySelector("p").textContent = advice;
  byId("briefing").querySelector("h2").textContent = name;
  if (step.condition !== steps[position - 1]?.condition) await insist(byId("briefing"));
  const load = async () =>
    new Photo(await json(`images/${step.image_id}`), project.tile, () => stage.invalidate()).load();
  stage.show(await patiently(load), around(step.box));
  trial = { ...step, lines: [], open: false, mask: null };
  stage.canvas.ariaBusy = "false";
  clock.take();
  await new Promise((resolve) => (submit = resolve));
  const { object, condition, lines: strokes } = trial;
  outbox.push("study/trials", { participant, object, condition, strokes, interaction_time: clock.take() });
  trial = null;
  stage.canvas.ariaBusy = "true";
}
await outbox.drain();
stage.show(null);
await showResults();
sessionStorage.removeItem("haista:participant");
location.reload();
