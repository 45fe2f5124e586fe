// Where the flame graph's frames lie, and how they look. The root is at the top.

import { KINDS } from "./data.js";
import { resetCanvas, themeColours } from "./dom.js";

export const ROW_HEIGHT = 20;
const NARROWEST = 0.5;
const PADDING = 5;
const FADED = 0.25;
const ABOVE_ZOOM = 0.55;

/** Returns, for each depth, the boxes that are wide enough to see, from left to right. */
export function layOut(selection, zoom, width) {
  const { parent, depth } = selection.profile.tree;
  const rows = [];
  for (let node = zoom; rows[0] === undefined; node = parent[node]) {
    rows[depth[node]] = [{ node, x: 0, width }];
  }
  const scale = width / selection.total.sum(zoom);
  for (;;) {
    const row = [];
    for (const box of rows.at(-1)) {
      let { x } = box;
      for (const node of selection.children(box.node)) {
        const size = selection.total.sum(node) * scale;
        if (size >= NARROWEST) row.push({ node, x, width: size });
        x += size;
      }
    }
    if (row.length === 0) return rows;
    rows.push(row);
  }
}

export function frameName({ tree, functions }, node) {
  return node === 0 ? "all" : functions[tree.func[node]].name;
}

/** The left of a frame is its running share, and the right its waiting share. */
function fillFrame(context, colour, selection, { node, x, width }, y) {
  const { tree, functions } = selection.profile;
  const kind = node === 0 ? "label" : KINDS[functions[tree.func[node]].kind];
  const inner = width > 3 ? width - 1 : width;
  const fill = context.createLinearGradient(x, 0, x + inner, 0);
  const split = Math.min(1, selection.total.running[node] / selection.total.sum(node) || 0);
  fill.addColorStop(split, colour(`running-${kind}`) || colour("label"));
  fill.addColorStop(split, colour(`waiting-${kind}`) || colour("label"));
  context.fillStyle = fill;
  context.beginPath();
  context.roundRect(x, y, inner, ROW_HEIGHT - 1, width > 6 ? 2.5 : 0);
  context.fill();
}

export function draw(canvas, rows, { selection, marks, zoom }, { top, height, outlined }) {
  const { profile } = selection;
  const context = resetCanvas(canvas, height);
  const colour = themeColours();
  context.font = `11.5px ${colour("mono")}`;
  context.textBaseline = "middle";
  const letterWidth = context.measureText("m").width;

  const last = Math.min(rows.length, Math.ceil((top + height) / ROW_HEIGHT));
  for (let depth = Math.max(0, Math.floor(top / ROW_HEIGHT)); depth < last; depth++) {
    const y = depth * ROW_HEIGHT - top;
    for (const box of rows[depth]) {
      const faded = marks !== null && !(box.node > 0 && marks[profile.tree.func[box.node]]);
      const opacity = depth < profile.tree.depth[zoom] ? ABOVE_ZOOM : 1;
      context.globalAlpha = faded ? FADED : opacity;
      fillFrame(context, colour, selection, box, y);

      const name = frameName(profile, box.node);
      const room = Math.floor((box.width - 2 * PADDING) / letterWidth);
      context.globalAlpha = faded ? ABOVE_ZOOM : 1;
      context.fillStyle = colour("frame-text");
      if (room >= 3) {
        const text = name.length <= room ? name : `${name.slice(0, room - 1)}…`;
        context.fillText(text, box.x + PADDING, y + ROW_HEIGHT / 2, box.width - PADDING);
      }
      if (box.node === outlined) {
        context.strokeStyle = colour("text");
        context.lineWidth = 1.5;
        context.strokeRect(box.x + 0.75, y + 0.75, Math.max(box.width - 2.5, 1), ROW_HEIGHT - 2.5);
      }
    }
  }
}
