// What the reader has chosen. Sections change it here, and redraw when it changes.

import { Selection, searchFunctions } from "./query.js";

export const NO_FILTERS = { range: null, thread: null, zoom: 0, search: "" };

export class Store {
  #watchers = [];

  constructor(profile) {
    this.profile = profile;
    this.state = {
      ...NO_FILTERS,
      view: profile.view,
      func: null,
      tab: "functions",
      theme: null,
      marks: null,
    };
    this.state.selection = new Selection(profile, this.state);
  }

  /** Calls `render` now, and whenever one of the keys changes. */
  watch(keys, render) {
    this.#watchers.push({ keys, render });
    render(this.state);
  }

  set(changes) {
    const before = { ...this.state };
    const state = Object.assign(this.state, changes);
    const changed = (key) => state[key] !== before[key];
    if (["view", "range", "thread"].some(changed)) {
      state.selection = new Selection(this.profile, state);
      while (state.zoom > 0 && state.selection.total.sum(state.zoom) === 0) {
        state.zoom = this.profile.tree.parent[state.zoom];
      }
    }
    if (changed("search")) state.marks = searchFunctions(this.profile, state.search);
    for (const { keys, render } of this.#watchers) if (keys.some(changed)) render(state);
  }
}
