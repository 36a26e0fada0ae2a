// The image page: joins the canvas, the tray of parts and the address to one selection.

import { usePointTool } from "./point-tool.js";
import { RegionCanvas } from "./region-canvas.js";
import { RegionMap } from "./region-map.js";
import { Selection } from "./selection.js";

const data = JSON.parse(document.querySelector("#canvas-data").textContent);
const form = document.querySelector("#search");
const go = document.querySelector("#go");
const map = new RegionMap(data.width, data.height, data.runs);
const selection = new Selection(map.size, data.regions, data.boxes);
const canvas = new RegionCanvas(document.querySelector("#canvas"), map, selection);

const { preset, segmenter } = form.elements;
const presetSegmenter = () => preset.selectedOptions[0].dataset.segmenter;

function queryString(...first) {
  const other = segmenter.value === presetSegmenter() ? [] : [["segmenter", segmenter.value]];
  const pairs = [...first, ...selection.parameters, ["preset", preset.value], ...other];
  return `?${new URLSearchParams(pairs)}`.replaceAll("%2C", ",");
}

function trayItem({ name, colour, remove }) {
  const item = document.querySelector("#part").content.firstElementChild.cloneNode(true);
  item.classList.add(`part-${colour}`);
  item.querySelector(".name").textContent = name;
  const button = item.querySelector("button");
  button.setAttribute("aria-label", `Remove ${name}`);
  button.addEventListener("click", () => {
    remove();
    go.focus();
  });
  return item;
}

function fillTray() {
  document.querySelector("#parts").replaceChildren(...selection.parts.map(trayItem));
}

usePointTool(canvas);
fillTray();

selection.addEventListener("change", () => {
  fillTray();
  // So that Back, a reload and a bookmark all bring the selection back.
  history.replaceState(null, "", queryString());
});

preset.addEventListener("change", () => {
  // Regions that are already picked stay as they are, and the new preset describes them.
  if (!selection.regions.length) segmenter.value = presetSegmenter();
  location.replace(queryString());
});
segmenter.addEventListener("change", () => {
  selection.clearRegions();
  location.replace(queryString());
});

for (const [id, act] of [["#select-all", () => selection.selectAll()], ["#clear", () => selection.clear()]]) {
  document.querySelector(id).addEventListener("click", () => {
    act();
    go.focus();
  });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  go.setAttribute("aria-busy", "true");
  location.assign(form.action + queryString(["image", form.elements.image.value]));
});
addEventListener("pageshow", () => go.removeAttribute("aria-busy"));

addEventListener("keydown", (event) => {
  if (event.defaultPrevented) return;
  if (event.key === "Enter" && !event.target.closest("a, button, select")) form.requestSubmit();
  if (event.key === "Escape") selection.clear();
});
