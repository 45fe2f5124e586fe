// A track for each thread, showing its states over time.

import { RUNNING, STATES } from "./data.js";
import { byId, el, nameOf, onWidthChange, resetCanvas, themeColours } from "./dom.js";
import { formatMoment, plural } from "./format.js";

const TRACK_HEIGHT = 22;
const TRACK_GAP = 4;
const TRACKS_AT_ONCE = 40;
/** More would pass the size that browsers allow a canvas. */
const TRACKS_MAX = 600;
const TICK_SPACING = 90;

/** Threads in order of their start; of too many, the busiest. */
function chooseThreads({ threads, cells }, limit) {
  const running = new Float64Array(threads.length);
  for (let i = 0; i < cells.count; i++) {
    if (cells.state[i] === RUNNING) running[cells.thread[i]] += cells.weight[i];
  }
  const busiest = [...threads.keys()].sort((a, b) => running[b] - running[a]).slice(0, limit);
  return busiest.sort((a, b) => threads[a].startNs - threads[b].startNs || a - b);
}

/** For each track and state, the weight in each column of `step` slices. */
function sumColumns({ cells, threads, sliceCount }, shown, step) {
  const columns = Math.ceil(sliceCount / step);
  const sums = new Array(threads.length).fill(null);
  for (const thread of shown) sums[thread] = STATES.map(() => new Float64Array(columns));
  for (let i = 0; i < cells.count; i++) {
    const track = sums[cells.thread[i]]?.[cells.state[i]];
    if (!track) continue;
    const end = cells.first[i] + cells.span[i];
    for (let slice = cells.first[i]; slice < end; ) {
      const column = Math.floor(slice / step);
      const next = Math.min(end, (column + 1) * step);
      track[column] += (cells.weight[i] * (next - slice)) / cells.span[i];
      slice = next;
    }
  }
  return shown.map((thread) => sums[thread]);
}

function drawTracks(profile, shown) {
  const canvas = byId("tracks").querySelector("canvas");
  const context = resetCanvas(canvas, shown.length * TRACK_HEIGHT);
  const colour = themeColours();
  const width = canvas.clientWidth;
  // Columns narrower than a few samples would show the sampling rather than the program.
  const step = Math.ceil(Math.max(
    (2 * profile.sliceCount) / Math.max(width, 1), (3 * profile.periodNs) / profile.sliceNs));
  const tracks = sumColumns(profile, shown, step);
  const full = profile.unit === "ns"
    ? Math.max(step * profile.sliceNs - profile.periodNs, 1)
    : Math.max(...tracks.map(([counts]) => Math.max(...counts)));
  const height = TRACK_HEIGHT - TRACK_GAP;
  const edge = (column) => Math.round((column * step * width) / profile.sliceCount);

  tracks.forEach((track, row) => {
    const top = row * TRACK_HEIGHT + TRACK_GAP / 2;
    context.fillStyle = colour("sunken");
    context.fillRect(0, top, width, height);
    for (let column = 0; column < track[0].length; column++) {
      const scale = height / Math.max(full, track.reduce((sum, state) => sum + state[column], 0));
      let bottom = top + height;
      track.forEach((weights, state) => {
        const size = weights[column] * scale;
        if (size === 0) return;
        bottom -= size;
        context.fillStyle = colour(STATES[state]);
        context.fillRect(edge(column), bottom, edge(column + 1) - edge(column), size);
      });
    }
  });
}

function drawAxis({ startNs, sliceNs, sliceCount }) {
  const width = byId("tracks").clientWidth;
  const spanNs = sliceNs * sliceCount;
  const least = (spanNs * TICK_SPACING) / Math.max(width, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((digit) => digit * power).find((size) => size >= least);
  const ticks = [];
  for (let ns = Math.ceil(startNs / step) * step; ns < startNs + spanNs - least / 2; ns += step) {
    const tick = el("span", formatMoment(ns, step));
    tick.style.left = `${((ns - startNs) / spanNs) * width}px`;
    ticks.push(tick);
  }
  byId("axis").replaceChildren(...ticks);
}

function threadButton(store, thread) {
  const { name, command, tid } = store.profile.threads[thread];
  const onclick = () => store.set({ thread: store.state.thread === thread ? null : thread });
  return el("button", { onclick, title: command }, nameOf(name), el("span.muted", `${tid}`));
}

export function mountTimeline(store) {
  const { profile } = store;
  const names = byId("thread-names");
  const more = byId("more-threads");
  let shown = [];

  const markChosen = () => shown.forEach((thread, row) => {
    names.children[row].ariaPressed = thread === store.state.thread;
  });
  const list = (limit) => {
    shown = chooseThreads(profile, limit);
    names.replaceChildren(...shown.map((thread) => threadButton(store, thread)));
    const left = profile.threads.length - shown.length;
    more.hidden = left === 0;
    more.disabled = shown.length >= TRACKS_MAX;
    more.textContent = `${plural(left, "less busy thread")} not shown${more.disabled ? "" : ": more"}`;
    markChosen();
  };
  const draw = () => {
    drawTracks(profile, shown);
    drawAxis(profile);
  };

  more.addEventListener("click", () => {
    list(Math.min(2 * shown.length, TRACKS_MAX));
    draw();
  });
  list(TRACKS_AT_ONCE);
  store.watch(["thread"], markChosen);
  store.watch(["theme"], draw);
  onWidthChange(byId("tracks"), draw);
}
