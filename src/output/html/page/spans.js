// Where each cell lies on its thread's track, and what there is to say about it.

import { formatDuration, formatMoment, formatThread, formatWeight } from "./format.js";
import { MERGED, RUNNING, UNFINISHED, pathTo } from "./profile.js";

/** A sample reaches back to what came before it, if that ended within this many of its periods. */
const REACH = 1.5;

/**
 * `from` and `to` for each of a thread's cells, counted from its first, and the latest `to` so far as
 * `reach`. A running sample is an instant, and is drawn over the time that it stands for.
 */
export function spansOf({ cells, contexts, sliceNs, unit }, thread) {
  if (thread.spans) return thread.spans;
  const count = thread.last - thread.first;
  const [from, to, reach] = [new Float64Array(count), new Float64Array(count), new Float64Array(count)];
  const { start, length, flags, weight, context } = cells;
  for (let i = 0, latest = thread.startNs; i < count; i++) {
    const cell = thread.first + i;
    from[i] = start[cell];
    to[i] = start[cell] + (flags[cell] & MERGED ? sliceNs : length[cell]);
    if (to[i] === from[i] && unit === "ns") {
      from[i] = Math.min(start[cell], start[cell] - latest < REACH * weight[cell]
        ? latest
        : start[cell] - weight[cell]);
      const waitsNext = i + 1 < count && contexts.state[context[cell + 1]] !== RUNNING;
      if (waitsNext && start[cell + 1] - start[cell] < weight[cell]) to[i] = start[cell + 1];
    }
    reach[i] = latest = Math.max(latest, to[i]);
  }
  thread.spans = { count, from, to, reach };
  return thread.spans;
}

/** The first span that ends at `ns` or later. */
export function firstReaching({ count, reach }, ns) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (reach[middle] < ns) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The cell that has the most of the time within `slack` of `ns`, or null. */
export function cellAt(profile, thread, ns, slack) {
  const spans = spansOf(profile, thread);
  const { count, from, to } = spans;
  let [best, most] = [null, -1];
  for (let i = firstReaching(spans, ns - slack); i < count && from[i] <= ns + slack; i++) {
    const overlap = Math.min(to[i], ns + slack) - Math.max(from[i], ns - slack);
    const density = Math.min(1, profile.cells.weight[thread.first + i] / (to[i] - from[i]));
    if (overlap >= 0 && overlap * density > most) [best, most] = [thread.first + i, overlap * density];
  }
  return best;
}

function isSingleWait({ cells, contexts }, cell) {
  return contexts.state[cells.context[cell]] !== RUNNING && !(cells.flags[cell] & MERGED);
}

/** As it is drawn; for a piece of a wait, the whole wait. */
export function spanRange(profile, cell) {
  if (isSingleWait(profile, cell)) return waitRange(profile, cell);
  const thread = profile.threads[profile.cells.thread[cell]];
  const { from, to } = spansOf(profile, thread);
  return [from[cell - thread.first], to[cell - thread.first]];
}

/** The last piece of the wait that `cell` is a piece of. */
function lastPiece(profile, cell) {
  const { cells } = profile;
  let last = cell;
  const end = profile.threads[cells.thread[cell]].last;
  for (let next = cell + 1; cells.flags[last] & UNFINISHED && next < end; next++) {
    // Time that no sample saw may be booked in the midst of a wait.
    if (!isSingleWait(profile, next)) continue;
    if (cells.earlier[next] === 0) break;
    last = next;
  }
  return last;
}

function waitRange(profile, cell) {
  const { start, length, earlier } = profile.cells;
  const last = lastPiece(profile, cell);
  return [Math.max(0, start[last] - earlier[last]), start[last] + length[last]];
}

export function wakerOf(profile, cell) {
  return profile.cells.waker[lastPiece(profile, cell)];
}

export function labelOf({ contexts, texts }, context, label) {
  return texts[contexts[label]?.[context] ?? 0];
}

function timeRows(profile, cell) {
  const { cells, contexts, sliceNs } = profile;
  const weight = formatWeight(profile, cells.weight[cell]);
  if (cells.flags[cell] & MERGED) {
    return [["merged", `${weight} within ${formatDuration(sliceNs)} from ` +
      formatMoment(cells.start[cell], sliceNs)]];
  }
  if (contexts.state[cells.context[cell]] === RUNNING) {
    return [["sampled at", formatMoment(cells.start[cell], 1e3)], ["stands for", weight]];
  }
  const [from, to] = waitRange(profile, cell);
  const isSampled = profile.unit === "ns" && cells.weight[cell] > 1.05 * cells.length[cell];
  return [
    ["length", formatDuration(to - from) +
      (cells.flags[lastPiece(profile, cell)] & UNFINISHED ? ", and it went on" : "")],
    ["from", formatMoment(from, (to - from) / 100)],
    isSampled && ["stands for", `${weight} of such waits`],
  ];
}

/** As a tooltip takes it. The stack has the innermost function first, and is split at the kernel. */
export function describeCell(profile, cell) {
  const { cells, contexts, locks, labels, tree, functions } = profile;
  const context = cells.context[cell];
  const lock = locks[contexts.lock[context]];
  const holder = cells.holder[cell];
  const hasHolder = lock?.isContention && isSingleWait(profile, cell);
  const waker = wakerOf(profile, cell);
  const namesTo = (leaf) => pathTo(tree, leaf).map((node) => functions[tree.func[node]].name).reverse();
  const stack = namesTo(contexts.node[context]);
  return {
    title: profile.reasons[contexts.reason[context]],
    subtitle: formatThread(profile, cells.thread[cell]),
    rows: [
      ...timeRows(profile, cell),
      ...labels.map((label) => [label, labelOf(profile, context, label)]),
      (hasHolder || holder > 0) &&
        [hasHolder ? "held by" : "waits for", holder > 0 ? formatThread(profile, holder) : "unknown"],
      waker > 0 && ["woken by", formatThread(profile, waker)],
    ].filter((row) => row && row[1]),
    stack,
    kernelStack: namesTo(contexts.node[context] + contexts.kernelOffset[context]).slice(0, -stack.length),
  };
}
