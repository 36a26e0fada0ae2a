// The results page.

import { offerSelection } from "./chosen-hits.js";
import { offerMarks } from "./marks.js";
import { traceOutlines } from "./trace-outlines.js";

const page = document.querySelector("#results");
const query = JSON.parse(page.dataset.query);

function showBusy(button) {
  for (const element of [page, button]) element?.setAttribute("aria-busy", "true");
}

function search(changed, button) {
  showBusy(button);
  location.assign(`${page.dataset.url}?${new URLSearchParams({ q: JSON.stringify(changed) })}`);
}

traceOutlines();
if (page.querySelector(".hit")) {
  offerMarks(query, search);
  offerSelection(query);
}
for (const form of page.querySelectorAll("[data-searches]")) {
  form.addEventListener("submit", (event) => showBusy(event.submitter));
}
for (const link of page.querySelectorAll(".pages a, .active a, .again")) {
  link.addEventListener("click", (event) => event.ctrlKey || event.metaKey || event.shiftKey || event.altKey || showBusy());
}
// Going back may bring the page just as it was left.
addEventListener("pageshow", () => {
  for (const element of document.querySelectorAll("#results[aria-busy], #results [aria-busy]")) element.removeAttribute("aria-busy");
});

// Someone who is trying settings should not have to unfold the panel after each try.
for (const [number, fold] of page.querySelectorAll(".fold").entries()) {
  const key = `unfolded ${number}`;
  fold.open ||= sessionStorage.getItem(key) !== null && getComputedStyle(fold.parentNode).position === "sticky";
  sessionStorage.removeItem(key);
  fold.addEventListener("toggle", () => fold.open && fold.scrollIntoView({ block: "nearest" }));
  fold.addEventListener("submit", () => sessionStorage.setItem(key, ""));
}
