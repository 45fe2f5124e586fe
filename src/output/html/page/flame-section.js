// A recording's three flame graphs: top down, inverted, and in the order of time.

import { bindControl, byId, segments } from "./dom.js";
import { layOutChart } from "./flame-chart.js";
import { layOut, pathOf } from "./flame-layout.js";
import { bottomUp, topDown } from "./flame-trees.js";
import { Flame } from "./flame.js";
import { formatAmount, formatPlace, formatRange, formatThread } from "./format.js";
import { KINDS, pathTo } from "./profile.js";
import { OF_ONE_PART } from "./toolbar.js";
import { drawAxis, fitWindow, mountAxis, mountZooming, windowOf } from "./viewport.js";

const GRAPHS = [["down", "Top down"], ["up", "Inverted"], ["chart", "In time order"]];
const REASONS_SHOWN = 4;

/** What the three have in common. */
function basics({ profile, selection }) {
  const { functions, objects } = profile;
  const nameOf = ({ func }) => (func === null ? "all" : functions[func].name);
  return {
    nameOf,
    absence: profile.contexts.count === 0
      ? "No sample was taken: the run was too short, or nothing passed the command's filters."
      : `Nothing was recorded in this view${selection.viewTotals.wall > 0 ? "" : " with these filters"}.`,
    /** The left of a frame is its running share, and the right its waiting share. */
    paints({ func, running, waiting }) {
      const kind = func === null ? "label" : KINDS[functions[func].kind];
      if (kind === "label") return [["label", 1]];
      return [[`waiting-${kind}`, waiting > 0 ? 1 : 0], [`running-${kind}`, running / (running + waiting)]];
    },
    heading: (frame) => ({
      title: nameOf(frame),
      subtitle: frame.func === null ? "" : [
        frame.isInlined && "inlined",
        objects[functions[frame.func].object],
        formatPlace(profile, functions[frame.func]),
      ].filter(Boolean).join(" · "),
    }),
  };
}

/** The self cost of a node, and why the stacks through it waited. */
function nodeRows(selection, { node, running, waiting }) {
  const { profile, profile: { contexts, tree, reasons } } = selection;
  const self = selection.sumBy(1, (context) => (selection.ownerOf(context) === node ? 0 : -1));
  const costs = selection.sumBy(reasons.length, (context) => {
    const leaf = selection.leafOf(context);
    return leaf >= node && leaf < tree.end[node] ? contexts.reason[context] : -1;
  });
  const shown = waiting > 0 ? costs.ranked().slice(0, REASONS_SHOWN) : [];
  const rest = running + waiting - shown.reduce((sum, reason) => sum + costs.sum(reason), 0);
  return [
    ["self", self.sum(0)],
    ...shown.map((reason) => [profile.reasons[reason], costs.sum(reason)]),
    ...shown.length === REASONS_SHOWN && rest >= 1 ? [["others", rest]] : [],
  ];
}

function treeGraph(store, root) {
  const { selection, profile: { tree } } = store.state;
  const shared = basics(store.state);
  return {
    ...shared,
    layOut: (width) => layOut(root, store.state.zoom, width),
    describe(frame, isBrief) {
      const more = isBrief || frame.node === undefined ? [] : nodeRows(selection, frame);
      const rows = [["total", frame.weight], ...more];
      return {
        ...shared.heading(frame),
        rows: rows.map(([label, weight]) => [label, formatAmount(selection, weight)]),
      };
    },
    choose: (frame) => store.set({ zoom: pathOf(frame), func: frame.func }),
    unzoom: () => store.set({ zoom: [] }),
    seek() {
      const { heaviest, weight } = selection.matches(store.state.marks);
      const zoom = pathTo(tree, heaviest).map((node) => tree.func[node]);
      if (weight > 0) store.set({ graph: "down", zoom, func: zoom.at(-1) });
    },
  };
}

/** That of the chosen cell, or else the busiest of those that are chosen. */
function chartThread({ profile, selection, at, tid }) {
  if (at !== null && tid === null) return profile.threads[profile.cells.thread[at]];
  return selection.threads.toSorted((a, b) => b.running - a.running)[0];
}

function chartGraph(store) {
  const { profile, selection } = store.state;
  const thread = chartThread(store.state);
  const shared = basics(store.state);
  byId("flame-hint").textContent =
    thread ? `${formatThread(profile, thread.index)}. Choose another in the timeline.` : "";
  return {
    ...shared,
    absence: "No sample of this thread lies in this stretch of time.",
    layOut(width) {
      drawAxis(byId("chart-axis"), windowOf(store.state), width);
      return thread ? layOutChart(selection, thread, windowOf(store.state), width) : [];
    },
    describe: (frame) =>
      ({ ...shared.heading(frame), rows: [["seen", formatRange([frame.from, frame.to])]] }),
    choose: ({ from, to, func }) =>
      store.set({ window: fitWindow(profile, from - (to - from) / 10, 1.2 * (to - from)), func }),
    unzoom: () => store.set({ window: null }),
  };
}

export function mountFlameSection(store, { frameChoices }) {
  const flame = new Flame(store);
  const isChart = () => store.state.graph === "chart";
  segments(store, byId("graphs"), "graph", GRAPHS, () => ({ zoom: [] }));
  bindControl(store, "kernel");
  bindControl(store, "frames", OF_ONE_PART);
  byId("frames").parentElement.hidden = frameChoices.length === 1;
  mountZooming(store, byId("flame").querySelector("canvas"), isChart);
  mountAxis(store, byId("chart-axis"));

  let [graph, zoomed] = [null, null];
  store.watch(["selection", "graph"], (state) => {
    byId("chart-axis").hidden = !isChart();
    byId("waiting-legend").hidden = byId("kernel").parentElement.hidden = !state.profile.hasWaits;
    byId("running-word").hidden = !state.profile.hasWaits;
    if (isChart()) return;
    byId("flame-hint").textContent = "Click a frame to zoom.";
    graph = treeGraph(store, (state.graph === "up" ? bottomUp : topDown)(state.selection));
  });
  store.watch(["selection", "graph", "zoom"], (state) => {
    const zoom = `${state.graph} ${state.zoom}`;
    if (!isChart()) flame.show(graph, zoom !== zoomed);
    zoomed = zoom;
  });
  store.watch(["selection", "graph", "window", "at"], () => isChart() && flame.show(chartGraph(store)));
}
