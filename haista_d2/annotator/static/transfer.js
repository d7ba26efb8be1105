// Files in and out: dropped photos, imported annotations, and the export.

import { Refusal, explain, json, newKey, request } from "./api.js";
import { ask, byId, element, toast } from "./dom.js";

const named = (file) => [file.webkitRelativePath || file.name, file];
const isHidden = ([path]) => path.split("/").some((part) => part.startsWith("."));

/** `onAdded` is called after each drop, with the `images` that came and with whether anything was `imported`. */
export function acceptFiles(project, outbox, onAdded) {
  /** `files` are [path, file]. The server gets them all before it says what each one is. */
  async function add(files) {
    const [drop, notes] = [newKey(), []];
    let sent = 0;
    try {
      for (const [position, [path, file]] of files.entries()) {
        toast(`Sending ${position + 1} of ${files.length}…`, 600);
        const problem = await send(drop, path, file, project.limits.upload);
        if (problem) notes.push(problem);
        else sent++;
      }
      toast("Adding…", sent ? 3600 : 0);
      await outbox.drain();
      const added = sent ? await json(`drops/${drop}`, new Blob()) : { images: [], notes: [] };
      toast(`Photos added: ${added.images.length}`, added.images.length ? 3 : 0);
      notes.push(...added.notes);
      await onAdded(added);
    } catch (error) {
      toast("", 0);
      notes.push(explain(error));
    }
    if (notes.length) report("Added files", notes);
  }

  for (const picker of [byId("files"), byId("folder")]) {
    picker.addEventListener("change", async () => {
      await add([...picker.files].map(named).filter((entry) => !isHidden(entry)));
      picker.value = "";
    });
  }
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") droppedFiles(event.dataTransfer).then(add);
    });
  }
}

/** Resolves to why the file is left out, if it is. */
async function send(drop, path, file, limit) {
  if (file.size > limit) return `${path}: is over the limit of ${limit >> 20} MB; copy it into the folder.`;
  try {
    await request(`drops/${drop}/files?name=${encodeURIComponent(path)}`, file);
    return null;
  } catch (error) {
    if (error instanceof Refusal && error.status === 422) return error.message;
    throw error;
  }
}

export async function exportDialog(project, outbox) {
  const dialog = byId("export-dialog");
  const { format, val, all } = dialog.firstElementChild.elements;
  for (const [name, summary] of format.length ? [] : Object.entries(project.formats)) {
    format.add(new Option(`${name}: ${summary}`, name, name === "psob", name === "psob"));
  }
  if ((await ask(dialog)) !== "export") return;
  toast("Exporting…", 600);
  try {
    await outbox.drain();
    const query = new URLSearchParams({ format: format.value, all: all.checked });
    if (val.value) query.set("val", val.value);
    const response = await request(`exports?${query}`, new Blob());
    const link = element("a", { href: URL.createObjectURL(await response.blob()), download: `${format.value}.zip` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    toast(decodeURIComponent(response.headers.get("X-Summary")), 15);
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
