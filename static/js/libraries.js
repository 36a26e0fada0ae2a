// Shows each scan's outcome when it ends, and leaves the other libraries' controls alone.

const POLL_MS = 1500;

async function follow() {
  const busy = document.querySelectorAll(".library[data-busy]");
  if (!busy.length) return;
  try {
    const response = await fetch(location.pathname);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const card of busy) {
      const fresh = page.getElementById(card.id);
      if (!fresh) card.removeAttribute("data-busy");
      else if (!("busy" in fresh.dataset)) card.replaceWith(fresh);
      else card.querySelector("[role=status]").textContent = fresh.querySelector("[role=status]").textContent;
    }
  } finally {
    setTimeout(follow, POLL_MS);
  }
}

setTimeout(follow, POLL_MS);
