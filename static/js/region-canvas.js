// Draws the region edges and the selection over the photo. Tools say what else to show.

import { traceShape } from "./shapes.js";

const SHADE = "#0b0d0d66";
const PAINT_OPACITY = 0.25;

export class RegionCanvas {
  view = {
    edges: false, // Whether the regions' edges are drawn.
    hovered: null, // A region.
    draft: null, // The shape of the part that is being drawn. A mask stands in for the selection's.
    ring: null, // The `centre` of a `brush`.
    core: null, // The core area's box.
  };
  #parts = [];
  #frame = 0;

  constructor(element, map, selection) {
    this.element = element;
    this.context = element.getContext("2d");
    this.map = map;
    this.selection = selection;
    this.outlines = Array.from({ length: map.size }, (_, region) => new Path2D(map.outline([region])));
    this.edges = new Path2D();
    for (const outline of this.outlines) this.edges.addPath(outline);
    selection.addEventListener("change", () => this.#traceParts());
    this.#traceParts();
    new ResizeObserver(([entry]) => this.#fit(entry.contentRect)).observe(element.parentElement);
  }

  /** Change some of the `view`. */
  show(changes) {
    if (Object.entries(changes).every(([key, value]) => this.view[key] === value)) return;
    Object.assign(this.view, changes);
    this.redraw();
  }

  redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  /** Where a pointer event is, as fractions of the photo. */
  locate({ clientX, clientY }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height].map((value) => Math.min(Math.max(value, 0), 1));
  }

  /** Cover the photo exactly, with one canvas pixel to each of the screen's. */
  #fit(room) {
    const photo = this.element.parentElement.querySelector("img");
    const ratio = photo.getAttribute("width") / photo.getAttribute("height");
    const width = Math.min(room.width, room.height * ratio);
    for (const [side, length] of Object.entries({ width, height: width / ratio })) {
      this.element.style[side] = `${length}px`;
      this.element[side] = Math.max(Math.round(length * devicePixelRatio), 1);
    }
    this.#draw();
  }

  #traced(part) {
    return { ...part, ...traceShape(this.map, part) };
  }

  #traceParts() {
    this.#parts = this.selection.parts.map((part) => this.#traced(part));
    this.redraw();
  }

  #partsWithDraft() {
    const { draft } = this.view;
    if (!draft) return this.#parts;
    const replaced = draft.mask && this.#parts.find((part) => part.mask);
    const colour = replaced ? replaced.colour : this.selection.nextColour;
    return [...this.#parts.filter((part) => part !== replaced), this.#traced({ ...draft, colour })];
  }

  #fill(path, fillStyle, globalAlpha = 1) {
    Object.assign(this.context, { fillStyle, globalAlpha });
    this.context.fill(path, "evenodd");
  }

  /** A dark rim keeps a light line visible on any photo. Lengths are in the screen's pixels. */
  #stroke(path, style, width, rim, dashes = []) {
    const pixel = (devicePixelRatio * this.map.width) / this.element.width;
    this.context.setLineDash(dashes.map((length) => length * pixel));
    for (const [strokeStyle, pixels] of [[rim, width + 1.5], [style, width]]) {
      Object.assign(this.context, { strokeStyle, lineWidth: pixels * pixel, lineJoin: "round", globalAlpha: 1 });
      this.context.stroke(path);
    }
  }

  #draw() {
    const { element, context, map } = this;
    const { edges, hovered, ring, core } = this.view;
    const parts = this.#partsWithDraft();
    const style = getComputedStyle(element);
    const colourOf = (part) => style.getPropertyValue(`--part-${part.colour}`);

    context.setTransform(element.width / map.width, 0, 0, element.height / map.height, 0, 0);
    context.clearRect(0, 0, map.width, map.height);
    if (parts.length) this.#shadeAround(parts);
    for (const part of parts.filter(({ mask }) => mask)) {
      for (const { path, weight } of part.areas) this.#fill(path, colourOf(part), weight * PAINT_OPACITY);
    }
    if (edges) this.#stroke(this.edges, parts.length ? "#ffffff59" : "#ffffffa6", 1, "#0000001f");
    if (hovered !== null) {
      this.#fill(this.outlines[hovered], "#ffffff38");
      this.#stroke(this.outlines[hovered], "#fff", 2, "#0006");
    }
    for (const part of parts) this.#stroke(part.outline, colourOf(part), 2.5, "#0008");
    if (core) this.#stroke(traceShape(map, { box: core }).outline, "#fff", 1.5, "#0009", [7, 5]);
    if (ring) this.#drawRing(ring);
  }

  #shadeAround(parts) {
    this.#fill(traceShape(this.map, { box: [0, 0, 1, 1] }).outline, SHADE);
    this.context.globalCompositeOperation = "destination-out";
    for (const { path, weight } of parts.flatMap(({ areas }) => areas)) this.#fill(path, "#000", weight);
    this.context.globalCompositeOperation = "source-over";
  }

  #drawRing({ centre: [x, y], brush }) {
    const { width, height } = this.map;
    const path = new Path2D();
    path.arc(x * width, y * height, brush().radius * Math.max(width, height), 0, 2 * Math.PI);
    this.#stroke(path, "#fff", 1.25, "#0008");
  }
}
