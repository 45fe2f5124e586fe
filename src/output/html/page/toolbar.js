// The choice of view, the filters in force, and what the search found.

import { byId, el, segments } from "./dom.js";
import { formatAmount, formatDuration, formatRange, formatWeight, plural } from "./format.js";
import { HEAP_VIEWS } from "./parts.js";
import { RUNNING } from "./profile.js";
import { mountSearch } from "./search.js";
import { shorten } from "./shorten.js";

export const NO_FILTERS = {
  time: null, pid: null, tid: null, only: "", zoom: [], search: "", window: null, at: null, threads: "",
};

/** These hold numbers that mean something else in another part of the page. */
export const OF_ONE_PART = { zoom: [], func: null, at: null };

const VIEWS = {
  cpu: "Running", wait: "Waiting", wall: "Both",
  allocated: "Allocated", peak: "At the peak", leaked: "Leaked",
};
const CHIP_LETTERS = 48;
/** Samples and counts that differ by more than this share are explained. */
const TOLERATED_SHARE = 0.1;

function mountViews(store, overview) {
  const { views, unit, hasWaits, event, peakNs } = overview;
  const isHeap = (view) => HEAP_VIEWS.includes(view);
  const label = (view) => (view === "cpu" && !hasWaits && unit !== "ns" ? event : VIEWS[view]);
  const amounts = views.map(() => el("span"));
  segments(store, byId("views"), "view", views.map((view, i) => [view, [label(view), amounts[i]]]),
    (view) => (view !== store.state.view && [view, store.state.view].some(isHeap) ? OF_ONE_PART : {}));
  store.watch(["selection"], ({ profile, selection, view: shown }) => {
    views.forEach((view, i) => {
      const isKnown = isHeap(shown) ? view === shown : !isHeap(view);
      const weight = selection.viewTotals[view] ?? selection.whole;
      amounts[i].textContent = isKnown ? formatWeight(profile, weight) : "";
    });
    byId("view-note").textContent = {
      allocated: "The bytes ever allocated, estimated from a sample of the blocks.",
      peak: `The bytes live at ${formatDuration(peakNs)}, when the whole heap was largest, whatever ` +
        "range is chosen. They are estimated from a sample of the blocks.",
      leaked: "The bytes still live at the end, estimated from a sample of the blocks.",
    }[shown] ?? "";
  });
}

/** The summary has the kernel's counts, and all else has samples. In a short run the two differ. */
function mountSamplingNote({ stateNs: [counted], unit, contexts, views }) {
  const sampled = contexts.weight.reduce((sum, ns, i) => (contexts.state[i] === RUNNING ? sum + ns : sum), 0);
  const agree = Math.abs(counted - sampled) <= TOLERATED_SHARE * counted;
  if (unit !== "ns" || counted === null || !views.includes("cpu") || agree) return;
  byId("findings").append(el("li.scope",
    `Running time was counted as ${formatDuration(counted)}, and its samples stand for ` +
    `${formatDuration(sampled)}. The sections below go by the samples.`));
}

/** `filters` are pairs of a key of the state and the words for it. */
export function showChips(store, filters) {
  byId("chips").replaceChildren(...filters.filter(Boolean).map(([key, text]) => el("button", {
    id: `${key}-chip`,
    title: `Clear: ${text}`,
    onclick: () => store.set({ [key]: NO_FILTERS[key] }),
  }, shorten(text, CHIP_LETTERS))));
}

export function zoomChip({ functions }, zoom) {
  return zoom.length > 0 && ["zoom", `zoomed to ${functions[zoom.at(-1)]?.name}`];
}

function activeFilters({ profile, time, pid, tid, only, zoom }) {
  const find = (key, id) => profile.threads.find((thread) => thread.index > 0 && thread[key] === id);
  return [
    time !== null && ["time", formatRange(time)],
    pid !== null && ["pid", `${find("pid", pid)?.command ?? "process"} ${pid}`],
    tid !== null && ["tid", `${find("tid", tid)?.name ?? "thread"} ${tid}`],
    only !== "" && ["only", only.replace(":", " ")],
    zoomChip(profile, zoom),
  ];
}

function describeMatches({ marks, selection }) {
  const { weight } = selection.matches(marks);
  const { total } = selection.functions();
  const count = marks.reduce((sum, mark, func) => sum + (mark && total.sum(func) > 0), 0);
  return weight > 0 ? `${plural(count, "function")}, ${formatAmount(selection, weight)}` : "";
}

export function mountToolbar(store, overview) {
  mountViews(store, overview);
  mountSamplingNote(overview);
  store.watch(["time", "pid", "tid", "only", "zoom"], (state) => showChips(store, activeFilters(state)));
  mountSearch(store, ["selection"], describeMatches);
}
