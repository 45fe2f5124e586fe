// The box that follows the pointer.

import { byId, el, nameOf } from "./dom.js";

const GAP = 14;

/** `rows` are pairs of a label and a value. */
export function factList(rows) {
  return el("dl.facts", rows.flatMap(([label, value]) => [el("dt", label), el("dd", value)]));
}

/** `stack` is a list of names. */
export function showTooltip({ clientX, clientY }, { title, subtitle, rows, stack = [] }) {
  const box = byId("tooltip");
  box.replaceChildren(
    el("div.name.subject-name", title),
    el("div.muted", subtitle),
    factList(rows),
    el("ol.stack", stack.map((name) => el("li", nameOf(name)))));
  box.hidden = false;
  const fitsBelow = clientY + GAP + box.offsetHeight < innerHeight;
  box.style.left = `${Math.max(0, Math.min(clientX + GAP, innerWidth - box.offsetWidth - GAP))}px`;
  box.style.top = `${Math.max(0, fitsBelow ? clientY + GAP : clientY - GAP - box.offsetHeight)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

// What was under the pointer has moved away.
addEventListener("scroll", hideTooltip, true);
