// A recording's tables, with what follows from them. src/output/html/page.h explains them.

export const RUNNING = 0;
export const BLOCKED = 2;
export const STATES = ["running", "runnable", "blocked"];
export const STATE_LABELS = ["running", "waiting for a CPU", "blocked"];
export const KINDS = ["user", "library", "kernel", "label"];
export const MERGED = 1;
export const UNFINISHED = 2;

/** Nodes come in preorder, so the subtree of node `n` is every node from `n` up to `end[n]`. */
function linkTree(tree) {
  const { count, climb } = tree;
  const parent = new Int32Array(count);
  const end = new Int32Array(count).fill(count);
  for (let node = 1; node < count; node++) {
    let above = node - 1;
    for (let steps = climb[node]; steps > 0; steps--) {
      end[above] = node;
      above = parent[above];
    }
    parent[node] = above;
  }
  Object.assign(tree, { parent, end });
}

/** Gives each cell its start and weight, and each thread its cells and their sums. */
function placeCells({ cells, threads, contexts }) {
  const { count, gap, length, context, weight: stored } = cells;
  const start = new Float64Array(count);
  const weight = new Float64Array(count);
  const sums = new Float64Array(STATES.length);
  let cell = 0;
  threads.forEach((thread, index) => {
    const first = cell;
    sums.fill(0);
    while (cell < count && cells.thread[cell] === index) {
      start[cell] = gap[cell] + (cell > first ? start[cell - 1] : 0);
      weight[cell] = stored[cell] || length[cell];
      sums[contexts.state[context[cell]]] += weight[cell];
      cell++;
    }
    Object.assign(thread, { first, last: cell, running: sums[0], waiting: sums[1] + sums[2] });
  });
  Object.assign(cells, { start, weight });
}

/** Marks the functions whose name alone does not tell them apart. */
function markNamesakes({ functions }) {
  const firsts = new Map();
  for (const func of functions) {
    const first = firsts.get(func.name);
    if (first) first.hasNamesake = func.hasNamesake = true;
    else firsts.set(func.name, func);
  }
}

export function prepareProfile(part) {
  linkTree(part.tree);
  markNamesakes(part);
  part.threads.forEach((thread, index) => Object.assign(thread, { index }));
  part.contexts.weight = new Float64Array(part.contexts.weight);
  return part;
}

export function addDetails(profile, details) {
  for (const { name } of details.tables) profile[name] = { ...profile[name], ...details[name] };
  placeCells(profile);
}

/** The nodes from the root's child down to `node`. */
export function pathTo({ parent }, node) {
  const path = [];
  for (let at = node; at > 0; at = parent[at]) path.push(at);
  return path.reverse();
}

/** The threads that the choice of process and thread leaves. */
export function chosenThreads({ threads }, { pid, tid }) {
  return threads.filter((thread) => thread.last > thread.first &&
    (pid === null || thread.pid === pid) && (tid === null || thread.tid === tid));
}
