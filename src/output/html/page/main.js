// Loads the data, and starts the sections of a recording or of a comparison.

import { openComparison } from "./comparison.js";
import { loadPart } from "./data.js";
import { byId, onKeys } from "./dom.js";
import { openRecording } from "./recording.js";

function mountTheme(store) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const shown = document.documentElement.dataset;
  const show = () => {
    shown.theme = store.state.theme || (system.matches ? "dark" : "light");
    dispatchEvent(new Event("themechange"));
  };
  system.addEventListener("change", show);
  store.watch(["theme"], show);
  byId("theme").onclick = () => store.set({ theme: shown.theme === "dark" ? "light" : "dark" });
}

function mountShortcuts() {
  const showKeys = () => byId("keys").open || byId("keys").showModal();
  byId("show-keys").onclick = showKeys;
  onKeys(document.body, {
    "/": () => byId("search").focus(),
    "?": showKeys,
    f: () => byId("flame").focus(),
    t: () => byId("theme").click(),
  });
}

try {
  const data = await loadPart("");
  const { store, title, sections } = await (data.comparison ? openComparison : openRecording)(data);
  for (const element of document.querySelectorAll(data.comparison ? ".recording" : ".comparison")) {
    element.remove();
  }
  document.title = `${title} – hotwait`;
  byId("command").textContent = byId("command").title = title;
  document.querySelector("main").hidden = false;
  for (const mount of [mountTheme, mountShortcuts, ...sections]) await mount(store, data);
} catch (error) {
  byId("failure").hidden = false;
  byId("failure").textContent =
    `This page could not be shown (${error.message}). It may be damaged, or the browser too old.`;
  throw error;
}
