// Building lists from a page's <template> elements.

export const clone = (selector) => document.querySelector(selector).content.firstElementChild.cloneNode(true);

/** Like replaceChildren, but a child that stays is not moved, and so keeps the focus. */
export function showOnly(parent, children) {
  for (const child of [...parent.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, i) => parent.children[i] === child || parent.insertBefore(child, parent.children[i] ?? null));
}
