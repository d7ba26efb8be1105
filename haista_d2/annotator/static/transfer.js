// Files in and out: dropped photos, imported annotations, and the export.

import { explain, json, request } from "./api.js";
import { ask, byId, element, toast } from "./dom.js";

const named = (file) => [file.name, file];

/** `onAdded` is called after each batch of files, with the name of its first photo if it has one. */
export function acceptFiles(project, outbox, onAdded) {
  /** `files` are [path, file]. */
  async function add(files) {
    const isJson = ([path]) => /\.json$/i.test(path);
    const [photos, notes] = [[], []];
    let renamed = false;
    // Photos first, so that the annotations find them.
    for (const [place, [path, file]] of files.sort((a, b) => isJson(a) - isJson(b)).entries()) {
      toast(`Adding ${place + 1} of ${files.length}…`, 600);
      try {
        if (file.size > project.limits.upload) {
          notes.push(`${path}: is over the limit of ${project.limits.upload >> 20} MB; copy it into the folder.`);
        } else if (isJson([path]) && renamed) {
          notes.push(`${path}: not imported, because it could now name the wrong photo; drop both in a new folder.`);
        } else if (isJson([path])) {
          await outbox.drain();
          const { summary, problems } = await json(`imports?name=${encodeURIComponent(path)}`, file);
          notes.push(`${path}: ${summary}`, ...problems);
        } else {
          photos.push((await json(`uploads?name=${encodeURIComponent(path)}`, file)).name);
          if (photos.at(-1) !== path) notes.push(`${path}: that name is taken, so it is now ${photos.at(-1)}.`);
          renamed ||= photos.at(-1) !== path;
        }
      } catch (error) {
        notes.push(explain(error));
      }
    }
    toast(`Photos added: ${photos.length}`, photos.length ? 3 : 0);
    await onAdded(photos[0]);
    if (notes.length) report("Added files", notes);
  }

  const picker = byId("files");
  picker.addEventListener("change", () => add([...picker.files].map(named)).then(() => (picker.value = "")));
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") droppedFiles(event.dataTransfer).then(add);
    });
  }
}

export async function exportDialog(outbox) {
  const dialog = byId("export-dialog");
  if ((await ask(dialog)) !== "export") return;
  const { format, val, all } = dialog.firstElementChild.elements;
  toast("Exporting…", 600);
  try {
    await outbox.drain();
    const response = await request(`exports?format=${format.value}&val=${val.value}&all=${all.checked}`, new Blob());
    const link = element("a", { href: URL.createObjectURL(await response.blob()), download: `${format.value}.zip` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    toast(response.headers.get("X-Summary"), 10);
  } catch (error) {
    toast(explain(error), 10);
  }
}

function report(title, lines) {
  const dialog = byId("report");
  dialog.querySelector("h2").textContent = title;
  const shown = lines.length > 200 ? [...lines.slice(0, 200), `and ${lines.length - 200} more`] : lines;
  dialog.querySelector("ul").replaceChildren(...shown.map((line) => element("li", {}, line)));
  ask(dialog);
}

/** [path, file] of the dropped files, and of those in dropped folders. */
async function droppedFiles(transfer) {
  const call = (target, method) => new Promise((resolve, reject) => target[method](resolve, reject));
  async function walk(entry) {
    if (entry.name.startsWith(".")) return [];
    if (entry.isFile) return [[entry.fullPath.slice(1), await call(entry, "file")]];
    const [reader, files] = [entry.createReader(), []];
    for (let batch; (batch = await call(reader, "readEntries")).length;) {
      for (const child of batch) files.push(...(await walk(child)));
    }
    return files;
  }
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) =>
    item.webkitGetAsEntry() ? walk(item.webkitGetAsEntry()) : [named(item.getAsFile())],
  );
  return (await Promise.all(found)).flat();
}
