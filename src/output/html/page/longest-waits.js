// Single waits, the longest first. Each leads to its place in the timeline.

import { byId, el, fillPaged, nameOf } from "./dom.js";
import { formatDuration, formatMoment, formatThread } from "./format.js";
import { lineLabel } from "./lines.js";
import { MERGED, UNFINISHED, pathTo } from "./profile.js";
import { labelOf, spanRange } from "./spans.js";
import { jumpTo } from "./viewport.js";

const WAITS_SHOWN = 30;

function findWaits({ profile, selection, marks }) {
  const { cells, contexts, tree } = profile;
  const known = new Map();
  const isMarked = (context) => {
    if (!known.has(context)) {
      const path = pathTo(tree, contexts.node[context] + contexts.kernelOffset[context]);
      known.set(context, path.some((node) => marks[tree.func[node]]));
    }
    return known.get(context);
  };
  // Of a wait that was written in pieces, the last that is selected stands for all.
  const waits = [];
  let piece = -1;
  selection.forEachWait((cell) => {
    if (cells.flags[cell] & MERGED || (marks && !isMarked(cells.context[cell]))) return;
    if (piece >= 0 && cells.thread[piece] === cells.thread[cell] && cells.earlier[cell] > 0) waits.pop();
    waits.push(cell);
    piece = cells.flags[cell] & UNFINISHED ? cell : -1;
  });
  return waits.sort((a, b) => cells.earlier[b] + cells.length[b] - cells.earlier[a] - cells.length[a]);
}

function waitItem(store, cell) {
  const { profile } = store.state;
  const { cells, contexts } = profile;
  const context = cells.context[cell];
  const [from, to] = spanRange(profile, cell);
  const holder = cells.holder[cell];
  const resource = labelOf(profile, context, "resource");
  return el("li", el("button.row.jump", { onclick: () => jumpTo(store, [from, to], { at: cell }) },
    el("b.length", formatDuration(to - from)),
    el("span.label",
      el("span.reason", profile.reasons[contexts.reason[context]]), " ",
      resource && [nameOf(resource), " "],
      holder > 0 && `(${profile.locks[contexts.lock[context]] ? "held by" : "for"} ` +
        `${formatThread(profile, holder)}) `,
      el("span.muted", "at "), lineLabel(profile, contexts.site[context])),
    el("span.muted.when",
      `${formatThread(profile, cells.thread[cell])} · ${formatMoment(from, (to - from) / 10)}`)));
}

export function mountLongestWaits(store) {
  store.watchTab("waits", ["selection", "marks"], (state) => {
    const waits = findWaits(state);
    const absence = state.profile.hasWaits ? "No wait matches." : "This view holds no waits.";
    byId("waits").replaceChildren(el("div",
      waits.length === 0 && el("p.empty", absence),
      state.profile.sliceNs > 0 && el("p.hint", "Short waits were merged, and are not listed."),
      fillPaged(el("ul"), waits, (cell) => waitItem(store, cell), { count: WAITS_SHOWN, noun: "wait" })));
  });
}
