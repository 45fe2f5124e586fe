// The state of the page as the fragment of its address. Anything there may come from a stranger: a
// value is one of a list, a number, or text that is only ever shown as text.

const choice = (...values) => ({
  initial: values[0],
  parse: (text) => (values.includes(text) ? text : undefined),
});
const words = { initial: "", parse: (text) => text };
const index = { initial: null, parse: (text) => (/^\d{1,10}$/.test(text) ? Number(text) : undefined) };
const flag = { initial: false, parse: (text) => text === "1", format: (value) => (value ? "1" : "0") };

/** In seconds, as --time takes it. */
const range = {
  initial: null,
  parse(text) {
    const [from, to] = text.split(",").map((seconds) => Math.round(1e9 * Number(seconds)));
    return from >= 0 && to > from && Number.isFinite(to) ? [from, to] : undefined;
  },
  format: (value) => value?.map((ns) => (ns / 1e9).toFixed(9).replace(/\.?0+$/, "")).join(","),
};

/** The functions from the root of a flame graph to one of its frames. */
const path = {
  initial: [],
  parse: (text) => (/^[\d.]+$/.test(text) ? text.split(".").map(Number) : undefined),
  format: (value) => value.join("."),
};

const FIELDS = {
  view: choice("cpu", "wait", "wall", "allocated", "peak", "leaked"),
  tab: choice("functions", "lines", "locks", "resources", "waits", "calls"),
  frames: choice("language", "native", "all"),
  graph: choice("down", "up", "chart"),
  kernel: flag,
  pid: index,
  tid: index,
  time: range,
  only: words,
  search: words,
  zoom: path,
  func: index,
  sort: words,
  by: words,
  window: range,
  at: index,
  path: flag,
  order: choice("start", "running", "waiting", "duration", "name"),
  threads: words,
  theme: choice("", "light", "dark"),
};

export const INITIAL = Object.fromEntries(Object.entries(FIELDS).map(([key, { initial }]) => [key, initial]));

function textOf(key, value) {
  return (FIELDS[key].format ?? String)(value);
}

export function isSame(key, a, b) {
  return a === b || (key in FIELDS && textOf(key, a) === textOf(key, b));
}

/** Leaves out what is as in `defaults`. */
export function formatAddress(state, defaults) {
  const pairs = Object.keys(FIELDS)
    .filter((key) => !isSame(key, state[key], defaults[key]))
    .map((key) => [key, textOf(key, state[key])]);
  return `#${new URLSearchParams(pairs)}`.replaceAll("%2C", ",");
}

/** What is missing or makes no sense is as in `defaults`. */
export function parseAddress(hash, defaults) {
  const given = new URLSearchParams(hash.slice(1));
  return Object.fromEntries(Object.entries(FIELDS).map(([key, { parse }]) =>
    [key, (given.has(key) ? parse(given.get(key)) : undefined) ?? defaults[key]]));
}
