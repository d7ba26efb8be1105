// The page's copy of the database's rows, and the history of what this tab did to them.
// Values are never changed in place, so they can be compared by identity.

import { newKey } from "./api.js";

export class Rows extends EventTarget {
  #tables = { classes: new Map(), marks: new Map(), objects: new Map() };
  #writes = 0;
  revisions = { classes: 0, marks: 0, objects: 0 }; // Each grows when its table changes.
  done = [];
  undone = [];

  constructor(outbox) {
    super();
    this.outbox = outbox;
  }

  get(table, id) {
    return this.#tables[table].get(id)?.value ?? null;
  }

  /** [id, value] of the rows that are not deleted. */
  all(table) {
    return [...this.#tables[table]].filter(([, row]) => row.value).map(([id, row]) => [id, row.value]);
  }

  /** Call before asking the server for rows. The function that it returns takes them, unless this tab's are newer. */
  expect() {
    const unsent = new Set(this.outbox.waiting.map((change) => change.id));
    const writes = this.#writes;
    return (table, rows) => {
      for (const { id, version, value } of rows) {
        const own = this.#tables[table].get(id);
        if (own && (own.version === version || unsent.has(own.version) || own.write > writes)) continue;
        this.#set(table, id, { version, value });
        // Undoing this tab's steps on a row that was changed elsewhere would overwrite that change.
        if (own) this.forget(({ steps }) => steps.some((step) => step.table === table && step.id === id));
      }
    };
  }

  /** One step that can be undone. `edits` are [table, id, value], and `image` is where it happened. */
  commit(image, edits) {
    if (!edits.length) return;
    const steps = edits.map(([table, id, after]) => ({ table, id, before: this.get(table, id), after }));
    this.done.push({ image, steps });
    this.undone = [];
    this.#write(edits);
  }

  /** Completes an object's value, as part of the step that made it. */
  amend(id, value) {
    const old = this.get("objects", id);
    for (const step of [...this.done, ...this.undone].flatMap((entry) => entry.steps)) {
      for (const side of ["before", "after"]) if (step[side] === old) step[side] = value;
    }
    this.#write([["objects", id, value]]);
  }

  /** The image of the step that undo, or with `forward` redo, would take. */
  destination(forward) {
    return (forward ? this.undone : this.done).at(-1)?.image ?? null;
  }

  /** Takes the steps that pass the test out of the history. */
  forget(test) {
    [this.done, this.undone] = [this.done, this.undone].map((entries) => entries.filter((entry) => !test(entry)));
  }

  /** Undoes a step, or with `forward` redoes one. Returns it, if there was one. */
  travel(forward) {
    const entry = (forward ? this.undone : this.done).pop();
    if (!entry) return null;
    (forward ? this.done : this.undone).push(entry);
    const edits = entry.steps.map((step) => {
      const side = forward ? "after" : "before";
      // Time that was spent on an object stays spent.
      const spent = this.get(step.table, step.id)?.interaction_time;
      if (step[side] && spent > step[side].interaction_time) step[side] = { ...step[side], interaction_time: spent };
      return [step.table, step.id, step[side]];
    });
    this.#write(edits);
    return entry;
  }

  #write(edits) {
    const change = { id: newKey(), classes: [], marks: [], objects: [] };
    for (const [table, id, value] of edits) {
      change[table].push({ id, base: this.#tables[table].get(id)?.version ?? null, value });
      this.#set(table, id, { version: change.id, value, write: ++this.#writes });
    }
    this.outbox.push("changes", change);
    this.dispatchEvent(new Event("change"));
  }

  #set(table, id, row) {
    this.#tables[table].set(id, row);
    this.revisions[table]++;
  }
}
