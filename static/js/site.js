// On every page: searching with a photo from outside, and the bar that shows a carried tray.

import { carried, putDown } from "./carried.js";

const form = document.querySelector("#admit");
const input = form.elements.photo;
const veil = document.querySelector("#veil");
const bar = document.querySelector("#carried");

function send(file) {
  const one = new DataTransfer();
  one.items.add(file);
  input.files = one.files;
  Object.assign(veil, { hidden: false, ariaBusy: true });
  form.submit();
}

function lift() {
  form.reset();
  Object.assign(veil, { hidden: true, ariaBusy: false });
}

function takeDropsAndPastes() {
  let isOwn = false; // The page's own pictures count as files when they are dragged.
  let depth = 0;
  const onFiles = (type, listener) =>
    addEventListener(type, (event) => {
      if (isOwn || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      listener?.(event.dataTransfer);
    });
  addEventListener("dragstart", () => (isOwn = true));
  addEventListener("dragend", () => (isOwn = false));
  onFiles("dragenter", () => (veil.hidden = ++depth < 1));
  onFiles("dragleave", () => (veil.hidden = --depth < 1));
  onFiles("dragover");
  onFiles("drop", ({ files: [file] }) => {
    [depth, veil.hidden] = [0, true];
    if (file) send(file);
  });
  addEventListener("paste", (event) => {
    const { files: [file], types } = event.clipboardData;
    // Text that is copied from a document often comes with a picture of itself.
    if (!file || (types.includes("text/plain") && event.target.matches("input, textarea"))) return;
    event.preventDefault();
    send(file);
  });
}

function showCarried() {
  const tray = carried();
  bar.hidden = !tray || Boolean(document.querySelector("#canvas"));
  if (!tray) return;
  bar.querySelector("span").textContent = tray.count === 1 ? "1 part" : `${tray.count} parts`;
  bar.querySelector("a").href = tray.from + tray.query;
}

input.addEventListener("change", () => input.files.length && send(input.files[0]));
if ("drops" in form.dataset) takeDropsAndPastes();
bar.querySelector("button").addEventListener("click", () => {
  putDown();
  showCarried();
});
showCarried();
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  lift();
  showCarried();
});
// Escape stops the browser from sending the photo.
addEventListener("keydown", ({ key }) => key === "Escape" && lift());
