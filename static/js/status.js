// The status page: fetches itself again, and replaces only the parts that changed, so that focus stays.

import { askAgain, fetchPage } from "./polling.js";

const REFRESH_MS = 2000;

async function refresh() {
  const page = await fetchPage();
  document.querySelector("#offline").hidden = Boolean(page);
  for (const fresh of page?.querySelectorAll("[data-live]") ?? []) {
    const shown = document.getElementById(fresh.id);
    if (!shown.isEqualNode(fresh)) shown.replaceChildren(...fresh.childNodes);
  }
  askAgain(refresh, REFRESH_MS);
}

askAgain(refresh, REFRESH_MS);
