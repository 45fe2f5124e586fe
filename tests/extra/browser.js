// Headless Chromium, kept from calling home.

import { chromium } from "playwright-core";

const OFFLINE = [
  "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
  "--disable-component-update", "--disable-sync",
];

export function openBrowser(executablePath) {
  return chromium.launch({ executablePath, args: OFFLINE, timeout: 0 });
}
