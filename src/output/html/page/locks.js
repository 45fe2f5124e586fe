// The locks that were waited for: where the waiters stood, and what the holders were doing.

import { byId, costList, el, fillPaged, nameOf } from "./dom.js";
import { formatDuration, formatPlace, formatThread, plural } from "./format.js";
import { holdersOf } from "./holders.js";
import { BLOCKED, pathTo } from "./profile.js";
import { Costs } from "./query.js";

const LOCKS_SHOWN = 8;
const PLACES_SHOWN = 6;
const THREADS_SHOWN = 4;

/** By a lock's `isContention`. */
const GROUPS = [
  [true, "Contended locks"],
  [null, "Futexes of unknown kind"],
  [false, "Waits for work or for other threads (not contention)"],
];

/** "db_lock db.c:12 ← save_user ← main" */
function placeOf({ chains, tree, lines, functions, files }, chain, isUnknown = false) {
  if (chain === 0) return [nameOf(isUnknown ? "unknown" : "code that no sample caught")];
  const [name, ...callers] = pathTo(tree, chains.node[chain]).slice(-1 - chains.callers[chain]).reverse()
    .map((node) => nameOf(functions[tree.func[node]].name));
  const place = { file: lines.file[chains.line[chain]], line: lines.line[chains.line[chain]] };
  return [
    name,
    el("span.muted",
      place.line > 0 && ` ${formatPlace({ files }, place)}`, callers.flatMap((caller) => [" ← ", caller])),
  ];
}

/** `threads` maps each to its time. Thread 0 is one that is not known. */
function threadList(store, threads) {
  const { profile } = store.state;
  const item = ([thread, ns]) => el("li",
    thread === 0 ? "unknown" : el("button.link",
      { onclick: () => store.set({ tid: profile.threads[thread].tid, pid: null }) },
      formatThread(profile, thread)),
    el("span.muted", ` ${formatDuration(ns)}`));
  return fillPaged(el("ul.threads"), [...threads].sort((a, b) => b[1] - a[1]), item,
    { count: THREADS_SHOWN, noun: "thread" });
}

function waiterSide(store, lock, tally, whole) {
  const { profile, selection } = store.state;
  const { contexts, chains } = profile;
  const costs = selection.sumBy(chains.count,
    (i) => (contexts.lock[i] === lock && contexts.state[i] === BLOCKED ? contexts.chain[i] : -1), "wait");
  return el("div.waiters", el("h4", "Waiters"), threadList(store, tally.threads),
    costList(profile, costs, whole, (chain) => el("span.label", placeOf(profile, chain)),
      { count: PLACES_SHOWN, noun: "place" }));
}

function holderSide(store, lock, whole) {
  const { profile, selection } = store.state;
  const { places, threads } = holdersOf(selection, lock);
  const costs = new Costs(places.length);
  places.forEach(({ chain, reason, ns }, index) => {
    (chain > 0 && reason === 0 ? costs.running : costs.waiting)[index] = ns;
  });
  const label = (index) => {
    const { chain, reason, isUnknown } = places[index];
    return el("span.label", (chain > 0 || reason > 0) && el("span.muted", `${profile.reasons[reason]} in `),
      placeOf(profile, chain, isUnknown));
  };
  const isPart = ["time", "pid", "tid"].some((key) => store.state[key] !== null);
  const title = `Its holder meanwhile${isPart ? " (shares estimated for this part)" : ""}`;
  return el("div.holders", el("h4", title), threadList(store, threads),
    costList(profile, costs, whole, label, { count: PLACES_SHOWN, noun: "place" }));
}

function lockLabel(store, index, { running, waiting }, tally) {
  const { locks, reasons } = store.state.profile;
  const lock = locks[index];
  const facts = [
    reasons[lock.kind],
    tally && `${plural(tally.count, "wait")} by ${plural(tally.threads.size, "thread")}`,
    tally && `longest ${formatDuration(tally.longest)}`,
    running > 0 && `${formatDuration(running)} of CPU time in the kernel`,
  ];
  return el("div.label.lock",
    el("div.title", nameOf(lock.name), el("span.muted", ` ${facts.filter(Boolean).join(" · ")}`)),
    tally && el("div.sides",
      waiterSide(store, index, tally, waiting),
      lock.isContention && holderSide(store, index, waiting)));
}

function render(store) {
  const { profile, selection } = store.state;
  const { contexts, locks } = profile;
  const all = selection.sumBy(locks.length, (i) => contexts.lock[i] || -1, "wall");
  const waited = Object.assign(new Costs(locks.length), { waiting: all.waiting });
  const ranked = all.ranked().sort((a, b) => waited.sum(b) - waited.sum(a));
  const tallies = selection.countWaits(contexts.lock);
  const label = (index) => lockLabel(store, index, all.at(index), tallies.get(index));
  const groups = GROUPS.flatMap(([isContention, title]) => {
    const indexes = ranked.filter((index) => locks[index].isContention === isContention);
    return indexes.length === 0 ? [] : [
      el("h3", title),
      costList(profile, waited, selection.viewTotals.wait, label,
        { count: LOCKS_SHOWN, noun: "lock", indexes }),
    ];
  });
  const absence = profile.hasWaits && profile.unit === "ns"
    ? "No thread was seen waiting for a lock here."
    : "This view does not hold the time of waits.";
  byId("locks").replaceChildren(...groups.length > 0 ? groups : [el("p.empty", absence)]);
}

export function mountLocks(store) {
  store.watchTab("locks", ["selection"], () => render(store));
}
