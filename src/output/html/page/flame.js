// The flame graph: pointing, zooming and moving about in it.

import { byId, el, nameOf, onKeys, onWidthChange } from "./dom.js";
import { ROW_HEIGHT, draw, frameName, layOut } from "./flame-drawing.js";
import { formatActivity, formatPlace, formatShare, formatWeight } from "./format.js";
import { fillTooltip, hideTooltip, moveTooltip } from "./tooltip.js";

const REASONS_SHOWN = 4;

function origin(profile, node) {
  if (node === 0) return "";
  const func = profile.functions[profile.tree.func[node]];
  return [profile.objects[func.object], formatPlace(profile, func)].filter(Boolean).join(" · ");
}

function amount(selection, weight) {
  return `${formatWeight(selection.profile, weight)} (${formatShare(weight, selection.whole)})`;
}

function costRows(selection, node) {
  const { running, waiting } = selection.total.at(node);
  const rows = [["total", running + waiting], ["self", selection.self.sum(node)]];
  if (waiting > 0) {
    if (running > 0) rows.push(["running", running]);
    const reasons = selection.reasons(node);
    for (const reason of reasons.ranked().slice(0, REASONS_SHOWN)) {
      rows.push([formatActivity(selection.profile, reason), reasons.sum(reason)]);
    }
  }
  return rows.map(([label, weight]) => [label, amount(selection, weight)]);
}

class Flame {
  #store;
  #element = byId("flame");
  #canvas = this.#element.querySelector("canvas");
  #rows = [];
  /** The frame that the keys move from, and the one under the pointer, if any. */
  #cursor = 0;
  #hovered = null;

  constructor(store) {
    this.#store = store;
    const element = this.#element;
    element.addEventListener("scroll", () => this.#draw());
    element.addEventListener("pointermove", (event) => this.#hover(event));
    element.addEventListener("pointerleave", () => this.#hover(null));
    element.addEventListener("click", (event) => this.#zoomTo(this.#nodeAt(event)));
    onKeys(element, {
      ArrowUp: () => this.#moveTo(store.profile.tree.parent[this.#cursor]),
      ArrowDown: () => this.#moveTo(this.#widestChild()),
      ArrowLeft: () => this.#moveTo(this.#beside(-1)),
      ArrowRight: () => this.#moveTo(this.#beside(1)),
      Enter: () => this.#zoomTo(this.#cursor),
      Escape: () => this.#zoomTo(0),
    });
    onWidthChange(element, () => this.#layOut());
    addEventListener("resize", () => this.#draw());
    store.watch(["selection", "zoom"], () => this.#layOut());
    store.watch(["marks", "theme"], () => this.#draw());
  }

  #rowOf(node, below = 0) {
    return this.#rows[this.#store.profile.tree.depth[node] + below] ?? [];
  }

  #layOut() {
    const { selection, zoom } = this.#store.state;
    this.#rows = selection.whole > 0 ? layOut(selection, zoom, this.#canvas.clientWidth) : [];
    byId("flame-extent").style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    const isShown = this.#rowOf(this.#cursor).some(({ node }) => node === this.#cursor);
    this.#hover(null);
    this.#moveTo(isShown ? this.#cursor : zoom);
  }

  #draw() {
    draw(this.#canvas, this.#rows, this.#store.state, {
      top: this.#element.scrollTop,
      height: this.#element.clientHeight,
      outlined: this.#hovered ?? (this.#cursor || null),
    });
  }

  #nodeAt(event) {
    const { left, top } = this.#canvas.getBoundingClientRect();
    const x = event.clientX - left;
    const row = this.#rows[Math.floor((event.clientY - top + this.#element.scrollTop) / ROW_HEIGHT)];
    return row?.find((box) => x >= box.x && x < box.x + box.width)?.node ?? null;
  }

  #hover(event) {
    const { profile, state } = this.#store;
    const node = event && this.#nodeAt(event);
    if (node !== this.#hovered) {
      this.#hovered = node;
      this.#draw();
      if (node !== null) {
        fillTooltip(frameName(profile, node), origin(profile, node), costRows(state.selection, node));
      }
    }
    if (node === null) hideTooltip();
    else moveTooltip(event);
  }

  #widestChild() {
    const { parent } = this.#store.profile.tree;
    const children = this.#rowOf(this.#cursor, 1).filter(({ node }) => parent[node] === this.#cursor);
    return children.sort((a, b) => b.width - a.width)[0]?.node ?? this.#cursor;
  }

  #beside(direction) {
    const row = this.#rowOf(this.#cursor);
    return row[row.findIndex(({ node }) => node === this.#cursor) + direction]?.node ?? this.#cursor;
  }

  #moveTo(node) {
    const { profile, state: { selection } } = this.#store;
    const element = this.#element;
    const y = profile.tree.depth[node] * ROW_HEIGHT;
    this.#cursor = node;
    element.scrollTop = Math.min(y, Math.max(element.scrollTop, y + ROW_HEIGHT - element.clientHeight));
    this.#draw();
    byId("frame").replaceChildren(...selection.whole === 0
      ? [el("span.muted", "Nothing was recorded that matches these filters.")]
      : [
        nameOf(frameName(profile, node)),
        el("span", amount(selection, selection.total.sum(node))),
        el("span.muted", origin(profile, node)),
      ]);
  }

  #zoomTo(node) {
    if (node === null) return;
    const { tree } = this.#store.profile;
    this.#store.set({ zoom: node, func: node === 0 ? null : tree.func[node] });
    // The frame goes near the top, so that what it calls is in sight.
    this.#element.scrollTop = (tree.depth[node] - 2) * ROW_HEIGHT;
    this.#moveTo(node);
  }
}

export function mountFlame(store) {
  return new Flame(store);
}
