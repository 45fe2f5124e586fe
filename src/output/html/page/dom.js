// Building elements. Text only ever enters the page as text nodes, never as markup.

import { formatShare, formatWeight } from "./format.js";

export function byId(id) {
  return document.getElementById(id);
}

/** `spec` is a tag with classes, as "span.name.clip". A first plain object sets properties. */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat().filter((child) => child !== null));
  return element;
}

/** A name on one line, whole in its tooltip. */
export function nameOf(text) {
  return el("span.name.clip", { title: text }, text);
}

/** `parts` are pairs of a colour's class and a weight. */
export function bar(parts, whole) {
  return el("div.bar", parts.map(([colour, weight]) => {
    const part = el(`span.${colour}`);
    part.style.width = `${whole > 0 ? (100 * weight) / whole : 0}%`;
    return part;
  }));
}

/** An amount, its share of `whole`, and a bar. */
export function costOf(profile, { running, waiting }, whole) {
  return el("div.cost",
    el("span", formatWeight(profile, running + waiting)),
    el("span.muted", formatShare(running + waiting, whole)),
    bar([["running", running], ["blocked", waiting]], whole));
}

/** Returns the colour that theme.css now gives each name. */
export function themeColours() {
  const style = getComputedStyle(document.documentElement);
  const known = {};
  return (name) => (known[name] ??= style.getPropertyValue(`--${name}`));
}

/** Clears a canvas and sizes it for the screen. Its context draws in CSS pixels. */
export function resetCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

export function onWidthChange(element, callback) {
  let width = element.clientWidth;
  new ResizeObserver(() => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    requestAnimationFrame(callback);
  }).observe(element);
}

/** Calls the action that is named for a key, unless it comes with a browser's modifier. */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    if (event.target !== element && event.target.matches("input")) return;
    event.preventDefault();
    actions[event.key](event);
  });
}
