// The image page: joins the canvas, the toolbar, the tray of parts and the address to one selection.

import { carried, carry, putDown } from "./carried.js";
import { coreAreaShower } from "./core-area.js";
import { isTyping } from "./keys.js";
import { settingsUnder, usePresetChoice } from "./preset-choice.js";
import { RegionCanvas } from "./region-canvas.js";
import { faultOf, queryString, readSelection, writeQuery, writeReference } from "./selection-query.js";
import { useToolbar } from "./toolbar.js";
import { useTray } from "./tray.js";
import { Viewport } from "./viewport.js";

const LONGEST_QUERY = 7800; // Web servers commonly refuse an address of 8 KB.
const TOO_LONG = "This selection is too intricate to fit in an address. Remove a part, or undo.";

const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#canvas-data").textContent);
const [form, go, frame] = [$("#search"), $("#go"), $(".photo")];
const selection = readSelection(data);
const canvas = new RegionCanvas($("#canvas"), selection.trees[data.segmenter], selection, new Viewport(frame));
const complain = (text) => ($("#complaint").textContent = text);
let { preset } = data.query;
const can = () => data.presets[preset];
const showCoreArea = can().jigsaw && coreAreaShower(canvas, data.core_url, complain);
let lastTurn = Promise.resolve();

/** Calls `use` with the query string, if it can be searched. Masks take a moment, so calls wait in turn. */
function withQuery(use) {
  lastTurn = Promise.allSettled([lastTurn]).then(async () => {
    const query = queryString(await writeQuery(settingsUnder(data.query, preset, can()), selection, can().segmenter));
    const fault = query.length > LONGEST_QUERY ? TOO_LONG : faultOf(selection, data.most);
    complain(fault);
    if (!fault) await use(query);
  });
}

/** Unless it is told otherwise, the page shows the regions of the last part that has some, or the preset's. */
function shown(segmenter) {
  const usual = selection.parts.findLast(({ regions }) => regions)?.segmenter ?? can().segmenter;
  return segmenter === usual ? "" : `&segmenter=${segmenter}`;
}

// So that Back, a reload and a bookmark all bring the selection back.
const remember = () => withQuery((query) => history.replaceState(null, "", query + shown(data.segmenter)));
const goTo = (path) => withQuery((query) => location.assign(path + query));

function reopen(query) {
  frame.ariaBusy = true;
  location.replace(query);
}

function choosePreset(name) {
  const before = can();
  preset = name;
  show();
  if (can().segmenter === before.segmenter && can().jigsaw === before.jigsaw) remember();
  else withQuery((query) => reopen(query + shown(can().segmenter)));
}

async function askForCoreArea() {
  if (!selection.parts.length) return showCoreArea(null);
  showCoreArea(queryString({ preset, references: [await writeReference(selection.references[selection.here])] }));
}

const drawRectangle = useToolbar($("#toolbar"), canvas);
const showTray = useTray($(".tray"), data.photos, { selection, canvas, can, drawRectangle, goTo });
const showPreset = usePresetChoice($("#find"), data.presets, selection, choosePreset);

function show() {
  const focused = document.activeElement;
  showTray();
  showPreset(preset);
  // A button that has done away with itself hands the focus on.
  if (!focused.isConnected || focused.closest("[hidden]")) go.focus({ preventScroll: true });
  if (showCoreArea) withQuery(askForCoreArea);
}

show();
selection.addEventListener("change", () => {
  show();
  remember();
});

$("#segmenter").addEventListener("change", ({ target }) => withQuery((query) => reopen(query + shown(target.value))));
for (const [id, act] of [["#select-all", () => selection.selectAll()], ["#clear", () => selection.clear()]]) {
  $(id).addEventListener("click", () => {
    act();
    go.focus({ preventScroll: true });
  });
}
$("#another").addEventListener("click", ({ currentTarget: { dataset } }) =>
  withQuery((query) => {
    carry(query, location.pathname, selection.allParts.length);
    location.assign(dataset.browse);
  }),
);

form.addEventListener("submit", (event) => {
  event.preventDefault();
  withQuery((query) => {
    go.ariaBusy = true;
    location.assign(form.action + query);
  });
});

addEventListener("keydown", (event) => {
  if (event.defaultPrevented || isTyping(event)) return;
  if (event.key === "Escape") selection.clear();
  if (event.key === "Enter" && !event.target.closest("a, button, summary")) {
    event.preventDefault(); // The toolbar is a form too, and must not be sent.
    form.requestSubmit();
  }
});

// A carried tray goes to the next photo that is opened bare. An address with a selection of its own ends it.
if (carried() && !location.search) reopen(carried().query);
putDown();
addEventListener("pageshow", () => {
  go.ariaBusy = false;
  putDown();
});
