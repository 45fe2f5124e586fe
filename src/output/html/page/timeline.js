// A track for each thread. Only the rows in sight are made, and all of them are one tab stop.

import { bindControl, byId, chainOf, el, onKeys, onLookChange } from "./dom.js";
import { formatDuration, plural } from "./format.js";
import { mountRange, setRangeEnd } from "./range.js";
import { bindText } from "./search.js";
import { cellAt, describeCell, firstReaching, spanRange, spansOf, wakerOf } from "./spans.js";
import { choiceOf, describeRow, isChosen, listRows, rowLabel } from "./thread-rows.js";
import { factList, hideTooltip, showTooltip } from "./tooltip.js";
import { TRACK_HEIGHT, TRACK_KINDS, drawTracks, kindsOf } from "./tracks-drawing.js";
import {
  drawAxis, fitWindow, mountAxis, mountZooming, panBy, timeAt, windowOf, zoomBy,
} from "./viewport.js";

const TOOLTIP_FRAMES = 8;
const PAN_SHARE = 0.2;

class Timeline {
  #store;
  #element = byId("timeline");
  #canvas = this.#element.querySelector("canvas");
  #rows = [];
  #rowOfThread = new Map();
  /** The row that the keys move from, and the cell under the pointer. */
  #cursor = 0;
  #hovered = null;
  #isDrawPending = false;

