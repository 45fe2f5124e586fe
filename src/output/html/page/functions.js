// The table of functions, and the callers and callees of the one that is chosen.

import { byId, costList, costOf, el, functionName } from "./dom.js";
import { formatPlace, formatWeight } from "./format.js";
import { showTable } from "./table.js";

const NEIGHBOURS_SHOWN = 10;

function columnsOf({ profile, selection }) {
  const { functions, objects } = profile;
  const weight = (id, label) => {
    const costs = selection.functions()[id];
    const cell = (func) => costOf(profile, costs.at(func), selection.whole);
    return { id, label, style: "weight", key: (func) => costs.sum(func), cell };
  };
  const name = (func) => el("button", { tabIndex: -1 }, functionName(profile, func));
  const object = (func) => objects[functions[func].object];
  const titled = (func) => el("span", { title: object(func) }, object(func));
  return [
    weight("self", "Self"),
    weight("total", "Total"),
    { id: "name", label: "Function", style: "function", key: (func) => functions[func].name, cell: name },
    { id: "object", label: "Object", style: "object", key: object, cell: titled },
  ];
}

class Functions {
  #store;
  #first;
  /** The functions from which the reader went to a caller or callee, and the one that was reached. */
  #trail = [];

  constructor(store) {
    this.#store = store;
    store.watchTab("functions", ["selection", "marks", "sort"], (state) => this.#showTable(state));
    store.watchTab("functions", ["selection", "marks", "sort", "func"], (state) => this.#showChosen(state));
  }

  #showTable(state) {
    const { profile, selection, marks } = state;
    const { self, total } = selection.functions();
    const rowOf = (func) => {
      const row = el("tr", { onclick: () => this.#store.set({ func }) });
      row.dataset.func = func;
      return row;
    };
    [this.#first] = showTable(this.#store, byId("function-table"), {
      columns: columnsOf(state),
      items: total.ranked().filter((func) => marks === null || marks[func]),
      noun: "function",
      amountOf: (rest) =>
        `${formatWeight(profile, rest.reduce((sum, func) => sum + self.sum(func), 0))} self`,
      rowOf,
    });
  }

  #follow(trail) {
    this.#trail = trail;
    this.#store.set({ func: trail.at(-1) });
    byId("neighbours").querySelector(".subject").focus();
  }

  #neighbourList(noun, costs, whole) {
    const { profile } = this.#store.state;
    const label = (func) =>
      el("button", { onclick: () => this.#follow([...this.#trail, func]) }, functionName(profile, func));
    const list = costList(profile, costs, whole, label, { count: NEIGHBOURS_SHOWN, noun });
    list.classList.add(`${noun}s`);
    return [el("h3.capital", `${noun}s${list.firstChild ? "" : ": none"}`), list];
  }

  #showChosen({ profile, selection, func: chosen }) {
    const func = chosen ?? this.#first;
    for (const row of byId("function-table").querySelectorAll("[data-func]")) {
      row.classList.toggle("chosen", Number(row.dataset.func) === func);
    }
    if (func === undefined) return byId("neighbours").replaceChildren();
    if (this.#trail.at(-1) !== func) this.#trail = [func];

    const { callers, callees } = selection.neighbours(func);
    const { self, total } = selection.functions();
    const subject = profile.functions[func];
    const facts = [
      `${formatWeight(profile, total.sum(func))} in all`,
      subject.isInlined ? "inlined, so its caller has the self cost"
        : `${formatWeight(profile, self.sum(func))} self`,
      profile.objects[subject.object],
      formatPlace(profile, subject),
    ];
    const onclick = () => this.#follow(this.#trail.slice(0, -1));
    return byId("neighbours").replaceChildren(
      ...this.#neighbourList("caller", callers, total.sum(func)),
      el("div.subject", { tabIndex: -1 },
        el("div.name.subject-name", { tabIndex: 0 }, subject.name),
        el("div.muted", facts.filter(Boolean).join(" · ")),
        this.#trail.length > 1 &&
          el("button.link", { onclick }, "← back to ", functionName(profile, this.#trail.at(-2)))),
      ...this.#neighbourList("callee", callees, total.sum(func)));
  }
}

export function mountFunctions(store) {
  return new Functions(store);
}
