// The sums behind every section. Nothing here touches the page.

import { RUNNING } from "./data.js";

/** A running and a waiting weight for each of `count` things. */
class Costs {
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

/** Each cell's weight within the chosen thread and range of slices. */
function filterCells({ cells, sliceCount }, { thread, range }) {
  const [from, to] = range ?? [0, sliceCount];
  const weights = new Float64Array(cells.count);
  for (let i = 0; i < cells.count; i++) {
    if (thread !== null && cells.thread[i] !== thread) continue;
    const overlap = Math.min(cells.first[i] + cells.span[i], to) - Math.max(cells.first[i], from);
    if (overlap > 0) weights[i] = cells.weight[i] * (overlap / cells.span[i]);
  }
  return weights;
}

/** The part of the recording that the view, thread and range leave. */
export class Selection {
  constructor(profile, filters) {
    const { cells, tree } = profile;
    this.profile = profile;
    this.weights = filterCells(profile, filters);
    this.view = filters.view;
    this.self = new Costs(tree.count);
    this.total = new Costs(tree.count);

    let running = 0;
    let waiting = 0;
    for (let i = 0; i < cells.count; i++) {
      const weight = this.weights[i];
      if (cells.state[i] === RUNNING) {
        running += weight;
        if (this.inView(i)) this.self.running[cells.node[i]] += weight;
      } else {
        waiting += weight;
        if (this.inView(i)) this.self.waiting[cells.node[i]] += weight;
      }
    }
    this.viewTotals = { cpu: running, wait: waiting, wall: running + waiting };

    for (let node = tree.count - 1; node >= 0; node--) {
      this.total.add(node, this.self, node);
      if (node > 0) this.total.add(tree.parent[node], this.total, node);
    }
    this.whole = this.total.sum(0);
  }

  /** Those with any weight: mostly running ones first, and the heavier before the lighter. */
  children(node) {
    const { end } = this.profile.tree;
    const { total } = this;
    const children = [];
    for (let child = node + 1; child < end[node]; child = end[child]) {
      if (total.sum(child) > 0) children.push(child);
    }
    const waits = (child) => total.waiting[child] > total.running[child];
    return children.sort((a, b) => waits(a) - waits(b) || total.sum(b) - total.sum(a));
  }

  inView(cell) {
    return this.view !== (this.profile.cells.state[cell] === RUNNING ? "wait" : "cpu");
  }

  /** Adds a node's total to a function's. As in the report, a wait ends at the kernel's door. */
  #charge(costs, func, node) {
    costs.running[func] += this.total.running[node];
    if (!this.profile.tree.enteredKernel[node]) costs.waiting[func] += this.total.waiting[node];
  }

  /** Self and total costs by function. A recursive function counts once in its own total. */
  functions() {
    const { tree, functions } = this.profile;
    const self = this.groupCells("owner", functions.length, (i) => this.inView(i));
    const total = new Costs(functions.length);
    const coveredUntil = new Uint32Array(functions.length);
    for (let node = 1; node < tree.count; node++) {
      const func = tree.func[node];
      if (node < coveredUntil[func]) continue;
      coveredUntil[func] = tree.end[node];
      this.#charge(total, func, node);
    }
    return { self, total };
  }

  /** The costs of the calls to and from one function, by the function at the other end. */
  neighbours(func) {
    const { tree, functions } = this.profile;
    const side = () => ({
      costs: new Costs(functions.length),
      coveredUntil: new Uint32Array(functions.length),
    });
    const [callers, callees] = [side(), side()];
    const count = ({ costs, coveredUntil }, other, node) => {
      if (node < coveredUntil[other]) return;
      coveredUntil[other] = tree.end[node];
      this.#charge(costs, other, node);
    };
    for (let node = 1; node < tree.count; node++) {
      const parent = tree.parent[node];
      if (parent === 0) continue;
      if (tree.func[node] === func) count(callers, tree.func[parent], node);
      if (tree.func[parent] === func) count(callees, tree.func[node], node);
    }
    return { callers: callers.costs, callees: callees.costs };
  }

  /** How many of the marked functions appear, and the weight of the stacks that hold any. */
  matches(marks) {
    const { tree } = this.profile;
    const found = new Set();
    let weight = 0;
    for (let node = 1, coveredUntil = 0; node < tree.count; node++) {
      if (!marks[tree.func[node]] || this.total.sum(node) === 0) continue;
      found.add(tree.func[node]);
      if (node < coveredUntil) continue;
      coveredUntil = tree.end[node];
      weight += this.total.sum(node);
    }
    return { count: found.size, weight };
  }

  /** Costs by one column of the cells, in any view, over the cells that `accepts` takes. */
  groupCells(column, count, accepts) {
    const { cells } = this.profile;
    const keys = cells[column];
    const costs = new Costs(count);
    for (let i = 0; i < cells.count; i++) {
      if (this.weights[i] === 0 || !accepts(i)) continue;
      (cells.state[i] === RUNNING ? costs.running : costs.waiting)[keys[i]] += this.weights[i];
    }
    return costs;
  }

  /** Why the stacks through `node` waited. */
  reasons(node) {
    const { cells, tree, reasons } = this.profile;
    const end = tree.end[node];
    const accepts = (i) => cells.state[i] !== RUNNING && cells.node[i] >= node && cells.node[i] < end;
    return this.groupCells("reason", reasons.length, accepts);
  }
}

/** Marks each function whose name holds the text, or matches it if it is a /pattern/. */
export function searchFunctions({ functions }, text) {
  if (text === "") return null;
  const lower = text.toLowerCase();
  let matches = (name) => name.toLowerCase().includes(lower);
  if (/^\/.+\/$/.test(text)) {
    try {
      const pattern = new RegExp(text.slice(1, -1));
      matches = (name) => pattern.test(name);
    } catch {
      // Not a pattern, or not yet: it is searched for as text.
    }
  }
  return Uint8Array.from(functions, ({ name }) => matches(name));
}
