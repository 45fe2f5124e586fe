// time_page.js BROWSER PAGE: prints how long the page takes to be drawn, five times over.

import { pathToFileURL } from "node:url";
import { openBrowser } from "./browser.js";

const [executablePath, pagePath] = process.argv.slice(2);
const browser = await openBrowser(executablePath);
for (let round = 0; round < 5; round++) {
  const page = await browser.newPage();
  page.setDefaultTimeout(0);
  await page.goto(pathToFileURL(pagePath).href);
  await page.waitForSelector("#function-table table");
  console.log(`${Math.round(await page.evaluate(() => performance.now()))} ms`);
  await page.close();
}
await browser.close();
