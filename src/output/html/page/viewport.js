// The stretch of time that the timeline and the flame chart show: its axis, zooming and panning.

import { byId, el } from "./dom.js";
import { formatMoment } from "./format.js";

const TICK_SPACING = 90;
const NARROWEST_NS = 1000;
const WHEEL_PIXELS_PER_DOUBLING = 150;
const WHEEL_LINE_PIXELS = 16;

export function windowOf({ profile, window }) {
  return window ?? [profile.startNs, profile.endNs];
}

/** As the state has it: within the recording, and null for all of that. */
export function fitWindow({ startNs, endNs }, from, length) {
  const size = Math.round(Math.max(length, NARROWEST_NS));
  if (size >= endNs - startNs) return null;
  const start = Math.round(Math.min(Math.max(from, startNs), endNs - size));
  return [start, start + size];
}

/** The moment under the pointer. */
export function timeAt(state, canvas, { clientX }) {
  const [from, to] = windowOf(state);
  const { left, width } = canvas.getBoundingClientRect();
  return from + (to - from) * Math.min(Math.max((clientX - left) / width, 0), 1);
}

/** `anchorNs` stays where it is. */
export function zoomBy(store, factor, anchorNs) {
  const [from, to] = windowOf(store.state);
  const anchor = anchorNs >= from && anchorNs <= to ? anchorNs : (from + to) / 2;
  const window = fitWindow(store.state.profile, anchor - (anchor - from) / factor, (to - from) / factor);
  store.set({ window }, "window");
}

export function panBy(store, share) {
  const [from, to] = windowOf(store.state);
  store.set({ window: fitWindow(store.state.profile, from + share * (to - from), to - from) }, "window");
}

/** Brings the timeline into sight, with the range in the middle third of it. */
export function jumpTo(store, [from, to], changes) {
  const window = fitWindow(store.state.profile, from - (to - from), 3 * (to - from));
  store.set({ window, threads: "", ...changes });
  byId("timeline").closest("section").scrollIntoView();
  byId("timeline").focus();
}

export function drawAxis(axis, [from, to], width) {
  const digits = formatMoment(to, (to - from) / 10).length;
  const least = ((to - from) * Math.max(TICK_SPACING, 8 * digits)) / Math.max(width, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = Math.max(1, [1, 2, 5, 10].map((digit) => digit * power).find((size) => size >= least));
  const ticks = [];
  for (let tick = Math.ceil(from / step); tick * step < to - 0.6 * least; tick++) {
    const label = el("span", formatMoment(tick * step, step, to));
    label.style.left = `${((tick * step - from) / (to - from)) * width}px`;
    ticks.push(label);
  }
  axis.replaceChildren(...ticks);
}

/** With Ctrl the wheel zooms, as a pinch does. With Shift, or sideways, it pans. */
export function mountZooming(store, canvas, isActive = () => true) {
  canvas.addEventListener("wheel", (event) => {
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PIXELS;
    const [x, y] = [scale * event.deltaX, scale * event.deltaY];
    const pans = event.shiftKey || Math.abs(x) > Math.abs(y);
    if (!isActive() || !(pans || event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (pans) panBy(store, (x || y) / canvas.clientWidth);
    else zoomBy(store, 2 ** (-y / WHEEL_PIXELS_PER_DOUBLING), timeAt(store.state, canvas, event));
  }, { passive: false });
}

/** Dragging an axis pans. */
export function mountAxis(store, axis) {
  let lastX = 0;
  mountZooming(store, axis);
  axis.onpointerdown = (event) => {
    axis.setPointerCapture(event.pointerId);
    lastX = event.clientX;
  };
  axis.onpointermove = (event) => {
    if (axis.hasPointerCapture(event.pointerId)) panBy(store, (lastX - event.clientX) / axis.clientWidth);
    lastX = event.clientX;
  };
}
