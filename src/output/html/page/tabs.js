// The tabs under the flame graph.

import { byId, onKeys } from "./dom.js";

const TABS = ["functions", "locks", "lines"];

export function mountTabs(store) {
  const step = (by) => () => {
    const tab = TABS.at((TABS.indexOf(store.state.tab) + by) % TABS.length);
    store.set({ tab });
    byId(`${tab}-tab`).focus();
  };
  onKeys(byId("tabs"), { ArrowLeft: step(-1), ArrowRight: step(1) });

  for (const tab of TABS) {
    const button = byId(`${tab}-tab`);
    button.addEventListener("click", () => store.set({ tab }));
    store.watch(["tab"], (state) => {
      button.ariaSelected = state.tab === tab;
      button.tabIndex = state.tab === tab ? 0 : -1;
      byId(tab).hidden = state.tab !== tab;
    });
  }
}
