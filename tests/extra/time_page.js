// time_page.js BROWSER PAGE: prints, five times over, when the flame graph and the table can be used,
// and when the timeline can.

import { pathToFileURL } from "node:url";
import { openBrowser } from "./browser.js";

const [executablePath, pagePath] = process.argv.slice(2);
const browser = await openBrowser(executablePath);
for (let round = 0; round < 5; round++) {
  const page = await browser.newPage();
  page.setDefaultTimeout(0);
  await page.evaluateOnNewDocument(() => {
    globalThis.seen = {};
    new MutationObserver(() => {
      if (document.querySelector("#function-table table")) globalThis.seen.table ??= performance.now();
      if (document.querySelector("#thread-names div")) globalThis.seen.timeline ??= performance.now();
    }).observe(document, { childList: true, subtree: true });
  });
  await page.goto(pathToFileURL(pagePath).href);
  await page.waitForSelector("#thread-names div");
  const { table, timeline } = await page.evaluate("seen");
  console.log(`${Math.round(table)} ms, ${Math.round(timeline)} ms`);
  await page.close();
}
await browser.close();
