// The browse page: follows indexing. New photos fill the end of the page, and once it is full a button offers them.

import { askAgain, fetchOrNull } from "./polling.js";

const BUSY_MS = 1000;
const IDLE_MS = 4000;

const grid = document.querySelector("#grid");
const shown = { newest: Number(grid.dataset.newest), room: Number(grid.dataset.room) };
const lastHtml = new Map();

function replace(selector, html) {
  if (lastHtml.get(selector) !== html) document.querySelector(selector).innerHTML = html;
  lastHtml.set(selector, html);
}

/** More tiles stretch the last row and no other, so they wait while the pointer is on that row. */
function isAimingAtLastRow() {
  const aimed = matchMedia("(hover: hover)").matches && grid.querySelector("li:hover");
  return aimed && aimed.offsetTop === grid.lastElementChild.offsetTop;
}

function appendTiles(html) {
  const before = grid.children.length;
  if (!isAimingAtLastRow()) grid.insertAdjacentHTML("beforeend", html.trim());
  const added = grid.children.length - before;
  if (added) {
    shown.newest = Number(grid.lastElementChild.dataset.image);
    shown.room -= added;
    document.querySelector("#no-photos")?.remove();
  }
  return added;
}

function show(news) {
  if (Boolean(document.querySelector("#samples")) !== news.hasSamples) return location.reload();
  replace("#summary", news.summary);
  replace("#activity", news.activity);
  const unseen = news.newer - appendTiles(news.tiles);
  const button = document.querySelector("#newer");
  button.hidden = unseen <= 0;
  button.textContent = `Show ${unseen.toLocaleString("en")} new photo${unseen === 1 ? "" : "s"}`;
}

function fetchNews() {
  const url = new URL(grid.dataset.progressUrl, location);
  for (const [name, value] of Object.entries(shown)) url.searchParams.set(name, value);
  return fetchOrNull(url, (response) => response.json());
}

async function poll() {
  const news = await fetchNews();
  document.querySelector("#offline").hidden = Boolean(news);
  document.querySelector("#activity").hidden = !news;
  if (news) show(news);
  askAgain(poll, news?.waiting || !grid.children.length ? BUSY_MS : IDLE_MS);
}

askAgain(poll, BUSY_MS);
