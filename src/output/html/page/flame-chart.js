// One thread's stacks in the order of time, as the boxes of a flame graph.

import { MERGED, RUNNING, pathTo } from "./profile.js";
import { firstReaching, spansOf } from "./spans.js";

/** Cells are not joined over a wider gap, in which no sample says where the thread was. */
const GAP_PIXELS = 1.5;

/** Calls `visit(cell, from, to)`. The merged cells of a slice share it, in no particular order. */
function forEachSpan(profile, thread, [windowFrom, windowTo], visit) {
  const { cells, sliceNs, unit } = profile;
  const spans = spansOf(profile, thread);
  const isMerged = (i) => cells.flags[thread.first + i] & MERGED;
  let [slice, used, scale] = [-1, 0, 1];
  for (let i = firstReaching(spans, windowFrom); i < spans.count && spans.from[i] < windowTo; i++) {
    const cell = thread.first + i;
    if (!isMerged(i)) {
      visit(cell, spans.from[i], spans.to[i]);
      used = Math.max(used, spans.to[i]);
      continue;
    }
    if (spans.from[i] !== slice) {
      slice = spans.from[i];
      used = Math.max(used, slice);
      let sum = 0;
      for (let j = i; spans.from[j] === slice; j++) sum += isMerged(j) ? cells.weight[thread.first + j] : 0;
      scale = Math.min(Math.max(slice + sliceNs - used, 0) / sum, unit === "ns" ? 1 : Infinity);
    }
    visit(cell, used, used + scale * cells.weight[cell]);
    used += scale * cells.weight[cell];
  }
}

export function layOutChart(selection, thread, window, width) {
  const { profile, profile: { cells, contexts, tree } } = selection;
  const scale = width / (window[1] - window[0]);
  const rows = [];
  let drawnTo = -Infinity;
  forEachSpan(profile, thread, window, (cell, from, to) => {
    const left = Math.max((from - window[0]) * scale, drawnTo, 0);
    const end = Math.min((to - window[0]) * scale, width);
    // Of the cells that share a pixel, the first is drawn.
    if (end < left) return;
    const joins = left - drawnTo < GAP_PIXELS;
    drawnTo = Math.max(end, left + 1);
    const context = cells.context[cell];
    const state = contexts.state[context] === RUNNING ? "running" : "waiting";
    pathTo(tree, selection.leafOf(context)).forEach((node, depth) => {
      const row = rows[depth] ??= [];
      const last = row.at(-1);
      if (!joins || last?.frame.node !== node || last.x + last.width < left - GAP_PIXELS) {
        const [func, isInlined] = [tree.func[node], tree.inlined[node] === 1];
        row.push({ x: left, frame: { node, func, isInlined, from, running: 0, waiting: 0 } });
      }
      const box = row.at(-1);
      box.width = drawnTo - box.x;
      box.frame.to = to;
      box.frame[state] += drawnTo - left;
    });
  });
  return rows;
}
