// The lists of classes, of objects, and of the active object's strokes.

import { ask, byId, element, toast } from "./dom.js";
import { isBare, isEdge } from "./strokes.js";

export class SidePanel {
  #rows = new WeakMap(); // for each list, its rows by what they show
  #pressed = false;
  #followed = null; // the object that the list was last scrolled to

  constructor(editor, view) {
    Object.assign(this, { editor, view });
    editor.addEventListener("change", () => this.#render());
    // A row that moved or was made anew under a pressed button would lose the click.
    byId("classes").parentElement.addEventListener("mousedown", (event) => {
      this.#pressed = event.button === 0 && Boolean(event.target.closest("button"));
    });
    for (const type of ["mouseup", "blur"]) {
      addEventListener(type, () => this.#pressed && setTimeout(() => this.#release()));
    }
    byId("objects").addEventListener("pointerover", (event) => view.pointAt(event.target.closest("li")?.dataset.id));
    byId("objects").addEventListener("pointerleave", () => view.pointAt(null));
    const field = byId("class-name");
    field.addEventListener("input", () => this.#render());
    field.addEventListener("blur", () => {
      field.value = "";
      this.#render();
    });
    field.addEventListener("keydown", (event) => {
      const typed = field.value.trim();
      if (event.isComposing || !["Enter", "Tab", "Escape"].includes(event.key)) return;
      const completed = event.key === "Tab" ? this.#matching()[0]?.[1] : null;
      if (event.key !== "Escape" && typed) editor.pickClass(completed ?? typed);
      if (event.key === "Tab" && !typed) return;
      event.preventDefault();
      field.blur();
    });
  }

  #release() {
    this.#pressed = false;
    this.#render();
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
    if (this.#pressed) return;
    const colourOf = this.editor.classes.palette();
    this.#renderClasses(colourOf);
    this.#renderStrokes();
    this.#renderObjects(colourOf);
  }

  #renderClasses(colourOf) {
    const { editor } = this;
    const { active, classes } = editor;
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
      const edit = action("Rename or merge", "✎", () => this.#edit(id, name));
      return row(name, colour, chosen, () => editor.pickClass(name), key ? element("kbd", {}, key) : "", edit);
    });
  }

  #renderObjects(colourOf) {
    const { editor } = this;
    const { activeId, classes, objects } = editor;
    const entries = objects.map(([id, item]) => {
      const name = classes.nameOf(item);
      return [id, editor.numberOf(id), name, colourOf(name), noteOn(item), id === activeId, editor.hidden.has(id)];
    });
    this.#fill(byId("objects"), entries.reverse(), (...entry) => this.#objectRow(...entry));
    const activeRow = byId("objects").querySelector("[aria-current=true]");
    if (activeId !== this.#followed) activeRow?.scrollIntoView({ block: "nearest" });
    this.#followed = activeId;
    byId("object-count").textContent = objects.length || "";
    byId("accept-all").hidden = !editor.openSuggestions.length;
    byId("fill-boxes").hidden = !editor.bareBoxes.length;
    byId("objects").ariaBusy = String(objects.some(([, item]) => item.pending));
  }

  #objectRow(id, number, name, colour, note, chosen, hidden) {
    const { editor, view } = this;
    const pick = () => {
      editor.select(chosen ? null : id);
      view.revealActive();
    };
    const remove = () => {
      editor.select(id);
      editor.remove();
    };
    const eye = action(hidden ? "Show" : "Hide", "", () => editor.toggleHidden(id));
    eye.classList.add("eye");
    const node = row(name, colour, chosen, pick, element("small", {}, note), eye, action("Delete", "×", remove));
    node.querySelector("span").append(" ", element("em", {}, number));
    node.classList.toggle("concealed", hidden);
    node.dataset.id = id;
    return node;
  }

  #renderStrokes() {
    const { editor } = this;
    const entries = (editor.active?.strokes ?? []).map((stroke, index) => [index, isEdge(stroke) ? "" : stroke.kind]);
    byId("active").hidden = !editor.active;
    this.#fill(byId("strokes"), entries, (index, kind) => {
      const properties = { className: kind, title: "Remove this stroke", onclick: () => editor.removeStroke(index) };
      return element("button", properties, `${kind || index + 1} ×`);
    });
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
    const merges = ![null, id].includes(this.editor.classes.find(wanted));
    if (merges) toast(`Merged “${name}” into “${wanted}” on every image.`);
    this.editor.renameClass(id, wanted);
  }
}

function noteOn(item) {
  if (item.pending) return "…";
  const score = item.score == null || item.edits.length ? "" : `${Math.round(100 * item.score)}%`;
  if (item.state === "suggested") return `suggested ${score}`;
  if (item.iscrowd) return "crowd";
  return isBare(item) ? "box" : score;
}

function action(title, sign, onclick) {
  return element("button", { className: "quiet", title, onclick }, sign);
}

function row(name, colour, chosen, onclick, note, ...actions) {
  const swatch = element("i");
  swatch.style.background = colour;
  const main = element("button", { onclick, title: name }, swatch, element("span", {}, name), note);
  return element("li", { ariaCurrent: String(chosen) }, main, ...actions);
}
