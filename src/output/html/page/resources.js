// Time by what was waited on, or by another label: the system call, the region, the reason.

import { byId, costList, el, nameOf } from "./dom.js";
import { formatDuration, formatWeight, plural } from "./format.js";
import { lineLabel } from "./lines.js";

const ROWS_SHOWN = 25;
const SITES_SHOWN = 3;

/** Those that any sample has. */
function dimensionsOf({ labels, contexts }) {
  const used = labels.filter((label) => contexts[label].some((text) => text > 0));
  return [...used.sort((a, b) => (b === "resource") - (a === "resource")), "reason"];
}

function rowLabel(store, by, key, tally) {
  const { profile, selection } = store.state;
  const { contexts, reasons, texts } = profile;
  const within = (column) => (i) => (contexts[by][i] === key ? column[i] : -1);
  const name = by === "reason" ? reasons[key] : texts[key];
  const kinds = selection.sumBy(reasons.length, within(contexts.reason), "wall");
  const facts = [
    ...by === "reason" || !profile.hasWaits ? [] : kinds.ranked().map((reason) =>
      `${reasons[reason]} ${formatWeight(profile, kinds.sum(reason))}`),
    tally && `${plural(tally.count, "wait")}, longest ${formatDuration(tally.longest)}`,
  ];
  const onclick = () => store.set({ only: `${by}:${name}`, view: tally ? "wall" : store.state.view });
  const sites = selection.sumBy(profile.lines.count, within(contexts.site), "wall");
  return el("div.label.resource",
    el("div.title", nameOf(name || "[none]"), el("span.muted", ` ${facts.filter(Boolean).join(" · ")} `),
      by !== "reason" && name &&
        el("button.link", { onclick, ariaLabel: `only this: ${name}` }, "only this")),
    costList(profile, sites, selection.viewTotals.wall, (site) => lineLabel(profile, site),
      { count: SITES_SHOWN, noun: "line" }));
}

function render(store) {
  const { profile, selection } = store.state;
  const dimensions = dimensionsOf(profile);
  const by = dimensions.includes(store.state.by) ? store.state.by : dimensions[0];
  byId("by").replaceChildren(...dimensions.map((name) => el("option", { selected: name === by }, name)));

  const column = profile.contexts[by];
  const count = (by === "reason" ? profile.reasons : profile.texts).length;
  const costs = selection.sumBy(count, (i) => column[i], "wall");
  const tallies = selection.countWaits(column);
  // What has no such label comes last.
  const indexes = costs.ranked().sort((a, b) => (a === 0) - (b === 0));
  const label = (key) => rowLabel(store, by, key, tallies.get(key));
  byId("resource-list").replaceChildren(
    costList(profile, costs, selection.viewTotals.wall, label, { count: ROWS_SHOWN, noun: by, indexes }));
}

export function mountResources(store) {
  byId("by").onchange = () => store.set({ by: byId("by").value });
  store.watchTab("resources", ["selection", "by"], () => render(store));
}
