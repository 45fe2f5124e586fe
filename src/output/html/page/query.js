// The sums behind every section. Nothing here touches the page, or decides what a sample means.

import { BLOCKED, MERGED, RUNNING, chosenThreads } from "./profile.js";

const ALL_TIME = [0, Infinity];

/** A running and a waiting weight for each of `count` things. */
export class Costs {
  constructor(count) {
    this.running = new Float64Array(count);
    this.waiting = new Float64Array(count);
  }

  add(index, source, from) {
    this.running[index] += source.running[from];
    this.waiting[index] += source.waiting[from];
  }

  at(index) {
    return { running: this.running[index], waiting: this.waiting[index] };
  }

  sum(index) {
    return this.running[index] + this.waiting[index];
  }

  /** The indexes that have any weight, heaviest first. */
  ranked() {
    const indexes = [];
    for (let i = 0; i < this.running.length; i++) if (this.sum(i) > 0) indexes.push(i);
    return indexes.sort((a, b) => this.sum(b) - this.sum(a));
  }
}

/** The share of a stretch that lies in a range. An instant is in it or not. */
export function shareWithin(start, length, from, to) {
  if (length === 0) return start >= from && start < to ? 1 : 0;
  return Math.max(0, Math.min(start + length, to) - Math.max(start, from)) / length;
}

/** `only` is "label:value". Returns whether each context passes, or null if all do. */
function maskContexts({ contexts, labels, texts }, only) {
  const label = labels.find((name) => only.startsWith(`${name}:`));
  if (label === undefined) return null;
  const text = texts.indexOf(only.slice(label.length + 1));
  return Uint8Array.from(contexts[label], (id) => id === text);
}

/** The part of the recording that the filters leave. */
export class Selection {
  #mask;
  #functions;
  #neighbours;
  #filters;

  constructor(profile, filters) {
    const { contexts } = profile;
    this.profile = profile;
    this.view = filters.view;
    this.showsKernel = filters.kernel;
    this.#filters = { pid: filters.pid, tid: filters.tid };
    // The heap's peak within a range is another moment, whose blocks the page does not have.
    this.range = (!profile.isOneMoment && filters.time) || ALL_TIME;
    this.#mask = maskContexts(profile, filters.only);

    /** By context, in every view. */
    const weights = this.weights = this.#sumCells();
    const sums = [0, 0, 0];
    for (let i = 0; i < contexts.count; i++) sums[contexts.state[i]] += weights[i];
    this.viewTotals = { cpu: sums[0], wait: sums[1] + sums[2], wall: sums[0] + sums[1] + sums[2] };
    this.total = this.#sumTree();
    this.whole = this.total.sum(0);
  }

  get threads() {
    return chosenThreads(this.profile, this.#filters);
  }

  #sumCells() {
    const { contexts, cells } = this.profile;
    const isWhole = this.range === ALL_TIME && this.#mask === null;
    if (isWhole && this.#filters.pid === null && this.#filters.tid === null) return contexts.weight;
    const weights = new Float64Array(contexts.count);
    const { context, weight } = cells;
    for (const { first, last } of this.threads) {
      for (let i = first; i < last; i++) weights[context[i]] += isWhole ? weight[i] : this.weightOf(i);
    }
    return weights;
  }

  #sumTree() {
    const { count, parent } = this.profile.tree;
    const total = this.sumBy(count, (context) => this.leafOf(context));
    const { running, waiting } = total;
    for (let node = count - 1; node > 0; node--) {
      running[parent[node]] += running[node];
      waiting[parent[node]] += waiting[node];
    }
    return total;
  }

