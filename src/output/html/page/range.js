// Choosing a range of time on the timeline, by pointer or by keyboard.

import { byId, onKeys } from "./dom.js";

/** A shorter drag is a click, which clears the range. */
const DRAG_PIXELS = 3;
const KEY_STEPS = 20;

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

function showRange({ sliceCount }, range) {
  const box = byId("range");
  box.hidden = range === null;
  if (range === null) return;
  box.style.left = `${(100 * range[0]) / sliceCount}%`;
  box.style.width = `${(100 * (range[1] - range[0])) / sliceCount}%`;
}

function mountDragging(store, tracks) {
  const { sliceCount } = store.profile;
  let startX = null;
  const rangeTo = (endX) => {
    if (Math.abs(endX - startX) < DRAG_PIXELS) return null;
    const { left, width } = tracks.getBoundingClientRect();
    const slice = (x) => clamp((x - left) / width, 0, 1) * sliceCount;
    return [Math.floor(slice(Math.min(startX, endX))), Math.ceil(slice(Math.max(startX, endX)))];
  };

  tracks.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    startX = event.clientX;
    tracks.setPointerCapture(event.pointerId);
  });
  tracks.addEventListener("pointermove", (event) => {
    if (startX !== null) showRange(store.profile, rangeTo(event.clientX));
  });
  tracks.addEventListener("pointerup", (event) => {
    if (startX !== null) store.set({ range: rangeTo(event.clientX) });
  });
  tracks.addEventListener("lostpointercapture", () => {
    startX = null;
    showRange(store.profile, store.state.range);
  });
}

function mountKeys(store, tracks) {
  const { sliceCount } = store.profile;
  const step = Math.ceil(sliceCount / KEY_STEPS);
  const nudge = (by) => (event) => {
    if (store.state.range === null) return store.set({ range: [0, step] });
    const [from, to] = store.state.range;
    if (event.shiftKey) return store.set({ range: [from, clamp(to + by, from + 1, sliceCount)] });
    const shift = clamp(by, -from, sliceCount - to);
    return store.set({ range: [from + shift, to + shift] });
  };
  onKeys(tracks, {
    ArrowLeft: nudge(-step),
    ArrowRight: nudge(step),
    Escape: () => store.set({ range: null }),
  });
}

export function mountRange(store) {
  mountDragging(store, byId("tracks"));
  mountKeys(store, byId("tracks"));
  store.watch(["range"], ({ range }) => showRange(store.profile, range));
}
