// The choice of view, the filters in force, and the search.

import { byId, el, onKeys } from "./dom.js";
import { formatMoment, formatShare, formatWeight, plural } from "./format.js";
import { NO_FILTERS } from "./store.js";

const VIEWS = { cpu: "Running", wait: "Waiting", wall: "Both" };

function mountViews(store) {
  const { profile } = store;
  for (const [view, label] of Object.entries(VIEWS)) {
    const amount = el("span");
    const button = el("button", { onclick: () => store.set({ view }) },
      profile.unit === "ns" ? label : profile.event, amount);
    button.dataset.view = view;
    button.hidden = button.disabled = view !== "cpu" && !profile.hasWaits;
    byId("views").append(button);
    store.watch(["selection"], (state) => {
      button.ariaPressed = state.view === view;
      amount.textContent = formatWeight(profile, state.selection.viewTotals[view]);
    });
  }
}

function activeFilters({ threads, functions, tree, startNs, sliceNs }, { range, thread, zoom }) {
  const moment = (slice) => formatMoment(startNs + slice * sliceNs, sliceNs);
  return [
    range !== null && ["range", `${moment(range[0])} to ${moment(range[1])}`],
    thread !== null && ["thread", `${threads[thread].name} ${threads[thread].tid}`],
    zoom !== 0 && ["zoom", `zoomed to ${functions[tree.func[zoom]].name}`],
  ].filter(Boolean);
}

function mountChips(store) {
  store.watch(["range", "thread", "zoom"], (state) => {
    byId("chips").replaceChildren(...activeFilters(store.profile, state).map(([key, text]) =>
      el("button.clip", {
        id: `${key}-chip`,
        title: `Clear the ${key}`,
        onclick: () => store.set({ [key]: NO_FILTERS[key] }),
      }, text)));
  });
}

function describeMatches(profile, { marks, selection }) {
  if (marks === null) return "";
  const { count, weight } = selection.matches(marks);
  if (weight === 0) return "no match";
  return `${plural(count, "function")}, ${formatWeight(profile, weight)} ` +
    `(${formatShare(weight, selection.whole)})`;
}

function mountSearch(store) {
  const input = byId("search");
  input.addEventListener("input", () => store.set({ search: input.value }));
  onKeys(input, {
    Enter: () => byId("flame").focus(),
    Escape: () => {
      store.set({ search: "" });
      input.blur();
    },
  });
  store.watch(["search", "selection"], (state) => {
    if (input.value !== state.search) input.value = state.search;
    byId("matches").textContent = describeMatches(store.profile, state);
  });
}

export function mountToolbar(store) {
  mountViews(store);
  mountChips(store);
  mountSearch(store);
}
