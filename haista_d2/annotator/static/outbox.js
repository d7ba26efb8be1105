// Work on its way to the server. It waits in localStorage, so it outlives the tab, and any later tab sends it.

import { Refusal, newKey, request } from "./api.js";

const RETRY = 1000; // milliseconds
export const SLOW = 4000; // milliseconds after which a server that has not answered may hang
const TABLES = ["classes", "marks", "objects"];

export const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY));

export class Outbox extends EventTarget {
  state = "saved"; // or saving, offline, refused
  reason = "";
  kept = true; // whether the browser had room for all that waits
  #queue = [];
  #count = 0;
  #sending = null;

  /** `decide` is given a Refusal, and resolves to "force", "retry" or "discard". What is not `sendable` waits on. */
  constructor(project, decide, sendable) {
    super();
    this.prefix = `haista:${project}:outbox:`;
    this.decide = decide;
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    const stored = keys.sort().map((key) => ({ key, ...JSON.parse(localStorage.getItem(key)) }));
    this.#queue = stored.filter(sendable);
    addEventListener("beforeunload", (event) => {
      if (this.state === "offline" || (this.#queue.length && !this.kept)) event.preventDefault();
    });
  }

  get waiting() {
    return this.#queue.map((entry) => entry.body);
  }

  push(path, body) {
    const key = `${this.prefix}${Date.now()}-${String(this.#count++).padStart(9, "0")}-${newKey()}`;
    this.#queue.push({ key, path, body });
    this.#keep(this.#queue.at(-1));
    this.#report(this.state === "saved" ? "saving" : this.state, this.reason);
    this.drain();
  }

  /** Finds out whether the server is there, with a change that changes nothing. */
  check() {
    if (!this.#queue.length) this.push("changes", { id: "check" });
  }

  /** Resolves when everything is saved. */
  drain() {
    if (this.#queue.length) this.#sending ??= this.#send();
    return this.#sending ?? Promise.resolve();
  }

  async #send() {
    while (this.#queue.length) {
      const entry = this.#queue[0];
      try {
        const timer = setTimeout(() => this.#report("offline", "it does not answer"), SLOW);
        await request(entry.path, entry.body).finally(() => clearTimeout(timer));
        this.#drop([entry]);
        if (this.state === "offline") this.dispatchEvent(new Event("reconnect"));
        if (this.#queue.length) this.#report("saving");
      } catch (error) {
        if (error instanceof Refusal && [404, 409, 410, 413, 422].includes(error.status)) {
          await this.#settle(entry, error);
        } else {
          this.#report("offline", error instanceof Refusal ? error.message : "");
          await pause();
        }
      }
    }
    this.#sending = null;
    this.kept = true;
    this.#report("saved");
  }

  async #settle(entry, refusal) {
    this.#report("refused", refusal.message);
    const choice = await this.decide(refusal);
    if (choice === "force") entry.body.force = true;
    if (choice !== "discard") return;
    const rows = refusal.rows ?? refusedRows(entry.body);
    if (rows.length) this.#omit(new Set(rows));
    else this.#drop([entry]);
    this.dispatchEvent(new Event("discard"));
  }

  /** Takes the writes to these rows out of all that waits. The rest of each change is still sent. */
  #omit(rows) {
    for (const entry of this.#queue) {
      for (const table of TABLES.filter((name) => entry.body[name])) {
        entry.body[table] = entry.body[table].filter(({ id }) => !rows.has(`${table}/${id}`));
      }
      this.#keep(entry);
    }
  }

  #keep({ key, path, body }) {
    try {
      localStorage.setItem(key, JSON.stringify({ path, body }));
    } catch {
      this.kept = false;
    }
  }

  #drop(entries) {
    for (const { key } of entries) localStorage.removeItem(key);
    this.#queue = this.#queue.filter((entry) => !entries.includes(entry));
  }

  #report(state, reason = "") {
    Object.assign(this, { state, reason });
    this.dispatchEvent(new Event("change"));
  }
}

/** The rows that go with a refused change. Its classes stay, since other objects may have them by now. */
function refusedRows(body) {
  return ["marks", "objects"].flatMap((table) => (body[table] ?? []).map(({ id }) => `${table}/${id}`));
}
