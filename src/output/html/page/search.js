// The search box: what it matches, and what it says about that.

import { byId, onKeys } from "./dom.js";

const SLOW_MS = 30;
const PAUSE_MS = 150;

/** Text, in any case, or several parted by `|`; or a /pattern/. Throws for a bad pattern. */
export function matcherOf(typed) {
  const text = typed.trim();
  const pattern = /^\/(.+)\/(i?)$/.exec(text);
  if (pattern) {
    const expression = new RegExp(pattern[1], pattern[2]);
    return (name) => expression.test(name);
  }
  // In C++, a bar can be the name itself.
  const parts = text.includes("operator|") ? [text] : text.split("|");
  const wanted = parts.map((part) => part.trim().toLowerCase()).filter(Boolean);
  return (name) => wanted.some((part) => name.toLowerCase().includes(part));
}

/** `marks` says for each function whether it matches, and is null without a search. */
export function searchFunctions({ functions }, text) {
  if (text.trim() === "") return { marks: null, searchProblem: "" };
  try {
    const matches = matcherOf(text);
    return { marks: Uint8Array.from(functions, ({ name }) => matches(name)), searchProblem: "" };
  } catch (error) {
    return { marks: null, searchProblem: `bad pattern: ${error.message.split(": ").pop()}` };
  }
}

/** Keeps a text box and one key of the state alike. */
export function bindText(store, input, key) {
  let [tookMs, timer] = [0, null];
  const apply = () => {
    const start = performance.now();
    clearTimeout(timer);
    timer = null;
    input.ariaBusy = false;
    store.set({ [key]: input.value }, key);
    tookMs = performance.now() - start;
  };
  // Where answering is slow, it waits for a pause, so that the letters themselves never lag.
  input.addEventListener("input", () => {
    clearTimeout(timer);
    input.ariaBusy = true;
    if (tookMs < SLOW_MS) apply();
    else timer = setTimeout(apply, PAUSE_MS);
  });
  const flush = () => timer !== null && apply();
  input.addEventListener("blur", flush);
  input.addEventListener("keydown", (event) => ["Enter", "Escape"].includes(event.key) && flush(), true);
  onKeys(input, {
    Escape: () => {
      store.set({ [key]: "" });
      input.blur();
    },
  });
  store.watch([key], (state) => {
    if (input.value !== state[key]) input.value = state[key];
  });
}

/** `describe(state)` says what was found, or is "" for nothing. It is asked when `keys` change. */
export function mountSearch(store, keys, describe) {
  bindText(store, byId("search"), "search");
  store.watch(["marks", "searchProblem", ...keys], (state) => {
    const found = state.marks && describe(state);
    const hint = /[*^$\\]|^\//.test(state.search) && !/^\/.+\/i?$/.test(state.search.trim())
      ? "; a pattern goes between slashes"
      : "";
    byId("matches").textContent = state.marks ? found || `no match${hint}` : state.searchProblem;
    byId("next-match").hidden = !found;
  });
}
