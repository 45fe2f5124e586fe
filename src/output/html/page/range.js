// Choosing a range of time: by dragging over the timeline, or by typing its ends.

import { byId } from "./dom.js";
import { formatRange } from "./format.js";
import { timeAt, windowOf } from "./viewport.js";

/** A shorter drag is a click. */
const DRAG_PIXELS = 4;

function showRange(state, range, label = "") {
  const box = byId("range");
  box.hidden = range === null;
  byId("range-label").textContent = label;
  if (range === null) return;
  const [from, to] = windowOf(state);
  const [left, right] = range.map((ns) => Math.min(Math.max((100 * (ns - from)) / (to - from), -1), 101));
  box.style.left = `${left}%`;
  box.style.width = `${right - left}%`;
}

/** To as many digits as a pixel can tell. */
function roundedTime(state, canvas, event) {
  const [from, to] = windowOf(state);
  const step = 10 ** Math.max(0, Math.floor(Math.log10((to - from) / canvas.clientWidth)));
  return Math.round(timeAt(state, canvas, event) / step) * step;
}

function mountDragging(store, canvas, onClick) {
  let start = null;
  const rangeTo = (end) => {
    const ends = [start, end].map((event) => roundedTime(store.state, canvas, event)).sort((a, b) => a - b);
    return Math.abs(end.clientX - start.clientX) < DRAG_PIXELS || ends[0] === ends[1] ? null : ends;
  };
  const stop = () => {
    start = null;
    showRange(store.state, store.state.time);
  };

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    start = event;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const range = start && rangeTo(event);
    if (range) showRange(store.state, range, formatRange(range));
  });
  canvas.addEventListener("pointerup", (event) => {
    if (start === null) return;
    const time = rangeTo(event);
    if (time) store.set({ time });
    else onClick(event);
  });
  canvas.addEventListener("lostpointercapture", stop);
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || start === null) return;
    event.stopPropagation();
    stop();
  }, true);
}

/** Moves one end of the range. If it passes the other, that goes to the end of the recording. */
export function setRangeEnd(store, end, ns) {
  const { profile: { startNs, endNs }, time } = store.state;
  const whole = [startNs, endNs];
  const range = (time ?? whole).with(end, Number.isNaN(ns) ? whole[end] : Math.round(Math.max(ns, 0)));
  if (range[0] >= range[1]) range[1 - end] = whole[1 - end];
  const isPart = range[0] < range[1] && (range[0] > startNs || range[1] < endNs);
  store.set({ time: isPart ? range : null });
}

export function mountRange(store, canvas, onClick) {
  mountDragging(store, canvas, onClick);
  store.watch(["time", "window"], (state) => showRange(state, state.time));
  [byId("range-from"), byId("range-to")].forEach((input, end) => {
    input.onchange = () => setRangeEnd(store, end, 1e9 * input.valueAsNumber);
    store.watch(["time"], ({ time }) => {
      input.value = time ? time[end] / 1e9 : "";
    });
  });
}
