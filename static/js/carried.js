// The tray that a person carries from one photo to the next, kept for this tab alone.

const KEY = "rbir-carried-tray";

/** `query` is the tray as a query string, `from` the path of the page that it was filled on. */
export const carry = (query, from, count) => sessionStorage.setItem(KEY, JSON.stringify({ query, from, count }));
export const carried = () => JSON.parse(sessionStorage.getItem(KEY));
export const putDown = () => sessionStorage.removeItem(KEY);
