// A table that is sorted by the column that the state names, and shown a page at a time.

import { el, fillPaged, onKeys } from "./dom.js";

const ROWS_AT_ONCE = 40;

/** The rows' buttons are one tab stop, among which the arrows move. */
function mountRoving(body) {
  const step = (direction) => ({ target }) =>
    target.closest("tr")[direction]?.querySelector("button")?.focus();
  onKeys(body, { ArrowUp: step("previousElementSibling"), ArrowDown: step("nextElementSibling") });
  body.querySelector("button")?.removeAttribute("tabindex");
}

/**
 * A column has an `id`, a `label`, a class as `style`, `cell(item)` and `key(item)`. Numbers sort from
 * the largest down, and texts from the first letter up. `sort` is an id, after "-" for the reverse.
 */
export function showTable(store, container, { columns, items, noun, amountOf, rowOf = () => el("tr") }) {
  const { sort } = store.state;
  const chosen = columns.find(({ id }) => id === sort.replace(/^-/, "")) ?? columns[0];
  const isReversed = sort.startsWith("-");
  const keyed = items.map((item) => ({ item, key: chosen.key(item) }));
  const sign = (typeof keyed[0]?.key === "string") === isReversed ? -1 : 1;
  const sorted = keyed.sort((a, b) => sign * ((a.key > b.key) - (a.key < b.key))).map(({ item }) => item);

  const header = (column, index) => {
    const onclick = () => {
      store.set({ sort: column === chosen && !isReversed ? `-${column.id}` : column.id });
      container.querySelectorAll("th button")[index].focus();
    };
    const ariaSort = column === chosen ? ["descending", "ascending"][Number(sign > 0)] : null;
    return el(`th.${column.style}`, { ariaSort }, el("button", { onclick }, column.label));
  };
  const render = (item) => {
    const row = rowOf(item);
    row.append(...columns.map(({ style, cell }) => el(`td.${style}`, cell(item))));
    return row;
  };
  const body = fillPaged(el("tbody"), sorted, render, { count: ROWS_AT_ONCE, noun, amountOf });
  mountRoving(body);
  container.replaceChildren(el("table", el("thead", el("tr", columns.map(header))), body));
  container.scrollTop = 0;
  return sorted;
}
