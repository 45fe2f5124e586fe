// The locks that were waited for: where the waiters stood, and what the holders were doing.

import { RUNNING } from "./data.js";
import { byId, costOf, el, nameOf } from "./dom.js";
import { formatActivity, formatDuration, formatPlace, plural } from "./format.js";

const LOCKS_SHOWN = 20;
const PLACES_SHOWN = 6;
/** As a share of the longest. */
const LEAST_HOLD = 0.01;

function place(profile, line, cost, whole, remark, absence) {
  const site = profile.lines[line];
  return el("li", el("div",
    costOf(profile, cost, whole),
    line === null ? el("span.muted", absence) : nameOf(profile.functions[site.func].name),
    el("span.muted.clip", [site && formatPlace(profile, site), remark].filter(Boolean).join(", "))));
}

function waiterList(profile, selection, lock, whole) {
  const { cells, lines } = profile;
  const costs = selection.groupCells("line", lines.length,
    (i) => cells.lock[i] === lock && cells.state[i] !== RUNNING);
  return el("ul.weighted.waiters", costs.ranked().slice(0, PLACES_SHOWN).map((line) =>
    place(profile, line, costs.at(line), whole)));
}

function holderList(profile, { holders, waitNs }) {
  const shown = holders.slice(0, PLACES_SHOWN).filter(({ ns }) => ns >= LEAST_HOLD * holders[0].ns);
  return el("ul.weighted.holders", shown.map(({ line, reason, unknown, ns }) => {
    const cost = reason === 0 && !unknown ? { running: ns, waiting: 0 } : { running: 0, waiting: ns };
    return place(profile, line, cost, waitNs, line !== null && formatActivity(profile, reason),
      unknown ? "unknown" : "not sampled");
  }));
}

function render(profile, { selection, range, thread }) {
  const { cells, locks } = profile;
  const costs = selection.groupCells("lock", locks.length,
    (i) => cells.lock[i] > 0 && cells.state[i] !== RUNNING);
  const scope = range === null && thread === null ? "" : ", over the whole page";
  const items = costs.ranked().slice(0, LOCKS_SHOWN).map((index) => {
    const lock = locks[index];
    return el("div.lock",
      el("div.title",
        costOf(profile, costs.at(index), selection.viewTotals.wait),
        nameOf(lock.name),
        el("span.muted", `${profile.reasons[lock.kind]} · ${plural(lock.threads, "thread")} · ` +
          `longest wait ${formatDuration(lock.longestNs)}${scope}`)),
      el("div.sides",
        el("div", el("h3", "Waiting in"), waiterList(profile, selection, index, costs.sum(index))),
        lock.hasHolder
          ? el("div", el("h3", `Meanwhile held in${scope}`), holderList(profile, lock))
          : null));
  });
  const absence = profile.hasWaits ? "No thread waited for a lock here." : "Waits were not measured.";
  byId("locks").replaceChildren(...items.length > 0 ? items : [el("p.empty", absence)]);
}

export function mountLocks(store) {
  store.watch(["selection", "tab"], (state) => {
    if (state.tab === "locks") render(store.profile, state);
  });
}
