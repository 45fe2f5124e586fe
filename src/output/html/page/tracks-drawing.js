// How the timeline's tracks look: each thread's states, the critical path, and who woke whom.

import { resetCanvas, themeColours } from "./dom.js";
import { firstReaching, spanRange, spansOf, wakerOf } from "./spans.js";

export const TRACK_HEIGHT = 18;
/** With more waits in sight, only the chosen one's waker is drawn. */
const WAKES_MAX = 60;
const KEPT_COLUMNS = 20000;

/** Each colour's name, its words in the legend, and its reasons. The last takes all the others. */
export const TRACK_KINDS = [
  ["running", "running", ["running"]],
  ["runnable", "waiting for a CPU", ["waiting for a CPU", "throttled"]],
  ["on-lock", "lock", ["mutex", "rwlock", "kernel lock", "file lock"]],
  ["on-disk", "disk", ["disk", "page fault"]],
  ["on-input", "network, pipe", ["socket", "pipe", "poll", "terminal"]],
  ["on-sleep", "sleep", ["sleep"]],
  ["on-other", "other waits", []],
];

/** The index in TRACK_KINDS of each context. */
export function kindsOf(profile) {
  const byReason = profile.reasons.map((name) => {
    const kind = TRACK_KINDS.findIndex(([, , reasons]) => reasons.includes(name));
    return kind < 0 ? TRACK_KINDS.length - 1 : kind;
  });
  profile.trackKinds ??= new Uint8Array(profile.contexts.reason.map((reason) => byReason[reason]));
  return profile.trackKinds;
}

/** For each kind, the weight in each pixel's column. */
function sumColumns(profile, thread, [windowFrom, windowTo], width) {
  const sums = new Float64Array(TRACK_KINDS.length * width);
  const spans = spansOf(profile, thread);
  const { count, from, to } = spans;
  const { weight, context, length, flags } = profile.cells;
  const kinds = kindsOf(profile);
  const scale = width / (windowTo - windowFrom);
  const isTime = profile.unit === "ns";
  for (let i = firstReaching(spans, windowFrom); i < count && from[i] < windowTo; i++) {
    const cell = thread.first + i;
    const row = kinds[context[cell]] * width;
    const left = (from[i] - windowFrom) * scale;
    const right = Math.max((to[i] - windowFrom) * scale, left + 1e-6);
    // Samples come a little unevenly, which must not look like gaps in the running.
    const isInstant = isTime && length[cell] === 0 && flags[cell] === 0;
    const density = (isInstant ? Math.max(weight[cell], to[i] - from[i]) : weight[cell]) / (right - left);
    for (let x = Math.floor(Math.max(left, 0)); x < right && x < width; x++) {
      sums[row + x] += density * (Math.min(right, x + 1) - Math.max(left, x));
    }
  }
  return sums;
}

/** The same. Zoomed out over a great many cells, it adds up columns that it made once. */
function columnsOf(profile, thread, [from, to], width) {
  const { startNs, endNs } = profile;
  const perColumn = (((to - from) / (endNs - startNs)) * KEPT_COLUMNS) / width;
  if (thread.last - thread.first < KEPT_COLUMNS || perColumn < 2) {
    return sumColumns(profile, thread, [from, to], width);
  }
  const kept = thread.columns ??= sumColumns(profile, thread, [startNs, endNs], KEPT_COLUMNS);
  const first = ((from - startNs) / (endNs - startNs)) * KEPT_COLUMNS;
  return new Float64Array(TRACK_KINDS.length * width).map((zero, index) => {
    const [row, left] = [Math.floor(index / width) * KEPT_COLUMNS, first + (index % width) * perColumn];
    let sum = 0;
    for (let i = Math.floor(Math.max(left, 0)); i < Math.min(left + perColumn, KEPT_COLUMNS); i++) {
      sum += kept[row + i] * (Math.min(left + perColumn, i + 1) - Math.max(left, i));
    }
    return sum;
  });
}

/** Stacks the kinds in each column, as rectangles that are as wide as their height stays the same. */
function drawColumns({ context, colour, width }, sums, full, top) {
  const totals = new Float64Array(width);
  for (let i = 0; i < sums.length; i++) totals[i % width] += sums[i];
  const below = new Float64Array(width);
  TRACK_KINDS.forEach(([name], kind) => {
    context.fillStyle = colour(name);
    let [since, low, high] = [0, 0, 0];
    for (let x = 0; x <= width; x++) {
      let [nextLow, nextHigh] = [0, 0];
      if (x < width && sums[kind * width + x] > 0) {
        const scale = TRACK_HEIGHT / Math.max(full, totals[x]);
        nextLow = Math.round(below[x] * scale);
        below[x] += sums[kind * width + x];
        nextHigh = Math.max(1, Math.round(below[x] * scale));
      }
      if (nextLow === low && nextHigh === high) continue;
      if (high > low) context.fillRect(since, top + TRACK_HEIGHT - high, x - since, high - low);
      [since, low, high] = [x, nextLow, nextHigh];
    }
  });
}

