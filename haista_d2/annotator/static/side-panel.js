// The lists of classes, of objects, and of the active object's strokes.

import { ask, byId, element, toast } from "./dom.js";
import { objectShape } from "./shape.js";

export class SidePanel {
  #rows = new WeakMap(); // for each list, its rows by what they show

  constructor(editor) {
    this.editor = editor;
    editor.addEventListener("change", () => this.#render());
    const field = byId("class-name");
    field.addEventListener("input", () => this.#render());
    field.addEventListener("blur", () => setTimeout(() => ((field.value = ""), this.#render()), 200));
    field.addEventListener("keydown", (event) => {
      const typed = field.value.trim();
      if (event.isComposing || !["Enter", "Tab", "Escape"].includes(event.key)) return;
      const name = event.key === "Tab" ? this.#matching()[0]?.[1] : typed;
      if (event.key !== "Escape" && typed && name) editor.pickClass(name);
      if (event.key === "Tab" && !typed) return;
      event.preventDefault();
      field.value = "";
      field.blur();
    });
  }

  #matching() {
    const typed = byId("class-name").value.trim().toLowerCase();
    const position = ([, name]) => name.toLowerCase().indexOf(typed);
    return this.editor.classes
      .list()
      .filter((entry) => position(entry) >= 0)
      .sort((a, b) => position(a) - position(b));
  }

  #render() {
    const { editor } = this;
    const { active, classes, objects } = editor;
    const colourOf = classes.palette();
    const keys = classes
      .list()
      .slice(0, 9)
      .map(([id]) => id);
    const current = active ? classes.resolve(active.class_id) : editor.currentClass;
    const classRows = this.#matching().map(([id, name]) => [
      id,
      name,
      colourOf(name),
      keys.indexOf(id) + 1,
      id === current,
    ]);
    this.#fill(byId("classes"), classRows, (id, name, colour, key, chosen) => {
      const edit = element(
        "button",
        { className: "quiet", title: "Rename or merge", onclick: () => this.#edit(id, name) },
        "✎",
      );
      return row(name, colour, chosen, () => editor.pickClass(name), key ? element("kbd", {}, key) : "", edit);
    });

    const objectRows = objects.map(([id, item]) => {
      const name = classes.nameOf(item);
      return [id, name, colourOf(name), noteOn(item), id === editor.activeId];
    });
    this.#fill(byId("objects"), objectRows.reverse(), (id, name, colour, note, chosen) => {
      const remove = () => (editor.select(id), editor.remove());
      const cross = element("button", { className: "quiet", title: "Delete", onclick: remove }, "×");
      return row(name, colour, chosen, () => editor.select(chosen ? null : id), element("small", {}, note), cross);
    });
    byId("object-count").textContent = objects.length || "";
    byId("accept-all").hidden = !objects.some(([, item]) => item.state === "suggested");

    byId("objects").ariaBusy = String(objects.some(([, item]) => item.pending));

    byId("active").hidden = !active;
    this.#fill(
      byId("strokes"),
      (active?.strokes ?? []).map((_, index) => [index]),
      (index) =>
        element("button", { title: "Remove this stroke", onclick: () => editor.removeStroke(index) }, `${index + 1} ×`),
    );
  }

  /** Makes only the rows that have changed. */
  #fill(list, entries, make) {
    const old = this.#rows.get(list) ?? new Map();
    const rows = new Map(
      entries.map((entry) => [JSON.stringify(entry), old.get(JSON.stringify(entry)) ?? make(...entry)]),
    );
    for (const [key, node] of old) if (!rows.has(key)) node.remove();
    let next = list.firstChild;
    for (const node of rows.values()) {
      if (node === next) next = next.nextSibling;
      else list.insertBefore(node, next);
    }
    this.#rows.set(list, rows);
  }

  async #edit(id, name) {
    const { elements } = byId("class-dialog").firstElementChild;
    const others = this.editor.classes.list().filter(([other]) => other !== id);
    elements.name.value = name;
    elements.into.replaceChildren(
      new Option("No other class", ""),
      ...others.map(([, other]) => new Option(other, other)),
    );
    if ((await ask(byId("class-dialog"))) !== "save") return;
    const wanted = elements.into.value || elements.name.value.trim() || name;
    if (![null, id].includes(this.editor.classes.find(wanted))) toast(`Merged “${name}” into “${wanted}” on every image.`);
    this.editor.renameClass(id, wanted);
  }
}

function noteOn(item) {
  const score = item.score == null || item.edits.length ? "" : `${Math.round(100 * item.score)}%`;
  if (item.state === "suggested") return `suggested ${score}`;
  if (item.iscrowd) return "crowd";
  return item.box && objectShape(item).bare ? "box" : score;
}

function row(name, colour, chosen, onclick, note, action) {
  const swatch = element("i");
  swatch.style.background = colour;
  const main = element("button", { onclick, title: name }, swatch, element("span", {}, name), note);
  return element("li", { ariaCurrent: String(chosen) }, main, action);
}
