// drive_page.js BROWSER: takes a JSON list of an action and its arguments on each line of its input,
// and answers each with a line. page_driver.py is its other half.

import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { openBrowser } from "./browser.js";

const browser = await openBrowser(process.argv[2]);
const page = await browser.newPage();
page.setDefaultTimeout(0);

const [problems, requests] = [[], []];
page.on("console", (message) => problems.push(message.text()));
page.on("pageerror", (error) => problems.push(error.stack ?? `${error}`));
page.on("request", (request) => requests.push(request.url()));

/** Until the page has loaded what it needs, and has drawn it. */
function settle() {
  return page.evaluate(async () => {
    const isBusy = () => document.querySelector("[aria-busy=true], main[hidden]") &&
      document.getElementById("failure").hidden;
    do await new Promise(requestAnimationFrame); while (isBusy());
    await new Promise(requestAnimationFrame);
  });
}

/** `x` is a share of the element's width, and `y` is in pixels. */
async function pointAt(selector, x, y) {
  const box = await page.$eval(selector, (element) => {
    element.scrollIntoView({ block: "nearest" });
    return element.getBoundingClientRect().toJSON();
  });
  await settle();
  await page.mouse.move(Math.round(box.x + x * box.width), Math.round(box.y + y));
}

async function press(chord) {
  const keys = chord.length > 1 ? chord.split("+") : [chord];
  for (const key of keys) await page.keyboard.down(key);
  for (const key of keys.reverse()) await page.keyboard.up(key);
}

/** Makes a step in the history, and waits until the page has heard of it. */
function navigate(step, argument) {
  return page.evaluate((how, to) => new Promise((resolve) => {
    addEventListener("hashchange", () => resolve(), { once: true });
    if (how === "back") history.back();
    else location.hash = to;
    if (how !== "back") dispatchEvent(new Event("hashchange"));
  }), step, argument);
}

const ACTIONS = {
  async open(path, fragment = "") {
    await page.goto("about:blank");
    await page.goto(pathToFileURL(path).href + fragment);
  },
  go: (fragment) => navigate("go", fragment),
  back: () => navigate("back"),
  reload: () => page.reload().then(() => null),
  size: (width, height) => page.setViewport({ width, height }),
  click: (selector) => page.click(selector),
  point: pointAt,
  down: () => page.mouse.down(),
  up: () => page.mouse.up(),
  async twice() {
    await page.mouse.down();
    await page.mouse.up();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  },
  async pinch(deltaY) {
    await page.keyboard.down("Control");
    await page.mouse.wheel({ deltaY });
    await page.keyboard.up("Control");
  },
  async press(...chords) {
    for (const chord of chords) await press(chord);
  },
  type: (text) => page.keyboard.type(text),
  screenshot: (path, fullPage = true) => page.screenshot({ path, fullPage }).then(() => null),
};

/** These change nothing. */
const QUESTIONS = {
  evaluate: (expression) => page.evaluate(expression),
  /** For each element that `selector` finds, the text of the first of each of `parts` within it. */
  rows: (selector, ...parts) => page.$$eval(selector, (elements, wanted) => elements.map((element) =>
    wanted.map((part) => (part ? element.querySelector(part) : element)?.textContent ?? null)), parts),
  problems: () => problems.splice(0),
  requests: () => requests.splice(0),
  async violations() {
    await page.evaluate(`${axe.source}; null`);
    return page.evaluate(async () => (await globalThis.axe.run({ resultTypes: ["violations"] })).violations
      .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`));
  },
};

try {
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, ...words] = JSON.parse(line);
    try {
      const value = await (ACTIONS[name] ?? QUESTIONS[name])(...words);
      if (name in ACTIONS) await settle();
      console.log(JSON.stringify({ value: value ?? null }));
    } catch (error) {
      console.log(JSON.stringify({ error: error.stack }));
    }
  }
} finally {
  await browser.close();
}
