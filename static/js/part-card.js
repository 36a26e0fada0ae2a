// One part's card in the tray: its role and weight, gluing and splitting, and where its match may lie.

import { clamp, rounded } from "./geometry.js";
import { glued, hasLimits, hasRole, nameOf, piecesOf, split } from "./parts.js";
import { clone } from "./templates.js";

const MOST_GLUE_BUTTONS = 4;
const percent = (share) => Number((100 * share).toPrecision(4));
const shareIn = (input) => clamp(Number(input.value) / 100, 0, 1);

export function partCard(id, isHere, page) {
  const { selection } = page;
  const element = clone("#part");
  const find = (selector) => element.querySelector(selector);
  const change = (changes) => selection.changePart(id, changes);
  const [weight, roles] = [find(".weight input"), [...element.querySelectorAll(".roles input")]];
  const showWeight = (value) => (find(".weight output").value = weight.ariaValueText = `${Number(value.toPrecision(2))}×`);

  find(".remove").addEventListener("click", () => selection.remove(id));
  for (const input of roles) {
    input.name = `role-${id}`;
    input.addEventListener("change", () => change({ role: input.value }));
  }
  weight.addEventListener("input", () => showWeight(2 ** weight.valueAsNumber));
  weight.addEventListener("change", () => change({ weight: Number((2 ** weight.valueAsNumber).toPrecision(2)) }));
  const updateGlue = glueButtons(find(".glue"), find(".split"), id, isHere, selection);
  const updateWhere = whereOptions(find(".where"), id, isHere, page);

  function update() {
    const part = selection.part(id);
    const { number, colour } = selection.label(id);
    element.className = `part part-${colour}`;
    element.ariaLabel = `Part ${number}`;
    find(".swatch").textContent = number;
    find(".name").textContent = nameOf(part);
    find(".remove").ariaLabel = `Remove part ${number}`;
    // What is already set stays in sight under any preset, so that it can be taken back.
    find(".counts").hidden = !hasRole(part) && !(page.can().roles && selection.allParts.length > 1);
    find(".where").hidden = !hasLimits(part) && !page.can().limits;
    for (const input of roles) input.checked = input.value === part.role;
    weight.value = Math.log2(part.weight);
    showWeight(part.weight);
    updateGlue(part);
    updateWhere(part);
  }
  return { element, update };
}

function glueButtons(glue, splitter, id, isHere, selection) {
  const treeOf = (part) => isHere && selection.trees[part.segmenter];
  splitter.addEventListener("click", () => {
    const part = selection.part(id);
    selection.setParts(split(selection.parts, treeOf(part), part));
  });

  function button(otherId) {
    const { number, colour } = selection.label(otherId);
    const element = Object.assign(document.createElement("button"), { type: "button", className: `swatch part-${colour}`, textContent: number });
    element.ariaLabel = element.title = `Glue to part ${number}`;
    element.addEventListener("click", () => {
      const pair = [otherId, id].map((each) => selection.part(each));
      selection.setParts(glued(selection.parts, treeOf(pair[0]), pair));
    });
    return element;
  }

  return (part) => {
    const tree = treeOf(part);
    splitter.hidden = !tree || !piecesOf(part, tree).length;
    const earlier = tree ? selection.parts.slice(0, selection.parts.indexOf(part)) : [];
    const others = earlier.filter(({ segmenter }) => segmenter === part.segmenter).slice(-MOST_GLUE_BUTTONS);
    glue.hidden = !others.length;
    glue.lastElementChild.replaceChildren(...others.map((other) => button(other.id)));
  };
}

/** A rectangle to start from, inside or around the part, which those who cannot drag edit as numbers. */
function firstRectangle(key, [x0, y0, x1, y1]) {
  const [dx, dy] = key === "inner" ? [(x0 - x1) / 3, (y0 - y1) / 3] : [0.1, 0.1];
  const [low, high] = [[x0 - dx, y0 - dy], [x1 + dx, y1 + dy]];
  const edges = [...low.map((edge) => Math.floor(100 * edge)), ...high.map((edge) => Math.ceil(100 * edge))];
  return edges.map((edge) => clamp(edge / 100, 0, 1));
}

function whereOptions(where, id, isHere, { selection, canvas, drawRectangle }) {
  const change = (changes) => selection.changePart(id, changes);
  const sizes = [...where.querySelectorAll(".size input")];
  const rows = [...where.querySelectorAll("[data-limit]")].map((row) => [row.dataset.limit, row, [...row.querySelectorAll("input")]]);

  where.querySelector(".size").addEventListener("change", ({ target }) => {
    const size = rounded(sizes.map((input, end) => (input.value === "" ? end : shareIn(input))), 4);
    if (size[0] > size[1]) size[1 - sizes.indexOf(target)] = 1 - sizes.indexOf(target);
    change({ size: String(size) === "0,1" ? undefined : size });
  });
  for (const [key, row, edges] of rows) {
    row.querySelector(".draw").addEventListener("click", () => {
      const part = selection.part(id);
      if (!part[key]) change({ [key]: firstRectangle(key, isHere ? canvas.trace(part).bounds : [0.25, 0.25, 0.75, 0.75]) });
      drawRectangle(id, key);
    });
    row.querySelector(".unset").addEventListener("click", () => {
      change({ [key]: undefined });
      row.querySelector(".draw").focus();
    });
    row.addEventListener("change", () => {
      const box = rounded(edges.map(shareIn), 4);
      if (box[0] < box[2] && box[1] < box[3]) change({ [key]: box });
      else update(selection.part(id));
    });
  }

  function update(part) {
    sizes.forEach((input, end) => (input.value = part.size && part.size[end] !== end ? percent(part.size[end]) : ""));
    for (const [key, row, edges] of rows) {
      row.querySelector(".edges").hidden = row.querySelector(".unset").hidden = !part[key];
      edges.forEach((input, i) => (input.value = part[key] ? percent(part[key][i]) : ""));
    }
    const set = [part.size && `${part.size.map(percent).join("–")}%`, part.inner && "inner", part.outer && "outer"];
    where.querySelector("summary small").textContent = set.filter(Boolean).join(" · ") || "anywhere, any size";
  }
  return update;
}
