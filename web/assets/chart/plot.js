// Holds a drawing and lets a mouse, a finger or the keyboard explore it.

import { fill, h, svg } from "../lib/dom.js";
import { plural } from "../lib/numbers.js";
import { tooltipContent } from "./tooltip.js";

const DRAG_PIXELS = 6;
const TOOLTIP_GAP = 12;

export class Plot {
  #shapes = svg("g");
  #highlight = svg("rect", { class: "highlight" });
  #tooltip = h("div", { class: "tooltip", role: "status", hidden: true });
  /** @type {ChartModel | undefined} */
  #model;
  /** @type {Drawing | undefined} */
  #drawing;
  /** The slot under the pointer or the keyboard's cursor. @type {number | null} */
  #cursor = null;
  /** The other end of a selection. @type {number | null} */
  #anchor = null;
  /** @type {{x: number, index: number, opens: boolean} | null} */
  #press = null;
  #draw;
  #actions;

  /**
   * @param {(model: ChartModel, width: number, height: number) => Drawing} draw
   * @param {{open(model: ChartModel, index: number): void, zoom(model: ChartModel, first: number, last: number): void}} actions
   * @param {AbortSignal} signal
   */
  constructor(draw, actions, signal) {
    this.#draw = draw;
    this.#actions = actions;
    this.element = h(
      "div",
      {
        class: "plot",
        role: "application",
        tabindex: 0,
        "data-key": "plot",
        onpointerdown: (event) => this.#pressed(event),
        onpointermove: (event) => this.#moved(event),
        onpointerup: () => this.#released(),
        onpointerleave: (event) => event.pointerType === "mouse" && this.#clear(),
        onpointercancel: () => this.#clear(),
        onblur: () => this.#clear(),
        onkeydown: (event) => this.#keyed(event),
      },
      svg("svg", { "aria-hidden": "true" }, this.#shapes, this.#highlight),
      this.#tooltip,
    );
    // This also makes the first drawing, once the element has a size and before it is painted.
    const sizes = new ResizeObserver(() => this.#redraw());
    sizes.observe(this.element);
    signal.addEventListener("abort", () => sizes.disconnect());
  }

  /** @param {ChartModel} model */
  show(model) {
    if (model.slots.length !== this.#model?.slots.length) this.#clear();
    this.#model = model;
    this.#redraw();
  }

  #redraw() {
    const { clientWidth, clientHeight } = this.element;
    if (!this.#model || !clientWidth) return;
    const { whole, slots, granularity } = this.#model;
    this.#drawing = this.#draw(this.#model, clientWidth, clientHeight);
    fill(this.#shapes, this.#drawing.shapes);
    this.element.ariaLabel = `${whole.label}, ${plural(slots.length, granularity)}. Arrow keys move, Enter opens.`;
    this.#point();
  }

  #clear() {
    this.#cursor = this.#anchor = this.#press = null;
    this.#point();
  }

  #point() {
    const [model, drawing, cursor] = [this.#model, this.#drawing, this.#cursor];
    this.#tooltip.hidden = cursor === null;
    this.#highlight.setAttribute("width", "0");
    if (!model || !drawing || cursor === null) return;
    const [here, there] = [drawing.boxOf(cursor), drawing.boxOf(this.#anchor ?? cursor)];
    const box = { ...here, x: Math.min(here.x, there.x), width: Math.abs(here.x - there.x) + here.width };
    for (const [name, value] of Object.entries(box)) this.#highlight.setAttribute(name, String(value));

    fill(this.#tooltip, tooltipContent(model, cursor));
    const { offsetWidth, offsetHeight } = this.#tooltip;
    const right = here.x + here.width + TOOLTIP_GAP;
    const left = right + offsetWidth <= this.element.clientWidth ? right : here.x - TOOLTIP_GAP - offsetWidth;
    const top = Math.min(here.y, this.element.clientHeight - offsetHeight);
    this.#tooltip.style.translate = `${Math.round(Math.max(0, left))}px ${Math.round(Math.max(0, top))}px`;
  }

  /** @param {PointerEvent} event */
  #indexAt({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    return this.#drawing?.indexAt(clientX - left, clientY - top) ?? null;
  }

  /** @param {PointerEvent} event */
  #pressed(event) {
    const index = this.#indexAt(event);
    if (event.button !== 0 || index === null) return;
    // A finger cannot hover, so its first tap shows the figures and a second one opens them.
    this.#press = { x: event.clientX, index, opens: event.pointerType === "mouse" || index === this.#cursor };
    this.#cursor = index;
    this.#anchor = null;
    this.element.setPointerCapture(event.pointerId);
    this.#point();
  }

  /** @param {PointerEvent} event */
  #moved(event) {
    if (this.#press) {
      if (this.#anchor === null && Math.abs(event.clientX - this.#press.x) < DRAG_PIXELS) return;
      this.#press.opens = false;
      if (this.#drawing?.zoomable) this.#anchor = this.#press.index;
    }
    this.#cursor = this.#indexAt(event);
    this.#point();
  }

  #released() {
    if (this.#press?.opens || this.#anchor !== null) this.#choose();
    this.#press = null;
  }

  #choose() {
    const [model, cursor, anchor] = [this.#model, this.#cursor, this.#anchor];
    if (!model || cursor === null) return;
    if (anchor === null || anchor === cursor) this.#actions.open(model, cursor);
    else this.#actions.zoom(model, Math.min(anchor, cursor), Math.max(anchor, cursor));
    this.#clear();
  }

  /** @param {KeyboardEvent} event */
  #keyed(event) {
    if (!this.#model || !this.#drawing || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter") return this.#choose();
    if (event.key === "Escape") return this.#clear();
    const { stride, zoomable } = this.#drawing;
    /** @type {Record<string, number | undefined>} */
    const steps = {
      ArrowLeft: -stride,
      ArrowRight: stride,
      Home: -Infinity,
      End: Infinity,
      ...(stride > 1 && { ArrowUp: -1, ArrowDown: 1 }),
    };
    const step = steps[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const last = this.#model.slots.length - 1;
    this.#anchor = event.shiftKey && zoomable ? (this.#anchor ?? this.#cursor) : null;
    this.#cursor = Math.max(0, Math.min(last, (this.#cursor ?? (step < 0 ? last + stride : -stride)) + step));
    this.#point();
  }
}
