// The page of a comparison: the verdict, the differential flame graph, and the table of functions.

import { byId, el, nameOf } from "./dom.js";
import { layOut, lazyFrame, pathOf } from "./flame-layout.js";
import { Flame } from "./flame.js";
import { formatWeight, plural } from "./format.js";
import { mountSearch, searchFunctions } from "./search.js";
import { Store } from "./store.js";
import { figureList } from "./summary.js";
import { showTable } from "./table.js";
import { showChips, zoomChip } from "./toolbar.js";

const STRENGTH_STEPS = 100;

function formatChange(unit, change) {
  return change === 0 ? "0" : `${change < 0 ? "−" : "+"}${formatWeight({ unit }, Math.abs(change))}`;
}

function formatRelative(share) {
  if (share === null) return "?";
  if (share >= 10) return `×${(share + 1).toPrecision(3)}`;
  return `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(Math.abs(share) < 0.0995 ? 1 : 0)}%`;
}

function verdictOf({ verdict }, unit) {
  const words = unit === "ns" ? { slower: "slower", faster: "faster" } : { slower: "more", faster: "less" };
  return words[verdict] && el(`b.${verdict}`, words[verdict]);
}

function intervalOf({ interval }) {
  return interval ? interval.map(formatRelative).join(" to ") : "";
}

function measureRow(measure, label) {
  const { unit, reason } = measure;
  const cells = reason ? [el("td.muted", { colSpan: 3 }, `not measured: ${reason}`)] : [
    el("td", formatWeight({ unit }, measure.old)),
    el("td", formatWeight({ unit }, measure.new)),
    el("td",
      measure.change !== null && formatRelative(measure.change),
      measure.change !== null && el("span.muted", ` (${intervalOf(measure)}) `),
      verdictOf(measure, unit)),
  ];
  return el("tr", el("th", { scope: "row" }, label), cells);
}

function mountVerdict(store, { comparison, measureLabels }) {
  const { measures, reason, verdict, change, confidence, notes } = comparison;
  const word = verdictOf(comparison, measures[0].unit) ?? (verdict ? "no change found" : "none");
  byId("figures").append(...figureList([
    ["Verdict", word],
    verdict && [measureLabels[0], formatRelative(change)],
    verdict && [`With ${Math.round(100 * confidence)}% confidence`, intervalOf(comparison)],
    ["Runs", `${comparison.old.runs} and ${comparison.new.runs}`],
  ]));
  byId("measures").append(...measures.map((measure, index) => measureRow(measure, measureLabels[index])));
  byId("findings").append(...[reason, ...notes].filter(Boolean).map((text) => el("li", text)));
}

/** A frame is as wide as its old and new costs together, so that what went away is still there to see. */
function rootOf({ tree }) {
  const [firstChild, nextSibling] = [new Int32Array(tree.count), new Int32Array(tree.count)];
  for (let node = 1; node < tree.count; node++) {
    nextSibling[node] = firstChild[tree.parent[node]];
    firstChild[tree.parent[node]] = node;
  }
  const frameOf = (node, parent) => lazyFrame(
    { node, parent, func: parent && tree.func[node], weight: tree.old[node] + tree.new[node] || 0 },
    (frame) => {
      const children = [];
      for (let child = firstChild[node]; child > 0; child = nextSibling[child]) {
        children.push(frameOf(child, frame));
      }
      return children.filter(({ weight }) => weight > 0).sort((a, b) => b.weight - a.weight);
    });
  return frameOf(0, null);
}

function mountGraph(store, data) {
  const { tree, functions, comparison: { row_unit: unit } } = data;
  const root = rootOf(data);
  const name = ({ func }) => (func === null ? "all" : functions[func].name);
  const graph = {
    absence: "No functions were compared.",
    nameOf: name,
    layOut: (width) => layOut(root, store.state.zoom, width),
    paints: ({ node }) => [
      ["label", 1],
      [tree.new[node] > tree.old[node] ? "more" : "less", 1, tree.strength[node] / STRENGTH_STEPS],
    ],
    describe: (frame) => ({
      title: name(frame),
      subtitle: tree.strength[frame.node] > 0 ? "" : "within sampling error",
      rows: [
        ["change", formatChange(unit, tree.new[frame.node] - tree.old[frame.node])],
        ...["old", "new"].map((side) => [side, formatWeight({ unit }, tree[side][frame.node])]),
      ],
    }),
    choose: (frame) => store.set({ zoom: pathOf(frame) }),
    unzoom: () => store.set({ zoom: [] }),
  };
  byId("flame-hint").textContent = "Width is the old and the new cost of one run, together.";
  const flame = new Flame(store);
  store.watch(["zoom"], ({ zoom }) => {
    flame.show(graph, true);
    showChips(store, [zoomChip(data, zoom)]);
  });
}

function mountTable(store, { comparison: { rows, row_unit: unit }, functions }) {
  const side = (id, label) => ({
    id, label, style: "figure", key: (row) => row[`${id}_ns`],
    cell: (row) => formatWeight({ unit }, row[`${id}_ns`]),
  });
  const ranks = new Map(rows.map((row, index) => [row, -index]));
  const columns = [
    {
      id: "change", label: "Change", style: "change", key: (row) => ranks.get(row),
      cell: (row) => [el("span", formatChange(unit, row.new_ns - row.old_ns)), " ", verdictOf(row, unit)],
    },
    side("old", "Old"),
    side("new", "New"),
    {
      id: "name", label: "Function", style: "function", key: (row) => row.symbol,
      cell: ({ symbol, caller, kernel, waiting_share: waiting }) => [
        el("button", { tabIndex: -1, onclick: () => store.set({ search: symbol }) }, nameOf(symbol)),
        el("span.muted", kernel && " in the kernel", waiting > 0.9 && " waiting",
          caller && [" from ", nameOf(caller)]),
      ],
    },
  ];
  const found = ({ search }) => {
    const { marks } = searchFunctions({ functions: rows.map(({ symbol }) => ({ name: symbol })) }, search);
    return rows.filter((row, index) => marks === null || marks[index]);
  };
  store.watch(["search", "sort"], (state) =>
    showTable(store, byId("changes"), { columns, items: found(state), noun: "function" }));
  mountSearch(store, [], ({ marks }) =>
    marks.includes(1) && plural(functions.filter((func, index) => marks[index]).length, "function"));
}

export async function openComparison(data) {
  const store = new Store({}, (state, changed) => {
    if (changed("search")) Object.assign(state, searchFunctions(data, state.search));
  });
  await store.readAddress();
  const title = `${data.comparison.old.name} → ${data.comparison.new.name}`;
  return { store, title, sections: [mountVerdict, mountGraph, mountTable] };
}
