// The study's page: one object and one way of drawing at a time.

import { explain, json, loadProject } from "./api.js";
import { Clock } from "./clock.js";
import { ask, byId, element, toast } from "./dom.js";
import { Gestures } from "./gestures.js";
import { bindCommands } from "./keys.js";
import { paintBox, paintStroke } from "./paint.js";
import { Photo } from "./photo.js";
import { openOutbox } from "./saving.js";
import { Stage } from "./stage.js";
import { Drawing } from "./study-drawing.js";

const CONDITIONS = {
  fine: [
    "Fine polygon",
    "Click point by point around the object, as exactly as you can. Zoom in where it helps. Click the first point to close a part or a hole.",
  ],
  rough: ["Rough outline", "Draw all the way around the object, quickly, in one movement for each part. Ignore holes."],
  strokes: [
    "Partial strokes",
    "Draw a few short strokes on the object's edge, at its corners and ends, until the mask looks right.",
  ],
};
const CLOSING = { mouse: 7, pen: 7, touch: 16 }; // CSS pixels from a polygon's first point

const project = await loadProject();
if (!project.study) {
  location.replace("./");
  await new Promise(() => {});
}
const outbox = openOutbox(project);
const stage = new Stage(byId("canvas"));
const clock = new Clock();
const sittingKey = `haista:${project.id}:study:${project.study}`;
let participant = null;
let drawing = null;
let submit = () => {};

const gestures = new Gestures(stage, {
  onLine(points, duration, { pointerType }) {
    drawing?.add(points, duration, (CLOSING[pointerType] ?? CLOSING.mouse) / stage.view.scale);
    changed();
  },
});

stage.drawLive = (context, pixel) => {
  if (!drawing) return;
  drawing.paint(context, pixel, gestures.line?.points);
  paintBox(context, drawing.step.box, "#fff", pixel, drawing.step.name);
  paintStroke(context, drawing.step.point, pixel, "#fff");
};

bindCommands({
  accept: { keys: ["Enter", "A"], help: "Finish this object", run: finish },
  undo: { keys: ["Mod+Z", "Backspace"], help: "Undo", repeats: true, run: undo },
  fit: { keys: ["F"], help: "Fit the object", run: () => drawing && stage.fit(around(drawing.step.box)) },
  help: { keys: ["?"], help: "Help", run: showHelp },
});
addEventListener("pagehide", keepDraft);
document.addEventListener("visibilitychange", keepDraft);

function finish() {
  if (!drawing || gestures.line) return;
  if (drawing.ready) submit();
  else toast("Draw the object first.");
}

function undo() {
  drawing?.undo();
  changed();
}

async function changed() {
  keepDraft();
  stage.redraw();
  if (drawing?.step.condition !== "strokes" || !drawing.ready) return;
  const [asked, { marks, step, lines }] = [drawing, drawing];
  try {
    const { segmentation } = await json(`images/${step.image_id}/mask`, { strokes: lines });
    if (asked.marks === marks) asked.mask = segmentation;
    stage.redraw();
  } catch (error) {
    toast(explain(error));
  }
}

function draftKey() {
  return `${sittingKey}:${participant}`;
}

/** Brings the drawing's time up to date, and keeps both in the browser. Time spent on the help does not count. */
function keepDraft() {
  const seconds = clock.take();
  if (!drawing || drawing.step.practice) return;
  if (!byId("help").open) drawing.seconds += seconds;
  try {
    localStorage.setItem(draftKey(), JSON.stringify({ ...drawing, mask: null }));
  } catch {
    toast("This browser has no room to keep the drawing. Finish it before you close or reload the page.");
  }
}

function draftOf({ object, condition }) {
  const draft = JSON.parse(localStorage.getItem(draftKey()));
  return draft && draft.step.object === object && draft.step.condition === condition ? draft : undefined;
}

async function showHelp() {
  keepDraft();
  const choice = await ask(byId("help"));
  clock.take();
  if (choice === "leave") leave();
}

function leave() {
  sessionStorage.removeItem(sittingKey);
  location.reload();
}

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

/** Asks for a name until it is a new one, or that of someone who comes back. */
async function identify() {
  for (;;) {
    await insist(byId("welcome"));
    const name = byId("participant").value.trim();
    const { participant, status } = await patiently(() => json("study/participants", { name }));
    if (status === "new") return participant;
    byId("taken").querySelector("p").textContent = `Someone has ${status} as “${participant}” already.`;
    byId("taken").querySelector("[value=resume]").hidden = status === "finished";
    if ((await ask(byId("taken"))) === "resume") return participant;
  }
}

/** Shows a step, and resolves to its drawing when that is finished. */
async function draw(step, progress) {
  byId("title").textContent = `${CONDITIONS[step.condition][0]} · ${progress} · ${participant}`;
  const load = async () =>
    new Photo(await json(`images/${step.image_id}`), project.tile, () => stage.invalidate()).load();
  stage.show(await patiently(load), around(step.box));
  clock.take();
  drawing = new Drawing(step, draftOf(step));
  changed();
  stage.canvas.ariaBusy = "false";
  await new Promise((resolve) => (submit = resolve));
  keepDraft();
  const finished = drawing;
  drawing = null;
  stage.canvas.ariaBusy = "true";
  return finished;
}

async function run({ steps, total, practice }) {
  for (const [position, step] of steps.entries()) {
    const { object, condition } = step;
    const [name, advice] = CONDITIONS[condition];
    for (const node of document.querySelectorAll(".condition")) node.textContent = name;
    for (const node of document.querySelectorAll(".advice")) node.textContent = advice;
    const done = total - steps.length + position;
    const begins = done % (total / Object.keys(CONDITIONS).length) === 0;
    if (begins && !draftOf(step)) {
      await insist(byId("briefing"));
      await draw({ ...practice, condition, practice: true }, "Practice");
      await insist(byId("ready"));
    }
    const { lines: strokes, seconds } = await draw(step, `${done + 1} of ${total}`);
    const trial = { reference: project.study, participant, object, condition, strokes, interaction_time: seconds };
    outbox.push("study/trials", trial);
    localStorage.removeItem(draftKey());
  }
}

async function loadPlan() {
  await outbox.drain();
  return patiently(() => json(`study/plan?participant=${encodeURIComponent(participant)}`));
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
participant = sessionStorage.getItem(sittingKey) ?? (await identify());
sessionStorage.setItem(sittingKey, participant);
// A drawing that was refused and discarded comes again.
for (let plan = await loadPlan(); plan.steps.length; plan = await loadPlan()) await run(plan);
stage.show(null);
await showResults();
leave();
