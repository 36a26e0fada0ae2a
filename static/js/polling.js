// Asking the server for news again and again.

/** What `read` makes of the answer, or null if the server is away or we are signed out. */
export async function fetchOrNull(url, read) {
  try {
    // A redirect would lead to the sign-in page.
    const response = await fetch(url, { redirect: "manual" });
    return response.ok ? await read(response) : null;
  } catch {
    return null;
  }
}

/** This page as it would be now, or null. */
export const fetchPage = () =>
  fetchOrNull(location.pathname, async (response) => new DOMParser().parseFromString(await response.text(), "text/html"));

/** A hidden tab gets no animation frames, so it stops asking. */
export const askAgain = (ask, ms) => setTimeout(() => requestAnimationFrame(ask), ms);
