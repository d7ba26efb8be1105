// The classes. A merged class stays as a pointer to the other, so one row undoes a merge on every image.
// Classes of one name, as two windows can make them, are one class.

import { newKey } from "./api.js";

export const DEFAULT_CLASS = "object";

/** The same for names that look the same, as `class_key` is on the server. */
function classKey(name) {
  const visible = name.replace(/[\u200b\u2060\ufeff]/g, "").normalize("NFC");
  return visible.replace(/[\s\x1c-\x1f\x85]+/g, " ").trim();
}

export class Classes {
  #index = { revision: null };

  constructor(rows) {
    this.rows = rows;
  }

  /** The id that a class has after merges, or null if there is no such class. */
  resolve(id) {
    return this.#current.resolved.get(id) ?? null;
  }

  /** [id, name] of the classes that can be picked. */
  list() {
    return [...this.#current.byName.values()].map((id) => [id, this.rows.get("classes", id).name]);
  }

  find(name) {
    return this.#current.byName.get(classKey(name)) ?? null;
  }

  /** [id, value] of the rows that a class consists of: its own, and its namesakes'. */
  rowsOf(id) {
    return this.rows.all("classes").filter(([other]) => this.resolve(other) === id && this.#merged(other) === other);
  }

  /** The id of the class of that name. If it is new, the edit that makes it is added to `edits`. */
  obtain(name, edits) {
    const planned = edits.find(([table, , value]) => table === "classes" && classKey(value.name) === classKey(name));
    const id = this.find(name) ?? planned?.[1];
    if (id) return id;
    edits.push(["classes", newKey(), { name, merged_into: null }]);
    return edits.at(-1)[1];
  }

  nameOf(item) {
    return this.rows.get("classes", this.resolve(item.class_id))?.name ?? item.proposed ?? DEFAULT_CLASS;
  }

  /** A function from a class's name to its colour. */
  palette() {
    const positions = new Map(
      this.rows
        .all("classes")
        .map(([, { name }], position) => [name, position])
        .reverse(),
    );
    const spare = positions.size;
    return (name) => `hsl(${(190 + 137.5 * (positions.get(name) ?? spare)) % 360} 90% 62%)`;
  }

  get #current() {
    const revision = this.rows.revisions.classes;
    if (revision === this.#index.revision) return this.#index;
    const ids = this.rows.all("classes").map(([id]) => id);
    const keyOf = (id) => classKey(this.rows.get("classes", id).name);
    const byName = new Map();
    for (const id of ids) if (this.#merged(id) === id && !byName.has(keyOf(id))) byName.set(keyOf(id), id);
    const resolved = new Map(ids.map((id) => [id, byName.get(keyOf(this.#merged(id)))]));
    return (this.#index = { revision, byName, resolved });
  }

  /** Where a class's pointers end. Two windows can merge two classes into each other. */
  #merged(id) {
    for (const path = [id]; ;) {
      const into = this.rows.get("classes", path.at(-1)).merged_into;
      if (path.includes(into)) return path.slice(path.indexOf(into)).sort()[0];
      if (!this.rows.get("classes", into)) return path.at(-1);
      path.push(into);
    }
  }
}
