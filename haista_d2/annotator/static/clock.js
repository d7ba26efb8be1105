// Interaction time: the time between a person's inputs, without the pauses in which they were away.

const IDLE = 5000; // milliseconds without any input

export class Clock {
  #last = -Infinity;
  #total = 0;

  constructor() {
    for (const type of ["pointermove", "pointerdown", "pointerup", "keydown", "wheel"]) {
      addEventListener(type, () => this.#tick(), { capture: true, passive: true });
    }
    addEventListener("blur", () => (this.#last = -Infinity));
  }

  #tick() {
    const now = performance.now();
    if (now - this.#last < IDLE) this.#total += now - this.#last;
    this.#last = now;
  }

  /** The seconds since the last call. */
  take() {
    this.#tick();
    const seconds = this.#total / 1000;
    this.#total = 0;
    return seconds;
  }
}
