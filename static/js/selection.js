// What the person has pointed at, in this photo and in others. The canvas, the tray and the address
// all follow its "change" event.

import { rounded } from "./geometry.js";
import { newPart, wholePhoto, withPart } from "./parts.js";

const N_COLOURS = 6; // As in site.css.

export const required = ({ parts }) => parts.filter(({ role }) => role === "all");

/** Relations hold only between parts that are still there, and that every hit must have. */
function tidied(reference) {
  const ids = required(reference).map(({ id }) => id);
  const relations = reference.relations.filter(({ parts }) => parts.every((id) => ids.includes(id)));
  return { ...reference, relations, keep_layout: reference.keep_layout && ids.length > 1 };
}

export class Selection extends EventTarget {
  #past = [];

  /** `references[here]` is this photo's. `trees` are its region trees by segmenter, `blank` its empty mask. */
  constructor(references, here, trees, blank) {
    super();
    Object.assign(this, { references, here, trees, blank });
  }

  /** This photo's. */
  get parts() {
    return this.references[this.here].parts;
  }

  get allParts() {
    return this.references.flatMap(({ parts }) => parts);
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  /** The mask that the brush paints. */
  get mask() {
    return this.paintedPart?.paint ?? this.blank;
  }

  get paintedPart() {
    return this.parts.findLast(({ paint }) => paint);
  }

  part(id) {
    return this.allParts.find((part) => part.id === id);
  }

  /** A part's number and colour, counted through all photos. Without an id, those of the next one here. */
  label(id) {
    const next = this.references.slice(0, this.here + 1).flatMap(({ parts }) => parts).length;
    const index = id ? this.allParts.indexOf(this.part(id)) : next;
    return { number: index + 1, colour: index % N_COLOURS };
  }

  /** To `amend` is to make one step of undo out of this change and the last. */
  setParts(parts, { amend = false } = {}) {
    if (amend) this.references = this.#past.pop();
    this.changeReference(this.here, { parts });
  }

  addBox(box) {
    this.setParts(withPart(this.parts, newPart({ box: rounded(box, 4) })));
  }

  addPolygon(points) {
    this.setParts(withPart(this.parts, newPart({ polygon: points.map((point) => rounded(point, 3)) })));
  }

  setMask(paint) {
    if (paint.equals(this.mask)) return;
    if (!this.paintedPart) this.setParts(withPart(this.parts, newPart({ paint })));
    else if (paint.isEmpty) this.remove(this.paintedPart.id);
    else this.changePart(this.paintedPart.id, { paint });
  }

  selectAll() {
    this.setParts([wholePhoto()]);
  }

  changePart(id, changes) {
    this.#mapParts((part) => [part.id === id ? { ...part, ...changes } : part]);
  }

  remove(id) {
    this.#mapParts((part) => (part.id === id ? [] : [part]));
  }

  clear() {
    if (this.allParts.length) this.#mapParts(() => []);
  }

  changeReference(number, changes) {
    this.#set(this.references.with(number, { ...this.references[number], ...changes }));
  }

  undo() {
    if (!this.canUndo) return;
    this.references = this.#past.pop();
    this.dispatchEvent(new Event("change"));
  }

  #mapParts(change) {
    this.#set(this.references.map((reference) => ({ ...reference, parts: reference.parts.flatMap(change) })));
  }

  #set(references) {
    this.#past.push(this.references);
    this.references = references.map(tidied);
    this.dispatchEvent(new Event("change"));
  }
}
