// The frames of a selection: from the outermost function down, or from the innermost up.

import { lazyFrame } from "./flame-layout.js";

/** Mostly running ones first, and the heavier before the lighter. */
function sorted(frames) {
  const waits = ({ running, waiting }) => waiting > running;
  return frames.sort((a, b) => waits(a) - waits(b) || b.weight - a.weight);
}

export function topDown({ profile: { tree }, total }) {
  const frameOf = (node, parent) => lazyFrame({
    node,
    parent,
    func: node > 0 ? tree.func[node] : null,
    isInlined: tree.inlined[node] === 1,
    running: total.running[node],
    waiting: total.waiting[node],
    weight: total.sum(node),
  }, (frame) => {
    const children = [];
    for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) {
      if (total.sum(child) > 0) children.push(frameOf(child, frame));
    }
    return sorted(children);
  });
  return frameOf(0, null);
}

/** The first level is the table's self cost. A frame holds `nodes`, each reached from one of `owners`. */
export function bottomUp(selection) {
  const { tree } = selection.profile;
  const self = selection.sumBy(tree.count, (context) => selection.ownerOf(context));
  const split = (parent) => {
    const frames = new Map();
    parent.owners.forEach((owner, i) => {
      const node = parent.parent ? tree.parent[parent.nodes[i]] : owner;
      if (node === 0) return;
      const func = tree.func[node];
      if (!frames.has(func)) {
        const empty = { running: 0, waiting: 0, weight: 0, owners: [], nodes: [] };
        frames.set(func, lazyFrame({ func, parent, isInlined: true, ...empty }, split));
      }
      const frame = frames.get(func);
      frame.owners.push(owner);
      frame.nodes.push(node);
      frame.isInlined &&= tree.inlined[node] === 1;
      frame.running += self.running[owner];
      frame.waiting += self.waiting[owner];
      frame.weight += self.sum(owner);
    });
    return sorted([...frames.values()]);
  };
  const owners = [];
  for (let node = 1; node < tree.count; node++) if (self.sum(node) > 0) owners.push(node);
  return lazyFrame(
    { func: null, parent: null, ...selection.total.at(0), weight: selection.whole, owners }, split);
}
