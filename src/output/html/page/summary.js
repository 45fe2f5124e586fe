// The top and the foot of the page: what was recorded, and what was found.

import { STATES, STATE_LABELS } from "./data.js";
import { bar, byId, el } from "./dom.js";
import { formatCount, formatDuration, formatShare } from "./format.js";

function figures({ wallNs, stateNs, threads, samples, unit, event }) {
  return [
    ["Elapsed", formatDuration(wallNs)],
    stateNs[0] !== null && wallNs > 0 && ["CPUs busy", (stateNs[0] / wallNs).toFixed(1)],
    ["Threads", formatCount(threads.length)],
    ["Samples", formatCount(samples)],
    unit !== "ns" && ["Event", event],
  ].filter(Boolean);
}

function stateSplit({ stateNs }) {
  const whole = stateNs.reduce((sum, ns) => sum + ns, 0);
  const amount = (ns) => ns === null
    ? ["not measured"]
    : [el("b", formatDuration(ns)), ` ${formatShare(ns, whole)}`];
  return [
    bar(STATES.map((name, state) => [name, stateNs[state]]), whole),
    el("ul.legend", STATES.map((name, state) =>
      el("li", el("span", el(`i.${name}`)), `${STATE_LABELS[state]} `, amount(stateNs[state])))),
  ];
}

export function mountSummary({ profile }) {
  document.title = `${profile.command} – hotwait`;
  byId("command").textContent = byId("command").title = profile.command;
  byId("figures").append(
    ...figures(profile).map(([label, value]) => el("div", el("dt", label), el("dd", value))));
  byId("states").append(...stateSplit(profile));
  byId("findings").append(...profile.findings.map((text) => el("li", text)));
  byId("facts").textContent = profile.facts.join(" · ");
  byId("state-legend").hidden = byId("waiting-legend").hidden = !profile.hasWaits;
}
