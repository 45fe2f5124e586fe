// Building elements. Text only ever enters the page as text nodes, never as markup.

import { formatShare, formatWeight, plural } from "./format.js";
import { shorten, withoutArguments } from "./shorten.js";

/** A longer name loses its template arguments, and a much longer one its middle. */
const NAME_WANTED = 70;
const NAME_MAX = 200;

export function byId(id) {
  return document.getElementById(id);
}

/** `spec` is a tag with classes, as "span.name.clip". A first plain object sets properties. */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** A name that wraps where it must, and is whole in its tooltip. */
export function nameOf(text) {
  return el("span.name", { title: text }, shorten(withoutArguments(text, NAME_WANTED), NAME_MAX));
}

/** "inner ← caller ← main" */
export function chainOf(names) {
  return names.flatMap((name, index) => (index > 0 ? [" ← ", nameOf(name)] : [nameOf(name)]));
}

/** A function's name, with its object where another has that name. */
export function functionName({ functions, objects }, func) {
  const { name, object, hasNamesake, isInlined } = functions[func];
  const remark = [hasNamesake && objects[object], isInlined && "inlined"].filter(Boolean).join(", ");
  return el("span.label", nameOf(name), remark && el("span.muted", ` (${remark})`));
}

/** Shows the first `count` items in `list`. The rest are counted in a row that opens. */
export function fillPaged(list, items, render, { count, noun, amountOf }) {
  const show = (from, to) => {
    list.append(...items.slice(from, to).map(render));
    const rest = items.slice(to);
    if (rest.length === 0) return;
    const button = el("button.quiet.more",
      plural(rest.length, `more ${noun}`), amountOf && `, ${amountOf(rest)}`);
    const row = list.matches("tbody")
      ? el("tr", el("td", { colSpan: list.firstChild.children.length }, button))
      : el("li", button);
    button.onclick = () => {
      row.remove();
      show(to, 4 * to);
      list.children[to].tabIndex = -1;
      list.children[to].focus();
    };
    list.append(row);
  };
  show(0, count);
  return list;
}

/** The indexes of `costs` as a paged list, heaviest first. `label(index)` follows each one's cost. */
export function costList(profile, costs, whole, label, { count, noun, indexes = costs.ranked() }) {
  const amountOf = (rest) => formatWeight(profile, rest.reduce((sum, index) => sum + costs.sum(index), 0));
  const render = (index) => el("li.row", costOf(profile, costs.at(index), whole), label(index));
  return fillPaged(el("ul.weighted"), indexes, render, { count, noun, amountOf });
}

/** Buttons of which one is pressed. `choices` are pairs of a value and its label. */
export function segments(store, element, key, choices, changesFor) {
  element.append(...choices.map(([value, label]) => {
    const button = el("button", { value, onclick: () => store.set({ [key]: value, ...changesFor(value) }) },
      label);
    store.watch([key], (state) => {
      button.ariaPressed = state[key] === value;
    });
    return button;
  }));
}

/** Keeps a checkbox or a menu, and one key of the state, alike. */
export function bindControl(store, key, changes = {}) {
  const control = byId(key);
  const property = control.type === "checkbox" ? "checked" : "value";
  control.onchange = () => store.set({ [key]: control[property], ...changes });
  store.watch([key], (state) => {
    control[property] = state[key];
  });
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

/** Calls `callback` when a canvas in the element must be drawn again for its width or colours. */
export function onLookChange(element, callback) {
  addEventListener("themechange", callback);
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
    if (event.target !== element && event.target.matches("select, input:not([type=checkbox])")) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key](event);
  });
}
