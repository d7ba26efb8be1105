// The annotator's page: puts the parts together, and defines the commands.

import { explain, loadProject } from "./api.js";
import { Browser } from "./browser.js";
import { CanvasView, TOOLS } from "./canvas-view.js";
import { ask, byId, toast } from "./dom.js";
import { Editor } from "./editor.js";
import { bindCommands } from "./keys.js";
import { Rows } from "./rows.js";
import { openOutbox } from "./saving.js";
import { SidePanel } from "./side-panel.js";
import { Stage } from "./stage.js";
import { acceptFiles, exportDialog } from "./transfer.js";

const project = await loadProject();
if (project.study) location.replace("study.html");
const outbox = openOutbox(project);
const editor = new Editor(project, new Rows(outbox));
const stage = new Stage(byId("canvas"));
const view = new CanvasView(stage, editor);
const browser = new Browser(editor, stage);
new SidePanel(editor, view);

const status = () => editor.rows.get("marks", String(editor.image))?.status;
const button = (command) => document.querySelector(`[data-command=${command}]`);
const restart = (id) => browser.start(id).catch((error) => toast(explain(error), 8));

function showState() {
  for (const tool of TOOLS) button(tool).ariaPressed = String(view.tool === tool);
  button("hide").ariaPressed = String(view.hidden);
  button("suggest").ariaPressed = String(editor.suggesting);
  button("undo").disabled = !editor.rows.done.length;
  button("redo").disabled = !editor.rows.undone.length;
  button("reopen").hidden = !status();
  byId("brush-size").disabled = !view.brushing;
  byId("brush-size").value = view.brush;
  stage.canvas.dataset.tool = view.tool;
  if (editor.rows.done.length && !editor.active) closeTip();
}

function setView(changes) {
  Object.assign(view, changes);
  showState();
  stage.invalidate();
}

function setLight() {
  const { brightness, contrast } = byId("light").elements;
  stage.light = { brightness: 2 ** brightness.value, contrast: 2 ** contrast.value };
  button("light").ariaPressed = String(Object.values(stage.light).some((factor) => factor !== 1));
  stage.invalidate();
}

function resetLight() {
  byId("light").reset();
  setLight();
}

function closeTip() {
  if (!byId("tip").hidden) localStorage.setItem("haista:tip", "seen");
  byId("tip").hidden = true;
}

/** For a command that must not come in the middle of a stroke, and for one that also changes the open image. */
const idle = (run) => () => !view.gestures.line && run();
const editing = (run) => idle(() => editor.image !== null && !editor.opening && !editor.doubt && run());

const finish = (mark) =>
  editing(async () => {
    const [image, open] = [editor.image, mark === "done" ? editor.openSuggestions.length : 0];
    const suggestions = open ? await askAboutSuggestions(open) : null;
    if (suggestions === "" || image !== editor.image) return;
    editor.mark(mark, suggestions);
    browser.nextUnfinished();
  });

function askAboutSuggestions(count) {
  const dialog = byId("open-suggestions");
  const subject = count === 1 ? "One suggestion is" : `${count} suggestions are`;
  dialog.querySelector("p").textContent = `${subject} not accepted. An export would show nothing there.`;
  return ask(dialog);
}

const travel = (forward) => editing(() => browser.travel(forward));
const use = (tool) => idle(() => setView({ tool }));
const resize = (factor) => () => setView({ brush: Math.min(120, Math.max(1, view.brush * factor)) });

function pickByKey(key) {
  const entry = editor.classes.list()[key - 1];
  if (entry) editor.pickClass(entry[1]);
}

function toggleSuggestions() {
  if (!project.suggestions) return toast("Start the annotator with --baseline to see a model's suggestions.");
  editor.suggesting = !editor.suggesting;
  localStorage.setItem(`haista:${project.id}:blind`, editor.suggesting ? "" : "yes");
  editor.changed();
  browser.open(editor.image);
}

