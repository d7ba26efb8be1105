// The classes. A merged class stays as a pointer to the other, so one row undoes a merge on every image.

import { newKey } from "./api.js";

export const DEFAULT_CLASS = "object";

/** The same for names that look the same, as `class_key` is on the server. */
function classKey(name) {
  const visible = name.replace(/[\u200b\u2060\ufeff]/g, "").normalize("NFC");
  return visible.replace(/[\s\x1c-\x1f\x85]+/g, " ").trim();
}

export class Classes {
  constructor(rows) {
    this.rows = rows;
  }

  /** The id that a class has after merges, or null if there is no such class. */
  resolve(id) {
    if (!this.rows.get("classes", id)) return null;
    for (const path = [id]; ;) {
      const into = this.rows.get("classes", path.at(-1)).merged_into;
      if (path.includes(into)) return path.slice(path.indexOf(into)).sort()[0];
      if (!this.rows.get("classes", into)) return path.at(-1);
      path.push(into);
    }
  }

  /** [id, name] of the classes that can be picked. */
  list() {
    return this.rows
      .all("classes")
      .filter(([id]) => this.resolve(id) === id)
      .map(([id, { name }]) => [id, name]);
  }

  find(name) {
    return this.list().find(([, other]) => classKey(other) === classKey(name))?.[0] ?? null;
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
}
