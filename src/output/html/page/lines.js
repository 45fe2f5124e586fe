// Self cost by source line. Under a line of a library come the program's own lines that led there.

import { byId, costList, el, functionName, nameOf } from "./dom.js";
import { formatPlace } from "./format.js";

const LINES_SHOWN = 30;
const SITES_SHOWN = 3;

function excerpt({ excerpts, lines }, index) {
  const { firstLine, source } = excerpts[index] ?? {};
  return source && el("div.source.name", source.map((text, offset) =>
    el(firstLine + offset === lines.line[index] ? "div.hot" : "div",
      el("span", `${firstLine + offset}`), text)));
}

/** "cache.c:12 in mix, inlined in crunch" */
export function lineLabel(profile, index) {
  const { func, inlined, file, line } = profile.lines;
  const place = line[index] > 0
    ? el("span.name.place", { title: profile.files[file[index]] },
      formatPlace(profile, { file: file[index], line: line[index] }))
    : el("span.place", "no line");
  return el("span.label", place, el("span.muted", " in "),
    inlined[index] !== func[index] &&
      [nameOf(profile.functions[inlined[index]].name), el("span.muted", ", inlined in ")],
    functionName(profile, func[index]));
}

function siteList(selection, index) {
  const { profile } = selection;
  const { line, site } = profile.contexts;
  const costs = selection.sumBy(profile.lines.count, (i) => (line[i] === index ? site[i] : -1));
  const indexes = costs.ranked().filter((other) => other !== index);
  const label = (other) =>
    el("div.label", el("span.muted", "from "), lineLabel(profile, other), excerpt(profile, other));
  return indexes.length > 0 &&
    costList(profile, costs, selection.whole, label, { count: SITES_SHOWN, noun: "line", indexes });
}

function render({ profile, selection, marks }) {
  const { lines, contexts } = profile;
  const isMarked = (index) => marks[lines.func[index]] || marks[lines.inlined[index]];
  const costs = selection.sumBy(lines.count, (i) => contexts.line[i]);
  const wanted = marks && selection.sumBy(lines.count,
    (i) => (isMarked(contexts.line[i]) || isMarked(contexts.site[i]) ? contexts.line[i] : -1));
  const indexes = costs.ranked().filter((index) => !wanted || wanted.sum(index) > 0);
  const label = (index) =>
    el("div.label", lineLabel(profile, index), excerpt(profile, index), siteList(selection, index));
  const hasLines = lines.line.some((line) => line > 0);
  byId("lines").replaceChildren(el("div",
    !hasLines && el("p.hint", "No line numbers were recorded. Build with -g, or install the debug files."),
    indexes.length === 0 && el("p.empty", "No line matches."),
    costList(profile, costs, selection.whole, label, { count: LINES_SHOWN, noun: "line", indexes })));
}

export function mountLines(store) {
  store.watchTab("lines", ["selection", "marks"], render);
}
