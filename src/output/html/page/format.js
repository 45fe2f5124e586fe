// Numbers as the text reports write them.

const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];

export function formatCount(count) {
  return Math.round(count).toLocaleString("en-US");
}

/** Three significant digits. */
export function formatDuration(ns) {
  for (const [size, unit] of TIME_UNITS) {
    const value = ns / size;
    if (value >= 0.9995) return `${value >= 99.95 ? formatCount(value) : value.toPrecision(3)} ${unit}`;
  }
  return ns < 0.5 ? "0" : `${Math.round(ns)} ns`;
}

/** A moment, with the digits that tell it from one `stepNs` away. */
export function formatMoment(ns, stepNs) {
  const digits = Math.max(0, Math.ceil(9 - Math.log10(stepNs) - 1e-9));
  return `${(ns / 1e9).toFixed(digits)} s`;
}

export function formatWeight({ unit }, weight) {
  if (unit === "ns") return formatDuration(weight);
  return weight.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
}

export function formatShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.05) return "<0.1%";
  return `${percent.toFixed(percent >= 99.95 || percent === 0 ? 0 : 1)}%`;
}

export function formatPlace({ files }, { file, line }) {
  const name = files[file].split("/").pop();
  return line > 0 ? `${name}:${line}` : name;
}

/** What a thread was doing, by its reason for waiting. The first two reasons speak for themselves. */
export function formatActivity({ reasons }, reason) {
  return ["running", "waiting for a CPU"][reason] ?? `blocked: ${reasons[reason]}`;
}

export function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}
