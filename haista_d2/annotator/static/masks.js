// Fetches the masks that objects are waiting for, however long the server is away.

import { Refusal, json } from "./api.js";
import { toast } from "./dom.js";
import { SLOW, pause } from "./outbox.js";
import { maskArea } from "./overlap.js";
import { newStrokes } from "./strokes.js";

export class Masks {
  #fetching = new Set();
  #applied = new WeakSet(); // the sweeps that their object's mask shows

  /** `takesProposal` is given an object's id, and says whether a model may name its class. */
  constructor(rows, takesProposal) {
    Object.assign(this, { rows, takesProposal });
    rows.outbox.addEventListener("reconnect", () => this.refreshAll());
  }

  /** Call with an object's value before it is drawn on. */
  note(item) {
    if (!item.pending) for (const edit of item.edits) this.#applied.add(edit);
  }

  /** The sweeps that an object's mask does not show yet. */
  waitingEdits(item) {
    return item.pending ? item.edits.filter((edit) => !this.#applied.has(edit)) : [];
  }

  /** One at a time, so that saves do not queue behind them. */
  async refreshAll() {
    for (const [id, item] of this.rows.all("objects")) if (item.pending) await this.refresh(id);
  }

  async refresh(id) {
    if (this.#fetching.has(id)) return;
    this.#fetching.add(id);
    try {
      for (let item; (item = this.rows.get("objects", id))?.pending;) {
        const outcome = await this.#ask(item);
        const now = this.rows.get("objects", id);
        const current = now?.pending && now.strokes === item.strokes && now.edits === item.edits;
        if (outcome && current) this.#complete(id, now, outcome);
      }
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      toast(`No mask: ${error.message}`, 8);
    } finally {
      this.#fetching.delete(id);
    }
  }

  /** Resolves to null if there was no answer, once it is worth asking again. The outbox tells the person meanwhile. */
  async #ask(item) {
    const { outbox } = this.rows;
    const { base, segmentation, edits } = item;
    const strokes = newStrokes(item);
    const drawing = item.pending === "edits" ? { base: segmentation, edits } : { base, strokes, edits };
    const timer = setInterval(() => outbox.check(), SLOW);
    try {
      return await json(`images/${item.image_id}/mask`, drawing);
    } catch (error) {
      if (error instanceof Refusal) throw error;
      outbox.check();
      await Promise.all([outbox.drain(), pause()]);
      return null;
    } finally {
      clearInterval(timer);
    }
  }

  #complete(id, item, { segmentation, score, proposed }) {
    if (item.edits.at(-1)?.erase && !maskArea(segmentation)) {
      toast("Nothing was left of the object, so it is deleted. Undo brings it back.");
      return this.rows.amend(id, null);
    }
    const proposal = proposed && this.takesProposal(id) ? { class_id: null, proposed } : {};
    this.rows.amend(id, { ...item, segmentation, score, pending: null, ...proposal });
  }
}
