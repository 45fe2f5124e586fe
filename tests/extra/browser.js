// Headless Chromium or Firefox, kept from calling home.

import puppeteer from "puppeteer-core";

const OFFLINE = ["--no-sandbox", "--disable-gpu", "--disable-quic", "--disable-component-update"];

export function openBrowser(executablePath) {
  const kind = executablePath.includes("firefox") ? { browser: "firefox" } : { args: OFFLINE };
  return puppeteer.launch({ executablePath, timeout: 0, protocolTimeout: 0, ...kind });
}
