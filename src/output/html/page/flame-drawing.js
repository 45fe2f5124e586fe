// How a flame graph's boxes look. The root is at the top.

import { resetCanvas, themeColours } from "./dom.js";
import { shorten } from "./shorten.js";

export const ROW_HEIGHT = 20;
const PADDING = 5;
const FADED = 0.35;
const ABOVE_ZOOM = 0.55;

/** `paints` are colours' names, each with the share of the width up to which it goes, and its opacity. */
function fillBox(context, colour, { x, width }, y, paints) {
  const inner = width > 3 ? width - 1 : width;
  const opacity = context.globalAlpha;
  for (const [name, share, strength = 1] of paints) {
    if (share === 0) continue;
    context.globalAlpha = opacity * strength;
    context.fillStyle = colour(name);
    if (width < 8 || share < 1) {
      context.fillRect(x, y, inner * share, ROW_HEIGHT - 1);
    } else {
      context.beginPath();
      context.roundRect(x, y, inner, ROW_HEIGHT - 1, 2.5);
      context.fill();
    }
  }
}

export function draw(canvas, rows, { graph, marks, top, height, outlined }) {
  const context = resetCanvas(canvas, height);
  const colour = themeColours();
  const font = `11.5px ${colour("mono")}`;
  Object.assign(context, { font, textBaseline: "middle", strokeStyle: colour("text"), lineWidth: 1.5 });
  const letterWidth = context.measureText("m").width;

  const last = Math.min(rows.length, Math.ceil((top + height) / ROW_HEIGHT));
  for (let depth = Math.max(0, Math.floor(top / ROW_HEIGHT)); depth < last; depth++) {
    const y = depth * ROW_HEIGHT - top;
    for (const box of rows[depth]) {
      const { frame } = box;
      const isHit = Boolean(marks?.[frame.func]);
      context.globalAlpha = marks && !isHit ? FADED : box.isAboveZoom ? ABOVE_ZOOM : 1;
      fillBox(context, colour, box, y, isHit ? [["match", 1]] : graph.paints(frame));

      const room = Math.floor((box.width - 2 * PADDING) / letterWidth);
      context.globalAlpha = 1;
      if (room >= 3) {
        const name = graph.nameOf(frame);
        const remark = frame.isInlined && room > name.length + 9 ? " (inlined)" : "";
        context.font = frame.isInlined ? `italic ${font}` : font;
        context.fillStyle = colour(isHit ? "match-text" : "frame-text");
        const text = shorten(name, room) + remark;
        context.fillText(text, box.x + PADDING, y + ROW_HEIGHT / 2, box.width - PADDING);
      }
      if (box === outlined) {
        context.strokeRect(box.x + 0.75, y + 0.75, Math.max(box.width - 2.5, 1), ROW_HEIGHT - 2.5);
      }
    }
  }
}
