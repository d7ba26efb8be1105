// Turns mouse, pen, fingers and trackpad into lines on the photo, and into movements of the view.

const SPACING = 1.5; // CSS pixels between a line's points
const OVERSHOOT = 24; // CSS pixels: a line this near the photo is pulled onto its border
const PALM = 64; // CSS pixels: a touch that is wider or taller is no finger

export class Gestures {
  line = null; // what is being drawn: { points: [x1, y1, ...], start: its first event, pointer: its id }
  hover = null; // the photo's [x, y] under the mouse or the pen
  #panning = new Map(); // the last event of each pointer that moves the view
  #space = false;
  #penSeen = false;
  #scrolled = -Infinity; // when a trackpad last scrolled

  /**
   * `onLine` gets the points, the seconds and the first event. `draws` says whether an event may begin a line, and
   * `leeway` how far that line may leave the photo, as a share of its longer side.
   */
  constructor(stage, { onLine, onClick = () => {}, draws = () => true, leeway = () => 0 }) {
    Object.assign(this, { stage, onLine, onClick, draws, leeway });
    const on = (type, handler) => stage.canvas.addEventListener(type, handler, { passive: false });
    on("pointerdown", (event) => this.#down(event));
    on("pointermove", (event) => this.#moved(event));
    on("pointerup", (event) => this.#up(event, true));
    on("pointercancel", (event) => this.#up(event, false));
    on("pointerleave", () => this.#hovering(null));
    on("wheel", (event) => this.#wheel(event));
    on("contextmenu", (event) => event.preventDefault());
    // Safari's trackpad pinch.
    let pinch = 1;
    on("gesturestart", (event) => ((pinch = 1), event.preventDefault()));
    on("gesturechange", (event) => {
      if (!this.#panning.size) stage.zoom(event.scale / pinch, event);
      pinch = event.scale;
    });
    for (const type of ["keydown", "keyup", "blur"]) {
      addEventListener(type, (event) => {
        if (type !== "blur" && (event.code !== "Space" || event.target.closest("input, select, button, dialog")))
          return;
        this.#space = type === "keydown";
        stage.canvas.classList.toggle("grab", this.#space);
      });
    }
  }

  cancel() {
    this.line = null;
    this.stage.redraw();
  }

  #down(event) {
    if (!this.stage.photo) return;
    const finger = event.pointerType === "touch";
    if (isPalm(event) || (finger && this.line?.start.pointerType === "pen")) return;
    document.activeElement?.blur();
    this.stage.canvas.setPointerCapture(event.pointerId);
    if (event.pointerType === "pen") {
      this.#noticePen();
      this.#panning.clear();
    }
    if (finger && this.line) {
      // A second finger: the first was the start of a pinch.
      this.#panning.set(this.line.pointer, { start: null, last: this.line.last });
      this.cancel();
    }
    const side = event.button === 1 || event.button === 2;
    if (side || this.#space || this.#panning.size || (finger && this.#penSeen) || !this.draws(event)) {
      this.#panning.set(event.pointerId, {
        start: side || this.#space || this.#panning.size ? null : event,
        last: event,
      });
    } else {
      this.line = { points: [], start: event, last: event, pointer: event.pointerId, near: false };
      this.#extend(event, 0);
    }
  }

  /** A pen shows itself before it lands, if it can hover. What has touched until then was the hand that holds it. */
  #noticePen() {
    this.#penSeen = true;
    if (this.line?.start.pointerType === "touch") this.cancel();
  }

  #moved(event) {
    if (event.pointerType === "pen") this.#noticePen();
    if (isPalm(event)) return this.#up(event, false);
    const pan = this.#panning.get(event.pointerId);
    if (pan) {
      const other = [...this.#panning.values()].find((one) => one !== pan)?.last;
      const share = other ? 0.5 : 1;
      const middle = other && {
        clientX: (pan.last.clientX + other.clientX) / 2,
        clientY: (pan.last.clientY + other.clientY) / 2,
      };
      const factor = other ? (gap(event, other) || 1) / (gap(pan.last, other) || 1) : 1;
      this.stage.zoom(
        factor,
        middle,
        share * (event.clientX - pan.last.clientX),
        share * (event.clientY - pan.last.clientY),
      );
      pan.last = event;
      if (pan.start && (other || gap(event, pan.start) > 5)) pan.start = null;
    } else if (this.line?.pointer === event.pointerId) {
      const steps = event.getCoalescedEvents?.() ?? [];
      for (const step of steps.length ? steps : [event]) this.#extend(step, SPACING);
    }
    this.#hovering(event.pointerType === "touch" ? null : this.stage.locate(event));
  }

  #up(event, complete) {
    const click = this.#panning.get(event.pointerId)?.start;
    this.#panning.delete(event.pointerId);
    if (click && complete && !this.draws(click)) this.onClick(this.stage.locate(click), click);
    if (this.line?.pointer !== event.pointerId) return;
    if (complete) this.#extend(event, 0.01);
    const { points, start, near } = this.line;
    this.cancel();
    if (complete && near) this.onLine(points, Math.round(event.timeStamp - start.timeStamp) / 1000, start);
  }

  #extend(event, spacing) {
    if (gap(event, this.line.last) < spacing) return;
    const { width, height } = this.stage.photo;
    const [x, y] = this.stage.locate(event);
    const inside = [clamp(x, 0, width), clamp(y, 0, height)];
    this.line.near ||= Math.hypot(x - inside[0], y - inside[1]) * this.stage.view.scale < OVERSHOOT;
    const room = this.leeway(this.line.start) * Math.max(width, height);
    const kept = [clamp(x, -room, width + room), clamp(y, -room, height + room)];
    this.line.points.push(...kept.map((value) => Math.round(value * 100) / 100));
    this.line.last = event;
    this.stage.redraw();
  }

  #hovering(point) {
    this.hover = point;
    this.stage.canvas.dispatchEvent(new Event("hover"));
  }

  /** A pinch and a mouse wheel zoom, and two fingers on a trackpad pan. Those come in small or slanted steps. */
  #wheel(event) {
    event.preventDefault();
    const pinch = event.ctrlKey || event.metaKey;
    const fine =
      event.deltaMode === 0 && (event.deltaX !== 0 || (Math.abs(event.deltaY) < 40 && Number.isInteger(event.deltaY)));
    if (!pinch && (fine || event.timeStamp - this.#scrolled < 200)) {
      this.#scrolled = event.timeStamp;
      return this.stage.zoom(1, null, -event.deltaX, -event.deltaY);
    }
    const step =
      pinch && event.deltaMode === 0
        ? clamp(event.deltaY / 100, -0.3, 0.3)
        : 0.22 * Math.sign(event.deltaY);
    this.stage.zoom(Math.exp(-step), event);
  }
}

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));
const isPalm = ({ pointerType, width, height }) => pointerType === "touch" && Math.max(width, height) > PALM;

function gap(first, second) {
  return Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY);
}