  /** How much of a cell of a chosen thread is selected. */
  weightOf(cell) {
    const { cells, sliceNs, unit } = this.profile;
    if (this.#mask?.[cells.context[cell]] === 0) return 0;
    const length = cells.flags[cell] & MERGED ? sliceNs : cells.length[cell];
    const share = shareWithin(cells.start[cell], length, this.range[0], this.range[1]);
    return cells.weight[cell] * (unit === "ns" ? share : Math.ceil(share));
  }

  /** The node where a context's stack ends. */
  leafOf(context) {
    const { node, kernelOffset } = this.profile.contexts;
    return this.showsKernel ? node[context] + kernelOffset[context] : node[context];
  }

  /** The node that has a context's self cost: that of the function which holds the code. */
  ownerOf(context) {
    const { contexts, tree } = this.profile;
    let node = this.leafOf(context);
    if (node !== contexts.node[context]) return node;
    for (let levels = contexts.inlinedLevels[context]; levels > 0; levels--) node = tree.parent[node];
    return node;
  }

  /** Costs by the index that `keyOf` gives a context. One below 0 leaves the context out. */
  sumBy(count, keyOf, view = this.view) {
    const { state } = this.profile.contexts;
    const { weights } = this;
    const costs = new Costs(count);
    const [hasRunning, hasWaiting] = [view !== "wait", view !== "cpu"];
    for (let i = 0; i < weights.length; i++) {
      const runs = state[i] === RUNNING;
      if (weights[i] === 0 || !(runs ? hasRunning : hasWaiting)) continue;
      const key = keyOf(i);
      if (key >= 0) (runs ? costs.running : costs.waiting)[key] += weights[i];
    }
    return costs;
  }

  /** Self and total costs by function. A recursive function counts once in its own total. */
  functions() {
    if (this.#functions) return this.#functions;
    const { tree: { count, func, end }, functions } = this.profile;
    const self = this.sumBy(functions.length, (context) => func[this.ownerOf(context)]);
    const total = new Costs(functions.length);
    const coveredUntil = new Int32Array(functions.length);
    for (let node = 1; node < count; node++) {
      if (node < coveredUntil[func[node]]) continue;
      coveredUntil[func[node]] = end[node];
      total.add(func[node], this.total, node);
    }
    this.#functions = { self, total };
    return this.#functions;
  }

  /** The costs of the calls to and from one function, by the function at the other end. */
  neighbours(subject) {
    if (this.#neighbours?.subject === subject) return this.#neighbours;
    const { tree: { count, func, parent, end }, functions } = this.profile;
    const side = () => ({ costs: new Costs(functions.length), until: new Int32Array(functions.length) });
    const [callers, callees] = [side(), side()];
    const add = ({ costs, until }, other, node) => {
      if (node < until[other]) return;
      until[other] = end[node];
      costs.add(other, this.total, node);
    };
    const calls = [];
    for (let node = 1; node < count; node++) {
      if (func[node] !== subject) continue;
      if (parent[node] > 0) add(callers, func[parent[node]], node);
      for (let child = node + 1; child < end[node]; child = end[child]) calls.push(child);
    }
    for (const node of Int32Array.from(calls).sort()) add(callees, func[node], node);
    this.#neighbours = { subject, callers: callers.costs, callees: callees.costs };
    return this.#neighbours;
  }

  /** The weight of the stacks that hold any marked function, and the heaviest node of one. */
  matches(marks) {
    const { count, func, end } = this.profile.tree;
    let [weight, heaviest] = [0, 0];
    for (let node = 1; node < count; node = marks[func[node]] ? end[node] : node + 1) {
      if (!marks[func[node]]) continue;
      weight += this.total.sum(node);
      if (heaviest === 0 || this.total.sum(node) > this.total.sum(heaviest)) heaviest = node;
    }
    return { weight, heaviest };
  }

  /** Calls `visit(cell, weight)` for each selected wait, in any view. */
  forEachWait(visit) {
    const { cells, contexts } = this.profile;
    for (const { first, last } of this.threads) {
      for (let cell = first; cell < last; cell++) {
        const weight = contexts.state[cells.context[cell]] === RUNNING ? 0 : this.weightOf(cell);
        if (weight > 0) visit(cell, weight);
      }
    }
  }

  /** How often and how long threads waited, by a column of the contexts. */
  countWaits(column) {
    const { cells, contexts, waitParts } = this.profile;
    const tallies = new Map();
    this.forEachWait((cell, weight) => {
      const context = cells.context[cell];
      const key = column[context];
      if (!tallies.has(key)) tallies.set(key, { blocked: 0, runnable: 0, longest: 0, threads: new Map() });
      const tally = tallies.get(key);
      const length = (cells.length[cell] * weight) / cells.weight[cell];
      tally[contexts.state[context] === BLOCKED ? "blocked" : "runnable"] += cells.waits[cell] / waitParts;
      tally.longest = Math.max(tally.longest, cells.earlier[cell] + length);
      tally.threads.set(cells.thread[cell], (tally.threads.get(cells.thread[cell]) ?? 0) + weight);
    });
    for (const tally of tallies.values()) {
      tally.count = Math.max(1, Math.round(tally.blocked || tally.runnable));
    }
    return tallies;
  }
}