  constructor(store) {
    this.#store = store;
    const canvas = this.#canvas;
    this.#element.onscroll = this.#element.onfocus = this.#element.onblur = () => this.#drawSoon();
    canvas.addEventListener("pointermove", (event) => this.#hover(event));
    canvas.addEventListener("pointerleave", () => this.#hover(null));
    canvas.addEventListener("dblclick", () => this.#fit());
    byId("fit-range").onclick = () => this.#fit();
    byId("zoom-in").onclick = () => this.#zoom(2);
    byId("zoom-out").onclick = () => this.#zoom(0.5);
    byId("zoom-reset").onclick = () => store.set({ window: null });
    this.#mountKeys();
    mountZooming(store, canvas);
    mountAxis(store, byId("axis"));
    mountRange(store, canvas, (event) => store.set({ at: this.#cellUnder(event) }));
    onLookChange(this.#element, () => this.#draw());

    store.watch(["profile", "order", "threads"], (state) => this.#list(state));
    store.watch(["at", "profile"], (state) => this.#showCell(state));
    store.watch(["tid"], ({ profile, tid }) =>
      this.#reveal(this.#rowOfThread.get(profile.threads.findLastIndex((thread) => thread.tid === tid))));
    store.watch(["window", "path", "pid", "tid", "at"], () => this.#drawSoon());
    store.watch(["window"], () => this.#hover(null));
  }

  #mountKeys() {
    const store = this.#store;
    const along = (by) => ({ shiftKey }) => (shiftKey ? panBy(store, by * PAN_SHARE) : this.#step(by));
    const across = (by) => () => this.#moveTo(this.#cursor + by);
    const end = (which) => () =>
      setRangeEnd(store, which, (this.#chosenRange() ?? windowOf(store.state))[which]);
    onKeys(this.#element, {
      "ArrowLeft": along(-1),
      "ArrowRight": along(1),
      "ArrowUp": across(-1),
      "ArrowDown": across(1),
      "PageUp": across(-10),
      "PageDown": across(10),
      "Home": across(-Infinity),
      "End": across(Infinity),
      "Enter": () => this.#rows.length > 0 && store.set(choiceOf(this.#rows[this.#cursor], store.state)),
      "+": () => this.#zoom(2),
      "=": () => this.#zoom(2),
      "-": () => this.#zoom(0.5),
      "z": () => this.#fit(),
      "[": end(0),
      "]": end(1),
      "Escape": () => {
        const key = ["at", "time", "window"].find((each) => store.state[each] !== null);
        if (key) store.set({ [key]: null });
      },
    });
  }

  get #rowHeight() {
    return parseFloat(getComputedStyle(this.#element).getPropertyValue("--row"));
  }

  #list(state) {
    this.#rows = listRows(state);
    this.#rowOfThread =
      new Map(this.#rows.flatMap(({ thread }, row) => (thread ? [[thread.index, row]] : [])));
    this.#cursor = this.#element.scrollTop = 0;
    const { sliceNs } = state.profile;
    byId("thread-count").textContent = [
      plural(this.#rowOfThread.size, "thread"),
      sliceNs > 0 && `short spans merged within ${formatDuration(sliceNs)}`,
    ].filter(Boolean).join(" · ");
    const used = new Set(kindsOf(state.profile));
    byId("state-legend").replaceChildren(...TRACK_KINDS.flatMap(([name, words], kind) =>
      (used.has(kind) && state.profile.hasWaits ? [el("li", el(`i.${name}`), words)] : [])));
    this.#draw();
  }

  #drawSoon() {
    if (this.#isDrawPending) return;
    this.#isDrawPending = true;
    requestAnimationFrame(() => {
      this.#isDrawPending = false;
      this.#draw();
    });
  }

  #draw() {
    const { state } = this.#store;
    const rowHeight = this.#rowHeight;
    byId("timeline-extent").style.height = `${Math.max(this.#rows.length, 1) * rowHeight}px`;
    const { scrollTop, clientHeight: height } = this.#element;
    const trackTop = (row) => (row + 1) * rowHeight - scrollTop - TRACK_HEIGHT - 2;
    const first = Math.floor(scrollTop / rowHeight);
    const rows = this.#rows.slice(first, Math.ceil((scrollTop + height) / rowHeight))
      .map((row, index) => ({ ...row, top: trackTop(first + index) }));
    const topOf = (thread) =>
      (this.#rowOfThread.has(thread) ? trackTop(this.#rowOfThread.get(thread)) : undefined);
    const window = windowOf(state);
    drawTracks(this.#canvas, state, { rows, topOf, height, window, outlined: [state.at, this.#hovered] });
    drawAxis(byId("axis"), window, this.#canvas.clientWidth);

    const names = byId("thread-names");
    names.style.top = `${first * rowHeight - scrollTop}px`;
    names.replaceChildren(...rows.map((row, index) => {
      const label = rowLabel(row);
      label.classList.toggle("chosen", isChosen(row, state));
      label.classList.toggle("cursor", first + index === this.#cursor);
      // Not a click, which is lost if the focus has the labels made anew between press and release.
      label.onpointerup = () => {
        this.#store.set(choiceOf(row, this.#store.state));
        this.#moveTo(first + index);
      };
      return label;
    }));
  }

  #cellUnder(event) {
    const { state } = this.#store;
    const y = event.clientY - this.#canvas.getBoundingClientRect().top + this.#element.scrollTop;
    const thread = this.#rows[Math.floor(y / this.#rowHeight)]?.thread;
    const [from, to] = windowOf(state);
    const slack = (to - from) / this.#canvas.clientWidth;
    return thread ? cellAt(state.profile, thread, timeAt(state, this.#canvas, event), slack) : null;
  }

  #hover(event) {
    const cell = event && event.buttons === 0 ? this.#cellUnder(event) : null;
    if (cell !== this.#hovered) this.#drawSoon();
    this.#hovered = cell;
    if (cell === null) return hideTooltip();
    const facts = describeCell(this.#store.state.profile, cell);
    const left = facts.stack.splice(TOOLTIP_FRAMES).length;
    if (left > 0) facts.stack.push(`… click for ${plural(left, "more frame")}`);
    return showTooltip(event, facts);
  }

  #chosenRange() {
    const { profile, at } = this.#store.state;
    return at === null ? null : spanRange(profile, at);
  }

  #zoom(factor) {
    const range = this.#chosenRange() ?? this.#store.state.time;
    zoomBy(this.#store, factor, range ? (range[0] + range[1]) / 2 : NaN);
  }

  /** Zooms to the range, or else to the chosen cell. */
  #fit() {
    const { profile, time } = this.#store.state;
    const [from, to] = time ?? this.#chosenRange() ?? [profile.startNs, profile.endNs];
    this.#store.set({ window: fitWindow(profile, from - (to - from) / 10, 1.2 * (to - from)) });
  }

  #reveal(row) {
    if (row === undefined) return;
    const [element, height] = [this.#element, this.#rowHeight];
    this.#cursor = row;
    element.scrollTop =
      Math.min(row * height, Math.max(element.scrollTop, (row + 1) * height - element.clientHeight));
    this.#drawSoon();
  }

  #moveTo(row) {
    if (this.#rows.length === 0) return;
    this.#store.set({ at: null }, "at");
    this.#reveal(Math.min(Math.max(row, 0), this.#rows.length - 1));
    const { name, facts } = describeRow(this.#rows[this.#cursor]);
    byId("span").replaceChildren(el("p", el("span.name", name), el("span.muted", ` ${facts}`)));
  }

  /** To the next cell of the thread that is not more of the same. */
  #step(by) {
    const { state } = this.#store;
    const { profile, profile: { cells } } = state;
    const thread = this.#rows[this.#cursor]?.thread;
    if (!thread) return;
    const [from, to] = windowOf(state);
    let at = thread.first + firstReaching(spansOf(profile, thread), by > 0 ? from : to);
    if (state.at !== null && cells.thread[state.at] === thread.index) {
      at = state.at + by;
      const goesOn = () => cells.length[at] === 0 || cells.earlier[Math.max(at, at - by)] > 0;
      while (cells.context[at] === cells.context[state.at] && goesOn()) at += by;
    }
    at = Math.min(Math.max(at, thread.first), thread.last - 1);
    const [start, end] = spanRange(profile, at);
    const isInSight = end >= from && start <= to;
    const window = isInSight ? state.window : fitWindow(profile, start - (to - from) / 2, to - from);
    this.#store.set({ at, window }, "at");
  }

  /** A button that goes to what another thread was doing at a moment. */
  #leadTo(words, thread, ns) {
    const { profile } = this.#store.state;
    const at = thread > 0 ? cellAt(profile, profile.threads[thread], ns, profile.sliceNs || 1e6) : null;
    const onclick = () => {
      this.#store.set({ at, threads: "" });
      this.#element.focus();
    };
    return at !== null && el("button.link", { onclick }, words);
  }

  #showCell({ profile, at }) {
    if (at === null) return byId("span").replaceChildren();
    this.#reveal(this.#rowOfThread.get(profile.cells.thread[at]));
    const { title, subtitle, rows, stack, kernelStack } = describeCell(profile, at);
    const [from, to] = spanRange(profile, at);
    return byId("span").replaceChildren(el("div.subject",
      el("p", el("b", title), el("span.muted", ` ${subtitle} `),
        this.#leadTo("go to the holder", profile.cells.holder[at], (from + to) / 2), " ",
        this.#leadTo("go to the waker", wakerOf(profile, at), to)),
      factList(rows),
      el("p.chain", chainOf(stack)),
      kernelStack.length > 0 && el("p.muted", "in the kernel: ", chainOf(kernelStack))));
  }
}

export function mountTimeline(store) {
  byId("timeline").ariaBusy = false;
  bindText(store, byId("threads"), "threads");
  bindControl(store, "order");
  bindControl(store, "path");
  store.watch(["profile"], ({ profile }) => {
    byId("path").parentElement.hidden = profile.path.count === 0;
  });
  return new Timeline(store);
}
