// The parts of a recording's page: one for time and one for each view of the heap, for each choice of
// frames. Each is loaded when it is first shown. The first can be shown before its details have come.

import { loadPart } from "./data.js";
import { addDetails, prepareProfile } from "./profile.js";

export const HEAP_VIEWS = ["allocated", "peak", "leaked"];

/** Only the flame graphs and the table of functions, of all threads and all the time, can do without. */
function needsDetails({ tab, graph, only, pid, tid, time, at }) {
  return tab !== "functions" || graph === "chart" || only !== "" ||
    [pid, tid, time, at].some((value) => value !== null);
}

export class Parts {
  #overview;
  #profiles = new Map();
  #loading = new Map();

  constructor(overview) {
    this.#overview = prepareProfile(overview);
    this.#profiles.set("", overview);
  }

  #nameOf({ view, frames }) {
    if (HEAP_VIEWS.includes(view)) return `${view}-${frames}`;
    return frames === this.#overview.frames ? "" : `time-${frames}`;
  }

  /** Undefined until `load(state)` is done. */
  get(state) {
    const profile = this.#profiles.get(this.#nameOf(state));
    return profile?.cells || !needsDetails(state) ? profile : undefined;
  }

  load(state) {
    const name = this.#nameOf(state);
    if (!this.#loading.has(name)) this.#loading.set(name, this.#loadWhole(name));
    return this.#loading.get(name);
  }

  async #loadWhole(name) {
    const profile = this.#profiles.get(name) ?? prepareProfile(await loadPart(name));
    addDetails(profile, await loadPart(name ? `${name}-details` : "details"));
    this.#profiles.set(name, profile);
  }

  /** Those of the first part, which is shown again whenever the view is one of time. */
  loadFirst() {
    return this.load({ frames: this.#overview.frames });
  }
}
