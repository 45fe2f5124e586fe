// The box that follows the pointer.

import { byId, el } from "./dom.js";

const GAP = 14;

/** `rows` are pairs of a label and a value. */
export function fillTooltip(title, subtitle, rows) {
  byId("tooltip").replaceChildren(
    el("div.name", title),
    el("div.muted", subtitle),
    el("dl", rows.flatMap(([label, value]) => [el("dt", label), el("dd", value)])));
}

export function moveTooltip({ clientX, clientY }) {
  const box = byId("tooltip");
  box.hidden = false;
  const fitsBelow = clientY + GAP + box.offsetHeight < innerHeight;
  box.style.left = `${Math.max(0, Math.min(clientX + GAP, innerWidth - box.offsetWidth - GAP))}px`;
  box.style.top = `${fitsBelow ? clientY + GAP : clientY - GAP - box.offsetHeight}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
