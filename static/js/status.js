// The status page: fetches itself again, and replaces only the parts that changed, so that focus stays.

const REFRESH_MS = 2000;

async function fetchPage() {
  try {
    // A redirect would lead to the sign-in page.
    const response = await fetch(location.pathname, { redirect: "manual" });
    return response.ok ? new DOMParser().parseFromString(await response.text(), "text/html") : null;
  } catch {
    return null;
  }
}

async function refresh() {
  const page = await fetchPage();
  document.querySelector("#offline").hidden = Boolean(page);
  for (const fresh of page?.querySelectorAll("[data-live]") ?? []) {
    const shown = document.getElementById(fresh.id);
    if (!shown.isEqualNode(fresh)) shown.replaceChildren(...fresh.childNodes);
  }
  // A hidden tab gets no animation frames, so it stops asking.
  setTimeout(() => requestAnimationFrame(refresh), REFRESH_MS);
}

setTimeout(refresh, REFRESH_MS);
