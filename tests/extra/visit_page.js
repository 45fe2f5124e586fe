// visit_page.js CHROMIUM PAGE SVG: uses both as a reader would, and prints what it saw as JSON.

import { pathToFileURL } from "node:url";
import { openBrowser } from "./browser.js";

const ROW_HEIGHT = 20;

const [executablePath, pagePath, svgPath] = process.argv.slice(2);
const browser = await openBrowser(executablePath);
const page = await browser.newPage({ viewport: { width: 1280, height: 1400 } });
page.setDefaultTimeout(0);

const seen = { errors: [], requests: [] };
page.on("console", (message) => seen.errors.push(message.text()));
page.on("pageerror", (error) => seen.errors.push(error.stack));
page.on("request", (request) => seen.requests.push(request.url()));

const texts = (selector) => page.locator(selector).allTextContents();

async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

async function look() {
  return {
    view: await page.locator("#views [aria-pressed=true]").getAttribute("data-view"),
    amounts: await texts("#views span"),
    chips: await texts("#chips button"),
    matches: await page.textContent("#matches"),
    frame: await texts("#frame > *"),
    subject: await texts(".subject .name"),
    rows: await page.locator("tbody tr").evaluateAll((rows) => rows.map((row) =>
      [...row.querySelectorAll(".cost > :first-child, button")].map((cell) => cell.textContent))),
    picture: await page.locator("#flame canvas").evaluate(async (canvas) => {
      const digest = await crypto.subtle.digest("SHA-1", new TextEncoder().encode(canvas.toDataURL()));
      return new Uint8Array(digest).join();
    }),
  };
}

async function useThePointer() {
  await page.click("#flame canvas", { position: { x: 5, y: 2.5 * ROW_HEIGHT } });
  seen.zoomed = await look();
  await page.hover("#flame canvas", { position: { x: 1100, y: 2.5 * ROW_HEIGHT } });
  seen.tooltip = await page.textContent("#tooltip .name");
  await page.click("#zoom-chip");
  seen.unzoomed = await look();

  const tracks = await page.locator("#tracks").boundingBox();
  await page.mouse.move(tracks.x + 0.6 * tracks.width, tracks.y + 10);
  await page.mouse.down();
  await page.mouse.move(tracks.x + 0.2 * tracks.width, tracks.y + 10, { steps: 3 });
  await page.mouse.up();
  seen.ranged = await look();
  await page.click("#thread-names button >> nth=1");
  seen.threaded = await look();
  await press("0");

  await page.click("th >> text=Function");
  seen.sorted = await look();
  await page.click("tbody >> text='work10'");
  seen.callers = await texts(".callers .name");
  seen.callees = await texts(".callees .name");
  await page.click("th >> text=Self");
}

async function useTheKeyboard() {
  await press("/");
  await page.keyboard.type("/^work10$/");
  seen.searched = await look();
  await press("Escape", "1");
  seen.running = await look();
  await press("3", "f", "Escape", "ArrowDown", "ArrowDown", "Enter");
  seen.keyZoomed = await look();
  await press("Escape", "r", "ArrowRight", "ArrowRight", "Shift+ArrowRight");
  seen.keyRanged = await look();
  await press("Escape", "?");
  seen.keysShown = await page.isVisible("#keys");
  await press("Escape");

  await page.focus("#functions-tab");
  await press("ArrowRight");
  seen.locks = await texts(".lock .title > *");
  seen.holders = await texts(".holders li");
  await press("ArrowRight");
  seen.lines = await texts(".line .title > .name");

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  seen.backgrounds = [await background(), await press("t").then(background)];
}

async function useTheSvg() {
  await page.goto(pathToFileURL(svgPath).href);
  const frame = page.locator("#frames > svg").nth(1);
  const width = async () => parseFloat(await frame.getAttribute("width"));
  seen.svgWidths = [await width(), await frame.locator("rect").click().then(width)];
  page.once("dialog", (dialog) => dialog.accept("worker"));
  await press("/");
  seen.svgSearch = await page.textContent("#search");
}

try {
  await page.goto(pathToFileURL(pagePath).href);
  await page.waitForSelector("#function-table table, #failure:visible");
  seen.opened = await look();
  await useThePointer();
  await useTheKeyboard();
  seen.title = await page.title();
  seen.foreignElements = await page.locator("img, main script, .name *").count();
  await useTheSvg();
} finally {
  await browser.close();
}
console.log(JSON.stringify(seen));
