// The side-by-side page: a line joins each part to the region that it was matched to.

import { traceOutlines } from "./trace-outlines.js";
import { centreOf, makeZoomable } from "./zoom-pane.js";

const joins = document.querySelector("#joins");

function shape(name, attributes, ...children) {
  const element = document.createElementNS(joins.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

/** Where an anchor is among the lines, or null while it is scrolled out of its window. */
function place(anchor) {
  const { x, y } = centreOf(anchor);
  const [view, origin] = [anchor.closest(".window"), joins].map((element) => element.getBoundingClientRect());
  const shows = x >= view.left && x <= view.right && y >= view.top && y <= view.bottom;
  return shows ? { x: x - origin.x, y: y - origin.y } : null;
}

function join(start, position) {
  const { part, colour } = start.dataset;
  const ends = [start, document.querySelectorAll("#matched [data-part]")[position]].map(place).filter(Boolean);
  const d = ends.length === 2 ? `M${ends.map(({ x, y }) => `${x} ${y}`).join(" ")}` : "";
  const badges = ends.flatMap(({ x, y }) => [shape("circle", { cx: x, cy: y, r: 10 }), shape("text", { x, y }, Number(part) + 1)]);
  return shape("g", { class: `part-${colour}` }, shape("path", { class: "halo", d }), shape("path", { d }), ...badges);
}

function draw() {
  joins.replaceChildren(...[...document.querySelectorAll("#asked [data-part]")].map(join));
}

traceOutlines();
for (const pane of document.querySelectorAll(".pane")) makeZoomable(pane, draw);
new ResizeObserver(draw).observe(joins.parentNode);
