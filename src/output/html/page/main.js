// Loads the recording, and starts each section.

import { loadProfile } from "./data.js";
import { byId, onKeys } from "./dom.js";
import { mountFlame } from "./flame.js";
import { mountFunctions } from "./functions.js";
import { mountLines } from "./lines.js";
import { mountLocks } from "./locks.js";
import { mountRange } from "./range.js";
import { NO_FILTERS, Store } from "./store.js";
import { mountSummary } from "./summary.js";
import { mountTabs } from "./tabs.js";
import { mountTimeline } from "./timeline.js";
import { mountToolbar } from "./toolbar.js";

function mountTheme(store) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const choose = (isDark) => {
    const theme = isDark ? "dark" : "light";
    document.documentElement.dataset.theme = theme;
    store.set({ theme });
  };
  system.addEventListener("change", () => choose(system.matches));
  byId("theme").addEventListener("click", () => choose(store.state.theme !== "dark"));
  choose(system.matches);
}

function mountShortcuts(store) {
  const view = (index) => () => byId("views").children[index].click();
  const showKeys = () => byId("keys").open || byId("keys").showModal();
  byId("show-keys").addEventListener("click", showKeys);
  onKeys(document.body, {
    1: view(0),
    2: view(1),
    3: view(2),
    0: () => store.set(NO_FILTERS),
    "/": () => byId("search").focus(),
    "?": showKeys,
    f: () => byId("flame").focus(),
    r: () => byId("tracks").focus(),
    t: () => byId("theme").click(),
  });
}

const SECTIONS = [
  mountTheme, mountSummary, mountToolbar, mountTimeline, mountRange, mountFlame,
  mountTabs, mountFunctions, mountLocks, mountLines, mountShortcuts,
];

try {
  const store = new Store(await loadProfile());
  document.querySelector("main").hidden = false;
  for (const mount of SECTIONS) mount(store);
} catch (error) {
  byId("failure").hidden = false;
  byId("failure").textContent =
    `This page could not be shown (${error.message}). It may be damaged, or the browser too old.`;
  throw error;
}
