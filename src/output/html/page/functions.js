// The table of functions, and the callers and callees of the one that is chosen.

import { byId, costOf, el, nameOf } from "./dom.js";
import { formatPlace, formatWeight, plural } from "./format.js";

const ROWS_AT_ONCE = 100;
const NEIGHBOURS_SHOWN = 10;

/** Weights sort from the largest down, and names from the first letter up. */
const COLUMNS = [
  { label: "Self", style: "weight", key: (func, { costs }) => -costs.self.sum(func) },
  { label: "Total", style: "weight", key: (func, { costs }) => -costs.total.sum(func) },
  { label: "Function", style: "function", key: (func, { profile }) => profile.functions[func].name },
  {
    label: "Object",
    style: "object",
    key: (func, { profile }) => profile.objects[profile.functions[func].object],
  },
];

class FunctionTable {
  #store;
  #column = COLUMNS[0];
  #reversed = false;
  #limit = ROWS_AT_ONCE;
  #costs;
  #rows = new Map();

  constructor(store) {
    this.#store = store;
    store.watch(["selection", "marks"], ({ selection }) => {
      this.#costs = selection.functions();
      this.#render();
    });
    store.watch(["func"], () => this.#showChosen());
  }

  #sorted() {
    const { profile, state: { marks } } = this.#store;
    const facts = { profile, costs: this.#costs };
    const sign = this.#reversed ? -1 : 1;
    return this.#costs.total.ranked()
      .filter((func) => marks === null || marks[func])
      .map((func) => ({ func, key: this.#column.key(func, facts) }))
      .sort((a, b) => sign * ((a.key > b.key) - (a.key < b.key)))
      .map(({ func }) => func);
  }

  #header(column, index) {
    const onclick = () => {
      this.#reversed = column === this.#column && !this.#reversed;
      this.#column = column;
      this.#render();
      byId("function-table").querySelectorAll("th button")[index].focus();
    };
    const header = el(`th.${column.style}`, el("button", { onclick }, column.label));
    if (column === this.#column) {
      header.ariaSort = (column.style === "weight") === this.#reversed ? "ascending" : "descending";
    }
    return header;
  }

  #row(func) {
    const { profile, state: { selection } } = this.#store;
    const { name, object } = profile.functions[func];
    return el("tr", { onclick: () => this.#store.set({ func }) },
      el("td", costOf(profile, this.#costs.self.at(func), selection.whole)),
      el("td", costOf(profile, this.#costs.total.at(func), selection.whole)),
      el("td", el("button.name.clip", { title: name }, name)),
      el("td.object.muted.clip", profile.objects[object]));
  }

  #render() {
    const sorted = this.#sorted();
    this.#rows = new Map(sorted.slice(0, this.#limit).map((func) => [func, this.#row(func)]));
    const left = sorted.length - this.#rows.size;
    const onclick = () => {
      this.#limit *= 4;
      this.#render();
    };
    byId("function-table").replaceChildren(
      el("table",
        el("thead", el("tr", COLUMNS.map((column, index) => this.#header(column, index)))),
        el("tbody", [...this.#rows.values()])),
      left > 0 ? el("button.quiet", { onclick }, `${plural(left, "function")} not shown: more`) : "");
    this.#showChosen();
  }

  #neighbourList(title, costs, whole) {
    const { profile } = this.#store;
    const ranked = costs.ranked();
    const items = ranked.slice(0, NEIGHBOURS_SHOWN).map((func) => {
      const onclick = () => {
        this.#store.set({ func });
        byId("neighbours").querySelector(".subject").focus();
      };
      return el("li", el("button", { onclick },
        costOf(profile, costs.at(func), whole), nameOf(profile.functions[func].name)));
    });
    const left = ranked.length - items.length;
    return [
      el("h3", `${title}${items.length > 0 ? "" : ": none"}${left > 0 ? ` (${left} more not shown)` : ""}`),
      el(`ul.weighted.${title.toLowerCase()}`, items),
    ];
  }

  #showChosen() {
    const { profile, state } = this.#store;
    const hasWeight = state.func !== null && this.#costs.total.sum(state.func) > 0;
    const func = hasWeight ? state.func : this.#rows.keys().next().value;
    for (const [other, row] of this.#rows) row.classList.toggle("chosen", other === func);
    if (func === undefined) return byId("neighbours").replaceChildren();

    const { callers, callees } = state.selection.neighbours(func);
    const total = this.#costs.total.sum(func);
    const facts = [
      `${formatWeight(profile, total)} in all`,
      `${formatWeight(profile, this.#costs.self.sum(func))} self`,
      formatPlace(profile, profile.functions[func]),
    ];
    return byId("neighbours").replaceChildren(
      ...this.#neighbourList("Callers", callers, total),
      el("div.subject", { tabIndex: -1 },
        el("div.name", profile.functions[func].name),
        el("div.muted", facts.filter(Boolean).join(" · "))),
      ...this.#neighbourList("Callees", callees, total));
  }
}

export function mountFunctions(store) {
  return new FunctionTable(store);
}
