// The annotator's page: puts the parts together, and defines the commands.

import { explain, loadProject } from "./api.js";
import { Browser } from "./browser.js";
import { CanvasView } from "./canvas-view.js";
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
new SidePanel(editor);

const status = () => editor.rows.get("marks", String(editor.image))?.status;
const button = (command) => document.querySelector(`[data-command=${command}]`);
const restart = (id) => browser.start(id).catch((error) => toast(explain(error), 8));

function showState() {
  for (const tool of ["sketch", "select", "brush", "eraser"]) button(tool).ariaPressed = String(view.tool === tool);
  button("hide").ariaPressed = String(view.hidden);
  button("suggest").ariaPressed = String(editor.suggesting);
  button("undo").disabled = !editor.rows.done.length;
  button("redo").disabled = !editor.rows.undone.length;
  button("reopen").hidden = !status();
  byId("brush-size").hidden = view.tool !== "brush" && view.tool !== "eraser";
  byId("brush-size").value = view.brush;
  stage.canvas.dataset.tool = view.tool;
  if (editor.rows.done.length && !editor.active) closeTip();
}

function setView(changes) {
  Object.assign(view, changes);
  showState();
  stage.invalidate();
}

function closeTip() {
  if (!byId("tip").hidden) localStorage.setItem("haista:tip", "seen");
  byId("tip").hidden = true;
}

/** For a command that must not come in the middle of a stroke, and for one that also changes the open image. */
const idle = (run) => () => !view.gestures.line && run();
const editing = (run) => idle(() => editor.image !== null && !browser.opening && !editor.doubt && run());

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

const travel = (forward) =>
  editing(() => {
    const image = editor.travel(forward);
    if (image != null && image !== editor.image) browser.open(image);
  });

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
  sketch: { keys: ["S"], help: "Sketch", run: () => setView({ tool: "sketch" }) },
  select: { keys: ["V"], help: "Select, and drag to pan", run: () => setView({ tool: "select" }) },
  brush: { keys: ["B"], help: "Brush", run: () => setView({ tool: "brush" }) },
  eraser: { keys: ["E"], help: "Eraser", run: () => setView({ tool: "eraser" }) },
  smaller: { keys: ["["], help: "Smaller brush", repeats: true, run: resize(0.8) },
  larger: { keys: ["]"], help: "Larger brush", repeats: true, run: resize(1.25) },
  hide: { keys: ["H"], help: "Hide the masks", run: () => setView({ hidden: !view.hidden }) },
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
byId("brush-size").addEventListener("change", ({ target }) => {
  setView({ brush: Number(target.value) });
  target.blur();
});
button("suggest").hidden = !project.suggestions;
editor.suggesting = project.suggestions && !localStorage.getItem(`haista:${project.id}:blind`);
editor.addEventListener("change", showState);
outbox.addEventListener("discard", () => location.reload());
addEventListener("hashchange", () => restart());
// Another tab may have worked meanwhile.
document.addEventListener("visibilitychange", () => !document.hidden && outbox.state === "saved" && restart());
acceptFiles(project, outbox, ({ images, imported }) => (imported ? restart(images[0]?.id) : browser.add(images)));
showState();
await restart();
