// Pointing, zooming and moving about in a flame graph of any kind.
//
// A graph has `layOut(width)`, which gives rows of boxes; `absence`, the words for having none; and for
// a box's frame `nameOf`, `paints`, `describe` (as a tooltip takes it) and `choose`. `unzoom()` undoes
// that, and `seek()` may zoom to a match of the search that is too narrow to see.

import { byId, el, nameOf, onKeys, onLookChange } from "./dom.js";
import { ROW_HEIGHT, draw } from "./flame-drawing.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const SLIVER_PIXELS = 4;
const ROWS_LEAST = 10;

export class Flame {
  #store;
  #element = byId("flame");
  #canvas = this.#element.querySelector("canvas");
  #graph = null;
  #rows = [];
  /** The box that the keys move from, and the one under the pointer, if any. */
  #cursor = null;
  #hovered = null;

  constructor(store) {
    this.#store = store;
    const element = this.#element;
    element.addEventListener("scroll", () => this.#hover(null));
    element.addEventListener("pointermove", (event) => this.#hover(event));
    element.addEventListener("pointerleave", () => this.#hover(null));
    // The first click of two has already moved the frames.
    element.addEventListener("click", (event) => event.detail <= 1 && this.#choose(this.#boxAt(event)));
    onKeys(element, {
      ArrowUp: () => this.#moveTo(this.#overlapping(-1)),
      ArrowDown: () => this.#moveTo(this.#overlapping(1)),
      ArrowLeft: () => this.#moveTo(this.#beside(-1)),
      ArrowRight: () => this.#moveTo(this.#beside(1)),
      Enter: () => this.#choose(this.#cursor),
      Escape: () => this.#graph.unzoom(),
    });
    const next = ({ shiftKey }) => this.#nextMatch(shiftKey ? -1 : 1);
    onKeys(document.body, { n: next, N: next });
    onKeys(byId("search"), { Enter: next });
    byId("next-match").onclick = next;
    onLookChange(element, () => this.show(this.#graph));
    addEventListener("resize", () => this.#draw());
    store.watch(["marks"], () => this.#draw());
  }

  /** With `scrolls`, the frame that is zoomed to goes near the top, so that what it calls is in sight. */
  show(graph, scrolls = false) {
    this.#graph = graph;
    this.#rows = graph.layOut(this.#canvas.clientWidth);
    this.#rows.forEach((row, depth) => row.forEach((box) => Object.assign(box, { depth })));
    byId("flame-extent").style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    // Tails of slivers are left to scrolling.
    const solid = this.#rows.findLastIndex((row) => row.some(({ width }) => width >= SLIVER_PIXELS));
    this.#element.style.setProperty("--wanted", `${Math.max(solid + 2, ROWS_LEAST) * ROW_HEIGHT}px`);
    const depth = Math.max(0, this.#rows.findIndex(([box]) => !box.isAboveZoom));
    if (scrolls) this.#element.scrollTop = (depth - 2) * ROW_HEIGHT;
    this.#cursor = this.#rows[depth]?.[0] ?? null;
    this.#hover(null);
    this.#showStatus();
  }

  #draw() {
    draw(this.#canvas, this.#rows, {
      graph: this.#graph,
      marks: this.#store.state.marks,
      top: this.#element.scrollTop,
      height: this.#element.clientHeight,
      outlined: this.#hovered ?? (this.#cursor?.depth > 0 ? this.#cursor : null),
    });
  }

  #showStatus() {
    if (this.#cursor === null) return byId("frame").replaceChildren(el("span.muted", this.#graph.absence));
    const { title, subtitle, rows } = this.#graph.describe(this.#cursor.frame, true);
    return byId("frame").replaceChildren(nameOf(title), el("span", rows[0][1]), el("span.muted", subtitle));
  }

  #boxAt(event) {
    const { left, top } = this.#canvas.getBoundingClientRect();
    const x = event.clientX - left;
    const row = this.#rows[Math.floor((event.clientY - top + this.#element.scrollTop) / ROW_HEIGHT)];
    return row?.find((box) => x >= box.x && x < box.x + box.width) ?? null;
  }

  #hover(event) {
    const box = event && this.#boxAt(event);
    const isNew = box !== this.#hovered;
    this.#hovered = box;
    if (isNew || event === null) this.#draw();
    if (box === null) return hideTooltip();
    box.facts ??= this.#graph.describe(box.frame);
    return showTooltip(event, box.facts);
  }

  /** The widest box of the row above or below that overlaps the cursor. */
  #overlapping(direction) {
    const { x, width, depth } = this.#cursor ?? {};
    const overlap = (box) => Math.min(box.x + box.width, x + width) - Math.max(box.x, x);
    return this.#rows[depth + direction]?.filter((box) => overlap(box) > 0.01)
      .sort((a, b) => overlap(b) - overlap(a))[0];
  }

  #beside(direction) {
    const row = this.#rows[this.#cursor?.depth];
    return row?.[row.indexOf(this.#cursor) + direction];
  }

  #nextMatch(direction) {
    const { marks } = this.#store.state;
    if (!marks) return;
    const hits = this.#rows.flat().filter(({ frame }) => marks[frame.func]).sort((a, b) => b.width - a.width);
    if (hits.length === 0) this.#graph.seek?.();
    else this.#moveTo(hits.at((hits.indexOf(this.#cursor) + direction) % hits.length));
    this.#element.scrollIntoView({ block: "nearest" });
  }

  #moveTo(box) {
    if (!box) return;
    const element = this.#element;
    const y = box.depth * ROW_HEIGHT;
    this.#cursor = box;
    element.scrollTop = Math.min(y, Math.max(element.scrollTop, y + ROW_HEIGHT - element.clientHeight));
    this.#draw();
    this.#showStatus();
  }

  #choose(box) {
    if (box) this.#graph.choose(box.frame);
  }
}
