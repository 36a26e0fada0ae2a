// Shows Jigsaw's core area on the canvas. The server finds it, by the rule that the search itself uses.

/** Gives a function to call with each new query string, or with null while there is nothing to ask about. */
export function coreAreaShower(canvas, url, complain) {
  let asking = null;
  return async (query) => {
    asking?.abort();
    asking = new AbortController();
    if (!query) return canvas.show({ core: null });
    try {
      const { core = null, error } = await (await fetch(url + query, { signal: asking.signal })).json();
      canvas.show({ core });
      if (error) complain(error);
    } catch (error) {
      if (error.name === "AbortError") return;
      canvas.show({ core: null });
      complain("The core area cannot be shown, because the server does not answer.");
    }
  };
}
