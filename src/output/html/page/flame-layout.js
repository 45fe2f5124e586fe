// Where a flame graph's frames lie. A frame has a `func`, a `weight`, a `parent` and its `children()`.

const NARROWEST = 0.5;

/** The functions from the root to a frame, as the state's `zoom` has them. */
export function pathOf(frame) {
  const path = [];
  for (let at = frame; at.parent; at = at.parent) path.push(at.func);
  return path.reverse();
}

/** A frame whose children `split(frame)` makes when they are first needed. */
export function lazyFrame(fields, split) {
  let children;
  const frame = { ...fields, children: () => (children ??= split(frame)) };
  return frame;
}

/**
 * For each depth, the boxes that are wide enough to see, from left to right. The frames on `zoom`, as
 * far as they exist, fill the width.
 */
export function layOut(root, zoom, width) {
  if (root.weight === 0) return [];
  const rows = [[{ frame: root, x: 0, width }]];
  for (const func of zoom) {
    const frame = rows.at(-1)[0].frame.children().find((child) => child.func === func);
    if (!frame) break;
    rows.at(-1)[0].isAboveZoom = true;
    rows.push([{ frame, x: 0, width }]);
  }
  const scale = width / rows.at(-1)[0].frame.weight;
  for (;;) {
    const row = [];
    for (const box of rows.at(-1)) {
      let { x } = box;
      for (const frame of box.frame.children()) {
        const size = frame.weight * scale;
        if (size >= NARROWEST) row.push({ frame, x, width: size });
        x += size;
      }
    }
    if (row.length === 0) return rows;
    rows.push(row);
  }
}