bindCommands({
  accept: { keys: ["Enter", "A"], help: "Accept the object, and start the next", run: editing(() => editor.accept()) },
  release: {
    keys: ["Escape"],
    help: "Let go of the object",
    run: () => (view.gestures.line ? view.gestures.cancel() : editor.select(null)),
  },
  unstroke: { keys: ["Backspace"], help: "Remove the last stroke", run: editing(() => editor.removeStroke()) },
  remove: { keys: ["Delete"], help: "Delete the object", run: editing(() => editor.remove()) },
  undo: { keys: ["Mod+Z"], help: "Undo", repeats: true, run: travel(false) },
  redo: { keys: ["Mod+Shift+Z", "Mod+Y"], shown: ["Mod+Shift+Z"], help: "Redo", repeats: true, run: travel(true) },
  pick: { keys: [..."123456789"], shown: ["1–9"], help: "Pick a class, or relabel", run: pickByKey },
  type: { keys: ["C"], help: "Type a class; Tab completes it", run: () => byId("class-name").focus() },
  edge: { keys: ["S"], help: "Stroke on the edge", run: use("edge") },
  box: { keys: ["W"], help: "Box around the object", run: use("box") },
  inside: { keys: ["I"], help: "Click or scribble inside", run: use("inside") },
  outside: { keys: ["O"], help: "Click or scribble outside", run: use("outside") },
  fill: { keys: ["Shift+W"], help: "Make masks of imported boxes", run: editing(() => editor.fillBoxes()) },
  select: { keys: ["V"], help: "Select, and drag to pan", run: use("select") },
  brush: { keys: ["B"], help: "Brush", run: use("brush") },
  eraser: { keys: ["E"], help: "Eraser", run: use("eraser") },
  smaller: { keys: ["["], help: "Smaller brush", repeats: true, run: resize(0.8) },
  larger: { keys: ["]"], help: "Larger brush", repeats: true, run: resize(1.25) },
  hide: { keys: ["H"], help: "Hide the masks", run: () => setView({ hidden: !view.hidden }) },
  conceal: {
    keys: ["Shift+H"],
    help: "Hide the object",
    run: editing(() => editor.active && editor.toggleHidden(editor.activeId)),
  },
  light: { keys: ["L"], help: "Brightness and contrast", run: () => byId("light").toggleAttribute("hidden") },
  neutral: { keys: [], help: "Reset brightness and contrast", run: resetLight },
  fit: { keys: ["F"], help: "Fit the photo", run: () => stage.photo && stage.fit() },
  closer: { keys: ["+", "="], shown: ["+"], help: "Zoom in", repeats: true, run: () => stage.zoom(1.5) },
  farther: { keys: ["-"], help: "Zoom out", repeats: true, run: () => stage.zoom(1 / 1.5) },
  done: { keys: ["D"], help: "Image done; go to the next unfinished", run: finish("done") },
  skip: { keys: ["X"], help: "Skip the image", run: finish("skipped") },
  reopen: { keys: ["R"], help: "Reopen the image", run: editing(() => status() && editor.mark(null)) },
  unfinished: { keys: ["N"], help: "Next unfinished image", run: idle(() => browser.nextUnfinished()) },
  previous: { keys: ["ArrowLeft"], help: "Previous image", run: idle(() => browser.step(-1)) },
  next: { keys: ["ArrowRight"], help: "Next image", run: idle(() => browser.step(1)) },
  suggest: { keys: ["M"], help: "Show suggestions, or sketch blind", run: editing(toggleSuggestions) },
  trust: { keys: ["Shift+A"], help: "Accept all suggestions", run: editing(() => editor.acceptSuggestions()) },
  help: { keys: ["?"], help: "All shortcuts", run: () => ask(byId("help")) },
  add: { keys: [], help: "Add photos, or import annotations", run: () => byId("files").click() },
  folder: { keys: [], help: "Add or import a folder", run: () => byId("folder").click() },
  keep: { keys: [], help: "Keep the objects", run: () => browser.settle(true) },
  drop: { keys: [], help: "Drop the objects", run: () => browser.settle(false) },
  export: { keys: [], help: "Export", run: () => exportDialog(project, outbox) },
  tip: { keys: [], help: "Close", run: closeTip },
});

document.title = `${project.name} · HAISTA`;
byId("tip").hidden = localStorage.getItem("haista:tip") !== null;
byId("brush-size").addEventListener("input", ({ target }) => setView({ brush: Number(target.value) }));
byId("light").addEventListener("input", setLight);
// The arrow keys are commands again once a slider is let go.
for (const slider of document.querySelectorAll("[type=range]")) {
  slider.addEventListener("pointerup", () => slider.blur());
}
button("suggest").hidden = !project.suggestions;
editor.suggesting = project.suggestions && !localStorage.getItem(`haista:${project.id}:blind`);
editor.addEventListener("change", showState);
outbox.addEventListener("discard", () => location.reload());
addEventListener("hashchange", () => restart());
// Another tab may have worked meanwhile.
document.addEventListener("visibilitychange", () => !document.hidden && outbox.state === "saved" && restart());
addEventListener("focus", () => outbox.state === "saved" && browser.refresh().catch((error) => toast(explain(error))));
acceptFiles(project, outbox, ({ images, imported }) => (imported ? restart(images[0]?.id) : browser.add(images)));
showState();
await restart();
