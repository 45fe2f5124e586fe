// The source lines that cost the most. A wait's line is the last in the program's own code.

import { byId, costOf, el, nameOf } from "./dom.js";
import { formatPlace } from "./format.js";

const LINES_SHOWN = 30;

function excerpt({ line, firstLine, source }) {
  if (!source) return null;
  return el("div.source.name", source.map((text, index) =>
    el(firstLine + index === line ? "div.hot" : "div", el("span", `${firstLine + index}`), text)));
}

function render(profile, { selection, marks }) {
  const { lines } = profile;
  const costs = selection.groupCells("line", lines.length, (i) => selection.inView(i));
  const ranked = costs.ranked().filter((index) =>
    lines[index].line > 0 && (marks === null || marks[lines[index].func]));
  const items = ranked.slice(0, LINES_SHOWN).map((index) => el("div.line",
    el("div.title",
      costOf(profile, costs.at(index), selection.whole),
      el("span.name", { title: profile.files[lines[index].file] }, formatPlace(profile, lines[index])),
      el("span.muted.clip", "in ", nameOf(profile.functions[lines[index].func].name))),
    excerpt(lines[index])));
  const absence = lines.some(({ line }) => line > 0)
    ? "No line matches these filters."
    : "No line numbers were recorded. Build with -g, or install the debug files.";
  byId("lines").replaceChildren(...items.length > 0 ? items : [el("p.empty", absence)]);
}

export function mountLines(store) {
  store.watch(["selection", "marks", "tab"], (state) => {
    if (state.tab === "lines") render(store.profile, state);
  });
}
