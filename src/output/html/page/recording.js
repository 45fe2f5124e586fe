// The page of a recording: which of its parts is shown, what is selected of it, and its sections.

import { mountCalls } from "./calls.js";
import { byId, onKeys } from "./dom.js";
import { mountFlameSection } from "./flame-section.js";
import { mountFunctions } from "./functions.js";
import { mountHeapPlot } from "./heap-plot.js";
import { mountLines } from "./lines.js";
import { mountLocks } from "./locks.js";
import { mountLongestWaits } from "./longest-waits.js";
import { Parts } from "./parts.js";
import { Selection } from "./query.js";
import { mountResources } from "./resources.js";
import { searchFunctions } from "./search.js";
import { Store } from "./store.js";
import { mountSummary } from "./summary.js";
import { mountTabs } from "./tabs.js";
import { mountTimeline } from "./timeline.js";
import { NO_FILTERS, mountToolbar } from "./toolbar.js";

/** Where samples were merged, a range is exact only between the edges of slices. */
function snap(range, { sliceNs }) {
  if (range === null || sliceNs === 0) return range;
  return [Math.floor(range[0] / sliceNs) * sliceNs, Math.ceil(range[1] / sliceNs) * sliceNs];
}

function deriver(overview, parts) {
  return (state, changed) => {
    if (!overview.views.includes(state.view)) state.view = overview.view;
    if (!overview.frameChoices.includes(state.frames)) state.frames = overview.frames;
    const profile = parts.get(state);
    if (!profile) return parts.load(state);

    state.profile = profile;
    state.time = snap(state.time, profile);
    if (state.func >= profile.functions.length) state.func = null;
    if (state.at >= profile.cells?.count) state.at = null;
    if (["profile", "view", "pid", "tid", "time", "only", "kernel"].some(changed)) {
      state.selection = new Selection(profile, state);
    }
    if (["profile", "search"].some(changed)) Object.assign(state, searchFunctions(profile, state.search));
    return undefined;
  };
}

function mountShortcuts(store) {
  const press = (id, index) => () => byId(id).children[index]?.click();
  const tab = (name) => () => {
    byId(`${name}-tab`).click();
    byId(`${name}-tab`).focus();
  };
  onKeys(document.body, {
    ...Object.fromEntries([1, 2, 3, 4, 5, 6].map((key) => [key, press("views", key - 1)])),
    0: () => store.set(NO_FILTERS),
    r: () => byId("timeline").focus(),
    i: () => store.set({ graph: store.state.graph === "up" ? "down" : "up", zoom: [] }),
    o: press("graphs", 2),
    u: tab("functions"),
    s: tab("lines"),
    l: tab("locks"),
    e: tab("resources"),
    w: tab("waits"),
    c: tab("calls"),
  });
}

const SECTIONS = [
  mountSummary, mountToolbar, mountHeapPlot, mountFlameSection, mountTabs, mountFunctions, mountLines,
  mountLocks, mountResources, mountLongestWaits, mountCalls, mountShortcuts,
];

export async function openRecording(overview) {
  const parts = new Parts(overview);
  const store = new Store({ view: overview.view, frames: overview.frames }, deriver(overview, parts));
  await store.readAddress();
  const mountTimelineLater = async () => {
    // The other sections are painted first.
    await new Promise((resolve) => setTimeout(resolve));
    await parts.loadFirst();
    mountTimeline(store);
  };
  return { store, title: overview.command, sections: [...SECTIONS, mountTimelineLater] };
}