function drawRows(pen, profile, rows, window) {
  const { context, colour, width, xOf } = pen;
  const sums = rows.map(({ thread }) => thread && columnsOf(profile, thread, window, width));
  const full = profile.unit === "ns"
    ? (window[1] - window[0]) / width
    : Math.max(...sums.map((columns) => columns?.reduce((a, b) => Math.max(a, b), 0) ?? 0));
  rows.forEach(({ process, thread, top }, index) => {
    const { startNs, endNs } = thread ?? process;
    const [left, size] = [xOf(startNs), Math.max(xOf(endNs) - xOf(startNs), 1)];
    context.fillStyle = colour(thread ? "sunken" : "label");
    if (!thread) return context.fillRect(left, top + TRACK_HEIGHT / 2 - 2, size, 4);
    context.fillRect(left, top, size, TRACK_HEIGHT);
    return drawColumns(pen, sums[index], full, top);
  });
}

function drawPath({ context, colour, xOf, topOf }, { path }, [from, to]) {
  context.beginPath();
  let drawnTo = -Infinity;
  for (let i = 0; i < path.count && path.start[i] < to; i++) {
    const end = path.start[i] + path.length[i];
    const top = topOf(path.thread[i]);
    if (end < from || top === undefined || xOf(end) < drawnTo + 1) continue;
    const [left, y] = [xOf(path.start[i]), top + TRACK_HEIGHT / 2];
    if (left > drawnTo + 2) context.moveTo(left, y);
    else context.lineTo(left, y);
    drawnTo = xOf(end);
    context.lineTo(drawnTo, y);
  }
  for (const [name, lineWidth] of [["card", 4], ["text", 2]]) {
    Object.assign(context, { strokeStyle: colour(name), lineWidth, lineJoin: "round" }).stroke();
  }
}

/** An arrow from the waker's track to the end of the wait. */
function drawWake({ context, colour, xOf, topOf }, profile, cell) {
  const [source, target] = [topOf(wakerOf(profile, cell)), topOf(profile.cells.thread[cell])];
  if (source === undefined || target === undefined || source === target) return;
  const x = xOf(spanRange(profile, cell)[1]);
  const [tip, back] = source < target ? [target + 5, -5] : [target + TRACK_HEIGHT - 5, 5];
  context.fillStyle = colour("text");
  context.fillRect(x - 0.5, source + TRACK_HEIGHT / 2, 1, tip - source - TRACK_HEIGHT / 2);
  context.beginPath();
  context.arc(x, source + TRACK_HEIGHT / 2, 2, 0, 2 * Math.PI);
  context.moveTo(x, tip);
  context.lineTo(x - 3, tip + back);
  context.lineTo(x + 3, tip + back);
  context.fill();
}

/** Those in sight, or none if there are too many to tell apart. */
function wokenCells(profile, rows, [from, to]) {
  const woken = [];
  for (const { thread } of rows.filter((row) => row.thread)) {
    const spans = spansOf(profile, thread);
    for (let i = firstReaching(spans, from); i < spans.count && spans.from[i] < to; i++) {
      if (profile.cells.waker[thread.first + i] > 0 && woken.push(thread.first + i) > WAKES_MAX) return [];
    }
  }
  return woken;
}

function outline(pen, profile, cell) {
  const { context, colour, xOf, topOf } = pen;
  const top = topOf(profile.cells.thread[cell]);
  if (top === undefined) return;
  const [left, right] = spanRange(profile, cell).map(xOf);
  Object.assign(context, { strokeStyle: colour("text"), lineWidth: 1.5 })
    .strokeRect(left, top - 0.5, Math.max(right - left, 1), TRACK_HEIGHT + 1);
  drawWake(pen, profile, cell);
}

/** `rows` are those in sight, each with its `top`. `topOf(thread)` also knows those that are not. */
export function drawTracks(canvas, { profile, path, window: zoomed }, scene) {
  const { rows, topOf, height, window, outlined } = scene;
  const context = resetCanvas(canvas, height);
  const width = Math.max(canvas.clientWidth, 1);
  const xOf = (ns) => Math.min(Math.max(((ns - window[0]) / (window[1] - window[0])) * width, -9), width + 9);
  const pen = { context, colour: themeColours(), width, xOf, topOf };
  drawRows(pen, profile, rows, window);
  if (path) drawPath(pen, profile, window);
  if (zoomed) for (const cell of wokenCells(profile, rows, window)) drawWake(pen, profile, cell);
  for (const cell of outlined) if (cell !== null) outline(pen, profile, cell);
}
