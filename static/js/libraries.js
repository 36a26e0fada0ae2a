// Shows each scan's outcome when it ends, and leaves the other libraries' controls alone.

import { askAgain, fetchPage } from "./polling.js";

const POLL_MS = 1500;

async function follow() {
  const busy = document.querySelectorAll(".library[data-busy]");
  if (!busy.length) return;
  const page = await fetchPage();
  for (const card of page ? busy : []) {
    const fresh = page.getElementById(card.id);
    if (!fresh) card.removeAttribute("data-busy");
    else if (!("busy" in fresh.dataset)) card.replaceWith(fresh);
    else card.querySelector("[role=status]").textContent = fresh.querySelector("[role=status]").textContent;
  }
  askAgain(follow, POLL_MS);
}

askAgain(follow, POLL_MS);
