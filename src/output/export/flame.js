// Zooming and searching, where the flame graph is opened as a document rather than as an image.
"use strict";

const search = document.getElementById("search");
const boxes = Array.from(document.getElementById("frames").children, (element) => ({
  element,
  name: element.lastChild.textContent.toLowerCase(),
  left: parseFloat(element.getAttribute("x")),
  width: parseFloat(element.getAttribute("width")),
}));

function zoomTo(chosen) {
  for (const { element, left, width } of boxes) {
    const from = Math.max(left, chosen.left);
    const size = Math.min(left + width, chosen.left + chosen.width) - from;
    element.setAttribute("x", `${(100 * (from - chosen.left)) / chosen.width}%`);
    element.setAttribute("width", `${(100 * Math.max(size, 0)) / chosen.width}%`);
  }
}

function highlight(text) {
  const matches = (frame) => frame.name.includes(text.toLowerCase());
  for (const frame of boxes) frame.element.classList.toggle("faded", !matches(frame));

  let share = 0;
  let covered = 0;
  for (const { left, width } of boxes.filter(matches).sort((a, b) => a.left - b.left)) {
    share += Math.max(0, left + width - Math.max(left, covered));
    covered = Math.max(covered, left + width);
  }
  search.textContent = text ? `${text}: ${share.toFixed(1)}%` : "Search ( / )";
}

function ask() {
  highlight(prompt("Search for functions that contain") ?? "");
}

for (const frame of boxes) frame.element.addEventListener("click", () => zoomTo(frame));
search.addEventListener("click", ask);
document.addEventListener("keydown", (event) => {
  if (event.key === "/") {
    event.preventDefault();
    ask();
  } else if (event.key === "Escape") {
    zoomTo(boxes[0]);
    highlight("");
  }
});
document.documentElement.setAttribute("width", "100%");
highlight("");
