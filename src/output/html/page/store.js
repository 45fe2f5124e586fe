// What the reader has chosen. Sections change it here, and redraw when it changes. Each change is a
// step in the browser's history.

import { INITIAL, formatAddress, isSame, parseAddress } from "./address.js";

/** Browsers refuse a page that rewrites its address for every turn of the wheel. */
const ADDRESS_DELAY_MS = 200;

export class Store {
  #watchers = [];
  #derive;
  #wanted;
  #gesture = null;
  #timer = null;
  state = {};

  /**
   * `derive(state, changed)` mends what makes no sense in a new state, and adds what follows from it.
   * If it must load something first, it returns a promise, and is called again after that.
   */
  constructor(defaults, derive) {
    this.defaults = { ...INITIAL, ...defaults };
    this.#derive = derive;
    addEventListener("hashchange", () => this.readAddress());
  }

  readAddress() {
    clearTimeout(this.#timer);
    this.#timer = this.#gesture = null;
    return this.#adopt(parseAddress(location.hash, this.defaults));
  }

  /** Calls `render` now, and whenever one of the keys changes. */
  watch(keys, render) {
    this.#watchers.push({ keys, render });
    render(this.state);
  }

  /** The same, but only while the tab is shown. */
  watchTab(tab, keys, render) {
    this.watch(["tab", ...keys], (state) => state.tab === tab && render(state));
  }

  addressWith(changes) {
    return formatAddress({ ...this.#wanted, ...changes }, this.defaults);
  }

  /** Successive changes that name the same `gesture`, such as typing, are one step. */
  set(changes, gesture = null) {
    const goesOn = gesture !== null && gesture === this.#gesture;
    if (this.#timer !== null && !goesOn) this.#rewriteAddress();
    const before = this.addressWith({});
    this.#adopt({ ...this.#wanted, ...changes });
    if (this.addressWith({}) === before) return;
    this.#gesture = gesture;
    if (goesOn) this.#timer ??= setTimeout(() => this.#rewriteAddress(), ADDRESS_DELAY_MS);
    else history.pushState(null, "", this.addressWith({}));
  }

  #rewriteAddress() {
    clearTimeout(this.#timer);
    this.#timer = null;
    history.replaceState(null, "", this.addressWith({}));
  }

  #adopt(wanted) {
    const before = this.state;
    const state = { ...before, ...wanted };
    const changed = (key) => !(key in before) || !isSame(key, state[key], before[key]);
    const loading = this.#derive(state, changed);
    this.#wanted = state;
    document.body.ariaBusy = Boolean(loading);
    if (loading) return loading.then(() => this.#adopt(this.#wanted));
    this.state = state;
    for (const { keys, render } of this.#watchers) if (keys.some(changed)) render(state);
    return undefined;
  }
}
