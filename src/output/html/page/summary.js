// The top and the foot of the page: what was recorded, and what was found.

import { bar, byId, el } from "./dom.js";
import { formatCount, formatDuration, formatShare } from "./format.js";
import { STATES, STATE_LABELS } from "./profile.js";
import { NO_FILTERS, OF_ONE_PART } from "./toolbar.js";

/** For each finding that a view shows: the words of its link, that view, and the section to go to. */
const LEADS = {
  "lock-contention": ["Show the locks", { view: "wall", tab: "locks" }, "locks-tab"],
  "deadlock": ["Show those threads and their waits", { view: "wall", tab: "waits" }, "timeline"],
  "stuck": ["Show the waits", { view: "wall", tab: "waits" }, "waits-tab"],
  "memory-growth": ["Show the heap at its peak", { view: "peak", graph: "down" }, "flame"],
  "leak": ["Show what leaked", { view: "leaked", graph: "down" }, "flame"],
  "stalls": ["Show the slowest", { tab: "calls" }, "calls-tab"],
  "mostly-waiting": ["Show the critical path", { view: "wait", tab: "resources", path: true }, "timeline"],
  "cpu-starved": ["Show the waits", { view: "wait", tab: "resources", by: "reason" }, "resources-tab"],
  "cpu-throttled": ["Show the waits", { view: "wait", tab: "resources", by: "reason" }, "resources-tab"],
  "startup-dominates": ["Show the flame graph", { view: "cpu", graph: "down" }, "flame"],
  "truncated-stacks": ["Show them", { search: "[truncated]" }, "flame"],
  "unsampled-time": ["Show it", { view: "cpu", search: "[unsampled]" }, "flame"],
  "kernel-hidden": ["Show its time", { view: "cpu", search: "[kernel]" }, "flame"],
  "missing-symbols": ["Show that code", { search: "/^\\[|\\+0x/" }, "flame"],
  "jit-unnamed": ["Show that code", { search: "/^\\[/" }, "flame"],
};

export function figureList(figures) {
  return figures.filter(Boolean).map(([label, value]) => el("div", el("dt", label), el("dd", value)));
}

function stateSplit({ stateNs }) {
  const whole = stateNs.reduce((sum, ns) => sum + ns, 0);
  const amount = (ns) => ns === null
    ? ["not measured"]
    : [el("b", formatDuration(ns)), ` ${formatShare(ns, whole)}`];
  return [
    bar(STATES.map((name, state) => [name, stateNs[state]]), whole),
    el("ul.legend", STATES.map((name, state) =>
      el("li", el(`i.${name}`), `${STATE_LABELS[state]} `, amount(stateNs[state])))),
  ];
}

function findingItem(store, { deadlockTids, views }, { id, text }) {
  const [words, view, target] = Object.hasOwn(LEADS, id) ? LEADS[id] : [];
  if (!words || (view.view && !views.includes(view.view))) return el("li", text);
  const changes = { ...NO_FILTERS, ...OF_ONE_PART, ...view };
  if (id === "deadlock") changes.threads = `/^(${deadlockTids.join("|")})$/`;
  const onclick = (event) => {
    event.preventDefault();
    store.set(changes);
    byId(target).closest("section").scrollIntoView();
    byId(target).focus();
  };
  return el("li", text.replace(/ See: hotwait .*/, ""), " ",
    el("a", { href: store.addressWith(changes), onclick }, words));
}

export function mountSummary(store, overview) {
  const { wallNs, stateNs, threadCount, processCount, samples, unit, event, filter } = overview;
  byId("figures").append(...figureList([
    ["Elapsed", formatDuration(wallNs)],
    stateNs[0] !== null && wallNs > 0 && ["CPUs busy", (stateNs[0] / wallNs).toFixed(1)],
    processCount > 1 && ["Processes", formatCount(processCount)],
    ["Threads", formatCount(threadCount)],
    ["Samples", formatCount(samples)],
    unit !== "ns" && ["Figures count", event],
  ]));
  byId("states").append(...stateSplit(overview));
  if (filter) {
    byId("findings").append(el("li.scope", "This page holds only what passes ", el("span.name", filter),
      ". Its shares are of that part, not of the whole recording."));
  }
  byId("findings").append(...overview.findings.map((finding) => findingItem(store, overview, finding)));
  byId("facts").textContent = overview.facts.join(" · ");
}
