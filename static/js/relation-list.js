// The relations between the parts of one photo, and "keep this layout".

import { required } from "./selection.js";
import { clone, showOnly } from "./templates.js";

/** Gives a function that brings the list up to date. */
export function relationList(section, number, { selection, canvas, can }) {
  const reference = () => selection.references[number];
  const setRelations = (relations) => selection.changeReference(number, { relations });
  const [layout, add, list] = [".layout input", ".relate", "ul"].map((selector) => section.querySelector(selector));

  /** It starts as one that holds in this photo, between two parts that have none yet. */
  function nextRelation() {
    const parts = required(reference());
    const pairs = parts.flatMap((first, i) => parts.slice(i + 1).map((second) => [first, second]));
    const isFree = (pair) => !reference().relations.some((relation) => pair.every(({ id }) => relation.parts.includes(id)));
    const pair = pairs.find(isFree) ?? pairs[0];
    const relation = { parts: pair.map(({ id }) => id), is: "near" };
    if (number !== selection.here) return relation;
    const [a, b] = pair.map((part) => canvas.trace(part).bounds);
    const [dx, dy] = [0, 1].map((axis) => b[axis] + b[axis + 2] - a[axis] - a[axis + 2]);
    return { ...relation, is: Math.abs(dx) > Math.abs(dy) ? (dx > 0 ? "left_of" : "right_of") : dy > 0 ? "above" : "below" };
  }

  function newRow(index) {
    const row = clone("#relation");
    const [first, kind, second] = row.querySelectorAll("select");
    row.addEventListener("change", () => {
      const { relations } = reference();
      const parts = [first, second].map((select) => Number(select.value));
      // Choosing the part that is at the other end turns the relation round.
      setRelations(relations.with(index, { parts: parts[0] === parts[1] ? relations[index].parts.toReversed() : parts, is: kind.value }));
    });
    row.querySelector("button").addEventListener("click", () => {
      setRelations(reference().relations.toSpliced(index, 1));
      add.focus();
    });
    return row;
  }

  function fill(row, relation) {
    const [first, kind, second] = row.querySelectorAll("select");
    kind.value = relation.is;
    [first, second].forEach((select, end) => {
      select.replaceChildren(...required(reference()).map(({ id }) => new Option(selection.label(id).number, id)));
      select.value = relation.parts[end];
      select.className = `part-${selection.label(relation.parts[end]).colour}`;
    });
    return row;
  }

  layout.addEventListener("change", () => selection.changeReference(number, { keep_layout: layout.checked }));
  add.addEventListener("click", () => setRelations([...reference().relations, nextRelation()]));

  return () => {
    const { relations, keep_layout } = reference();
    section.hidden = !relations.length && !keep_layout && !(can().relations && required(reference()).length > 1);
    layout.checked = Boolean(keep_layout);
    showOnly(list, relations.map((relation, index) => fill(list.children[index] ?? newRow(index), relation)));
  };
}
