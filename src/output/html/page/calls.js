// How long calls took, and what the slow ones did. The slowest lead to their place in the timeline.

import { bar, byId, chainOf, el, fillPaged, nameOf } from "./dom.js";
import { formatCount, formatDuration, formatMoment, plural } from "./format.js";
import { jumpTo } from "./viewport.js";

const SETS_SHOWN = 4;
const ROWS_SHOWN = 6;

/** Heights are logarithmic, or the few slow calls would not show. */
function histogram({ histogram: bars }) {
  const most = Math.max(...bars.map(({ count }) => Math.log1p(count)));
  return el("ul.histogram", bars.map(({ from_ns: from, to_ns: to, count }) => el("li",
    el("span", `${formatDuration(from)} to ${formatDuration(to)}`),
    el("b", formatCount(count)),
    bar([["running", Math.log1p(count)]], most))));
}

function causeItem({ place, stack, reason, resource, holder, excess_ns: excess }) {
  const shown = el("span", chainOf(place.split(" <- ")));
  const onclick = () => shown.replaceChildren(...chainOf(stack.toReversed()));
  if (stack.length > 0) shown.append(" ", el("button.link", { onclick }, "whole stack"));
  return el("li.row",
    el("b.length", `+${formatDuration(excess)}`),
    el("span.label", `${reason} `, resource && [nameOf(resource), " "], holder && `held by ${holder} `,
      el("span.muted", "in "), shown));
}

function causeList(set) {
  const { causes, slow_count: count, excess_ns: excess, unknown_ns: unknown } = set;
  return count > 0 && [
    el("h3", `The ${formatCount(count)} slowest took ${formatDuration(excess)} more than a typical one`),
    fillPaged(el("ul.causes"), causes, causeItem, { count: ROWS_SHOWN, noun: "cause" }),
    unknown > 0 && el("p.muted", `No sample saw ${formatDuration(unknown)} of that.`),
    set.too_few_samples && el("p.muted", "There are so few samples in them that this may be chance."),
  ].filter(Boolean);
}

function slowItem(store, { tid, start_ns: start, duration_ns: duration }) {
  const time = [start, start + Math.max(duration, 1)];
  const view = store.state.profile.hasWaits ? "wall" : store.state.view;
  const onclick = () => jumpTo(store, time, { time, tid, pid: null, view, graph: "chart", at: null });
  return el("li", el("button.row.jump", { onclick },
    el("b.length", formatDuration(duration)),
    el("span.label", `at ${formatMoment(start, duration / 10)}`, tid && ` in thread ${tid}`)));
}

function formatPercentile(set, ns) {
  if (ns === null) return "unknown";
  return `${ns === set.resolution_ns ? "under " : ""}${formatDuration(ns)}`;
}

function setItem(store, set) {
  const kind = set.kind === "stretch" ? `work between waits in ${set.waits_in}` : set.kind;
  const percentiles = [["median", "p50"], ["p90", "p90"], ["p99", "p99"], ["longest", "max"]]
    .map(([label, key]) => `${label} ${formatPercentile(set, set[`${key}_ns`])}`);
  const facts = [
    kind,
    plural(set.count, set.kind === "stretch" ? "time" : "call"),
    ...percentiles,
    set.untimed > 0 && `${formatCount(set.untimed)} not seen to return`,
    set.probe_cost_ns && `timing cost each ${formatDuration(set.probe_cost_ns)}`,
  ];
  return el("li.call",
    el("div.title", nameOf(set.name), el("span.muted", ` ${facts.filter(Boolean).join(" · ")}`)),
    set.caveat && el("p", set.caveat),
    el("div.sides",
      el("div", el("h3", "Durations (bars on a logarithmic scale)"), histogram(set)),
      el("div", el("h3", "Slowest"),
        fillPaged(el("ul.slowest"), set.slowest, (call) => slowItem(store, call),
          { count: ROWS_SHOWN, noun: "call" }))),
    causeList(set));
}

export function mountCalls(store, { calls }) {
  store.watchTab("calls", [], () => byId("calls").firstChild ?? byId("calls").append(
    calls.length === 0
      ? el("p.empty", "No call was timed. To time a function's, record with --calls FUNCTION.")
      : el("p.hint", "Of the whole page, whatever range or thread is chosen."),
    fillPaged(el("ul"), calls, (set) => setItem(store, set), { count: SETS_SHOWN, noun: "kind" })));
}
