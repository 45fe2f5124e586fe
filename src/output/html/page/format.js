// Numbers as the text reports write them.

const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
const SIZE_UNITS = [[1e12, "TB"], [1e9, "GB"], [1e6, "MB"], [1e3, "kB"]];
const COUNT_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export function formatCount(count) {
  return COUNT_FORMAT.format(count);
}

/** Three significant digits. */
export function formatDuration(ns) {
  for (const [size, unit] of TIME_UNITS) {
    const value = ns / size;
    if (value >= 0.9995) return `${value >= 99.95 ? formatCount(value) : value.toPrecision(3)} ${unit}`;
  }
  return ns < 0.5 ? "0" : `${Math.round(ns)} ns`;
}

/** A moment, with the digits that tell it from one `stepNs` away, in the unit that suits `largestNs`. */
export function formatMoment(ns, stepNs, largestNs = ns) {
  const [size, unit] = TIME_UNITS.find(([each]) => largestNs >= each) ?? TIME_UNITS.at(-1);
  const digits = Math.max(0, Math.ceil(Math.log10(size / Math.max(stepNs, 1)) - 1e-9));
  return `${(ns / size).toFixed(digits)} ${unit}`;
}

export function formatRange([from, to]) {
  const step = (to - from) / 100;
  return `${formatMoment(from, step, to)} to ${formatMoment(to, step)} (${formatDuration(to - from)})`;
}

export function formatSize(bytes) {
  const [size, unit] = SIZE_UNITS.find(([each]) => bytes >= 0.9995 * each) ?? [1, "B"];
  return `${size === 1 ? Math.round(bytes) : Number((bytes / size).toPrecision(3))} ${unit}`;
}

export function formatWeight({ unit }, weight) {
  if (unit === "ns") return formatDuration(weight);
  if (unit === "bytes") return formatSize(weight);
  if (weight < 1e5) return formatCount(weight);
  return weight.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
}

/** "1.20 s (26.8%)" */
export function formatAmount({ profile, whole }, weight) {
  return `${formatWeight(profile, weight)} (${formatShare(weight, whole)})`;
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

export function formatThread({ threads }, thread) {
  return `${threads[thread].name} ${threads[thread].tid}`;
}

export function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}
