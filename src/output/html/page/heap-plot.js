// The size of the heap over time, above the timeline's tracks and on their axis.

import { byId, el, onLookChange, resetCanvas, themeColours } from "./dom.js";
import { formatMoment, formatSize } from "./format.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { mountZooming, timeAt, windowOf } from "./viewport.js";

const HEIGHT = 64;

function columnAt({ startNs, endNs, heapPlot: { count } }, ns) {
  return Math.min(Math.max(Math.floor(((ns - startNs) / (endNs - startNs)) * count), 0), count - 1);
}

function draw(canvas, overview, [from, to]) {
  const { heapPlot: { heap, resident }, peakNs } = overview;
  const context = resetCanvas(canvas, HEIGHT);
  const colour = themeColours();
  const width = canvas.clientWidth;
  const scale = (HEIGHT - 2) / Math.max(...heap, ...resident, 1);
  for (let x = 0; x < width; x++) {
    const [first, last] = [x, x + 1].map((edge) => columnAt(overview, from + (edge / width) * (to - from)));
    const top = (bytes) => HEIGHT - scale * Math.max(...bytes.subarray(first, last + 1));
    context.fillStyle = colour("running");
    context.fillRect(x, top(heap), 1, HEIGHT);
    context.fillStyle = colour("on-input");
    context.fillRect(x, top(resident) - 1, 1, 2);
  }
  context.fillStyle = colour("text");
  context.fillRect(((peakNs - from) / (to - from)) * width - 0.5, 0, 1, HEIGHT);
}

export function mountHeapPlot(store, overview) {
  const { heapPlot, peakNs, startNs, endNs } = overview;
  if (!heapPlot) return;
  const canvas = byId("heap").querySelector("canvas");
  const stepNs = (endNs - startNs) / heapPlot.count;
  byId("heap").hidden = false;
  byId("heap-legend").append(
    el("li", el("i.running"), `heap, largest at ${formatMoment(peakNs, stepNs)}`),
    el("li", el("i.on-input"), `resident, at most ${formatSize(Math.max(...heapPlot.resident))}`));
  canvas.onpointerleave = hideTooltip;
  canvas.onpointermove = (event) => {
    const ns = timeAt(store.state, canvas, event);
    showTooltip(event, {
      title: formatMoment(ns, stepNs),
      subtitle: "the most around then",
      rows: ["heap", "resident"].map((key) => [key, formatSize(heapPlot[key][columnAt(overview, ns)])]),
    });
  };
  const redraw = () => draw(canvas, overview, windowOf(store.state));
  mountZooming(store, canvas);
  onLookChange(canvas, redraw);
  store.watch(["window"], redraw);
}
