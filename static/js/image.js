// The image page: joins the canvas, the toolbar, the tray of parts and the address to one selection.

import { coreAreaShower } from "./core-area.js";
import { Mask } from "./mask.js";
import { RegionCanvas } from "./region-canvas.js";
import { labelsOf, RegionMap } from "./region-map.js";
import { Selection } from "./selection.js";
import { useToolbar } from "./toolbar.js";

const LONGEST_QUERY = 7800; // Web servers commonly refuse an address of 8 KB.
const TOO_LONG = "This selection is too intricate to fit in an address. Remove a part, or undo.";

const data = JSON.parse(document.querySelector("#canvas-data").textContent);
const form = document.querySelector("#search");
const go = document.querySelector("#go");
const complaint = document.querySelector("#complaint");
const map = new RegionMap(data.width, data.height, labelsOf(data));
const mask = new Mask(data.mask.width, data.mask.height, labelsOf(data.mask), data.mask.text);
const selection = new Selection(map.size, { ...data, mask });
const canvas = new RegionCanvas(document.querySelector("#canvas"), map, selection);
const complain = (text) => (complaint.textContent = text);
const showCoreArea = data.core_url && coreAreaShower(canvas, data.core_url, complain);

const { preset, segmenter } = form.elements;
const presetSegmenter = () => preset.selectedOptions[0].dataset.segmenter;
let lastTurn = Promise.resolve();

/** Calls `use` with the selection as a query string, if it fits. Masks take a moment, so calls wait in turn. */
function withQuery(use, ...first) {
  lastTurn = Promise.allSettled([lastTurn]).then(async () => {
    const other = segmenter.value === presetSegmenter() ? [] : [["segmenter", segmenter.value]];
    const pairs = [...first, ...(await selection.parameters()), ["preset", preset.value], ...other];
    const query = `?${new URLSearchParams(pairs)}`.replaceAll("%2C", ",");
    complain(query.length > LONGEST_QUERY ? TOO_LONG : "");
    if (query.length <= LONGEST_QUERY) use(query);
  });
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

function follow() {
  fillTray();
  if (showCoreArea) withQuery((query) => showCoreArea(selection.parts.length ? query : null));
}

useToolbar(document.querySelector("#toolbar"), canvas);
follow();

selection.addEventListener("change", () => {
  // So that Back, a reload and a bookmark all bring the selection back.
  withQuery((query) => history.replaceState(null, "", query));
  follow();
});

preset.addEventListener("change", () => {
  // Regions that are already picked stay as they are, and the new preset describes them.
  if (!selection.regions.length) segmenter.value = presetSegmenter();
  withQuery((query) => location.replace(query));
});
segmenter.addEventListener("change", () => {
  selection.clearRegions();
  withQuery((query) => location.replace(query));
});

for (const [id, act] of [["#select-all", () => selection.selectAll()], ["#clear", () => selection.clear()]]) {
  document.querySelector(id).addEventListener("click", () => {
    act();
    go.focus();
  });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const search = (query) => {
    go.setAttribute("aria-busy", "true");
    location.assign(form.action + query);
  };
  withQuery(search, ["image", form.elements.image.value]);
});
addEventListener("pageshow", () => go.removeAttribute("aria-busy"));

addEventListener("keydown", (event) => {
  if (event.defaultPrevented) return;
  if (event.key === "Escape") selection.clear();
  if (event.key === "Enter" && !event.target.closest("a, button, select")) {
    event.preventDefault(); // The toolbar is a form too, and must not be sent.
    form.requestSubmit();
  }
});
