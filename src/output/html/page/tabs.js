// The tabs under the flame graph.

import { byId, onKeys } from "./dom.js";

export function mountTabs(store) {
  const buttons = [...byId("tabs").children];
  const step = (by) => () => {
    const button = buttons.at((buttons.indexOf(document.activeElement) + by) % buttons.length);
    button.click();
    button.focus();
  };
  onKeys(byId("tabs"), { ArrowLeft: step(-1), ArrowRight: step(1) });

  for (const button of buttons) {
    const tab = button.getAttribute("aria-controls");
    button.onclick = () => store.set({ tab });
    store.watch(["tab"], (state) => {
      button.ariaSelected = state.tab === tab;
      button.tabIndex = state.tab === tab ? 0 : -1;
      byId(tab).hidden = state.tab !== tab;
    });
  }
}
