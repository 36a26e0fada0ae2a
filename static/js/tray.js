// The tray: a group for each photo, with a card for each part and the relations among them.
// Controls are updated in place, so that they keep the focus and stay unfolded.

import { partCard } from "./part-card.js";
import { relationList } from "./relation-list.js";
import { clone, showOnly } from "./templates.js";

/** `page` has the `selection`, the `canvas`, `can()` for the preset's abilities, `drawRectangle` and `goTo`. */
export function useTray(tray, photos, page) {
  const { selection } = page;
  const sheet = tray.closest(".sheet");
  const groups = photos.map((photo, number) => photoGroup(photo, number, page));
  tray.querySelector("#parts").append(...groups.map(({ element }) => element));

  return () => {
    const count = selection.allParts.length;
    tray.classList.toggle("filled", count > 0);
    tray.classList.toggle("several", count > selection.parts.length);
    const known = new Set(tray.querySelectorAll(".part"));
    for (const group of groups) group.update();
    const added = [...tray.querySelectorAll(".part")].findLast((card) => !known.has(card));
    // Only where the panel scrolls by itself. On a phone the photo would slide away from the finger.
    if (sheet.scrollHeight > sheet.clientHeight) added?.scrollIntoView({ block: "center" });
    document.querySelector("#spoken").textContent = count === 1 ? "1 part" : `${count} parts`;
  };
}

function photoGroup(photo, number, page) {
  const { selection } = page;
  const element = clone("#group");
  const isHere = number === selection.here;
  const [title, edit, thumbnail] = [".title", ".edit", "img"].map((selector) => element.querySelector(selector));
  element.ariaLabel = title.textContent = photo?.name ?? "A photo that has gone or expired";
  element.classList.toggle("gone", !photo);
  if (photo) thumbnail.src = photo.small;
  else thumbnail.remove();
  edit.hidden = isHere || !photo;
  edit.addEventListener("click", () => page.goTo(photo.url));
  const updateRelations = relationList(element.querySelector(".relations"), number, page);
  let cards = new Map();

  function update() {
    const { parts } = selection.references[number];
    element.hidden = !parts.length && !(isHere && selection.allParts.length);
    element.querySelector(".unused").hidden = parts.length > 0;
    cards = new Map(parts.map(({ id }) => [id, cards.get(id) ?? partCard(id, isHere, page)]));
    showOnly(element.querySelector(".cards"), [...cards.values()].map((card) => card.element));
    for (const card of cards.values()) card.update();
    updateRelations();
  }
  return { element, update };
}
