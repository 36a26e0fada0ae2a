// Draws the region edges and the selection over the visible part of the photo. Tools say what else to show.

import { clamp } from "./geometry.js";
import { traceShape } from "./shapes.js";

const SHADE = "#0b0d0d66";
const PAINT_OPACITY = 0.25;
const LIMIT_DASHES = { inner: [5, 4], outer: [14, 7] };
const BADGE_RADIUS = 11;

export class RegionCanvas {
  view = {
    edges: false, // Whether the objects' edges are drawn.
    hovered: null, // A region.
    draft: null, // The shape of the part that is being drawn, or a `limit` of one. Paint stands in for the selection's.
    ring: null, // The `centre` of a `brush`.
    core: null, // The core area's box.
  };
  #traces = new WeakMap();
  #regions;
  #edges = new Path2D();
  #frame = 0;

  constructor(element, map, selection, viewport) {
    Object.assign(this, { element, map, selection, viewport, context: element.getContext("2d") });
    this.#regions = map.spans.map((_, region) => ({ regions: [region] }));
    for (const region of map.objects) this.#edges.addPath(this.trace(this.#regions[region]).outline);
    selection.addEventListener("change", () => this.redraw());
    viewport.addEventListener("change", () => this.#fit());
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

  trace(part) {
    const shape = part.regions ?? part.paint ?? part.polygon ?? part.box;
    if (!this.#traces.has(shape)) this.#traces.set(shape, traceShape(this.selection.trees[part.segmenter] ?? this.map, part));
    return this.#traces.get(shape);
  }

  /** Cover what is visible of the photo exactly, with one canvas pixel to each of the screen's. */
  #fit() {
    const { size, visible } = this.viewport;
    ["width", "height"].forEach((side, axis) => {
      const length = size[axis] * (visible[axis][1] - visible[axis][0]);
      this.element.style[side] = `${length}px`;
      this.element[side] = Math.max(Math.round(length * devicePixelRatio), 1);
    });
    this.#draw();
  }

  /** One of the screen's pixels, in the map's. */
  get #pixel() {
    return this.map.width / this.viewport.size[0];
  }

  #partsWithDraft() {
    const { parts, paintedPart } = this.selection;
    const { draft } = this.view;
    if (!draft || draft.limit) return parts;
    return draft.paint && paintedPart ? parts.map((part) => (part === paintedPart ? { ...part, ...draft } : part)) : [...parts, draft];
  }

  #colourOf({ id }) {
    return getComputedStyle(this.element).getPropertyValue(`--part-${this.selection.label(id).colour}`);
  }

  #fill(path, fillStyle, globalAlpha = 1) {
    Object.assign(this.context, { fillStyle, globalAlpha });
    this.context.fill(path, "evenodd");
  }

  /** A dark rim keeps a light line visible on any photo. Lengths are in the screen's pixels. */
  #stroke(path, style, width, rim, dashes = []) {
    this.context.setLineDash(dashes.map((length) => length * this.#pixel));
    for (const [strokeStyle, pixels] of [[rim, width + 1.5], [style, width]]) {
      Object.assign(this.context, { strokeStyle, lineWidth: pixels * this.#pixel, lineJoin: "round", globalAlpha: 1 });
      this.context.stroke(path);
    }
  }

  #draw() {
    const { element, context, map } = this;
    const { edges, hovered, ring, core } = this.view;
    const parts = this.#partsWithDraft();
    const [[left, right], [top, bottom]] = this.viewport.visible;
    const [across, down] = [element.width / (right - left), element.height / (bottom - top)];

    context.setTransform(across / map.width, 0, 0, down / map.height, -left * across, -top * down);
    context.clearRect(0, 0, map.width, map.height);
    if (parts.length) this.#shadeAround(parts);
    for (const part of parts.filter(({ paint }) => paint)) {
      for (const { path, weight } of this.trace(part).areas) this.#fill(path, this.#colourOf(part), weight * PAINT_OPACITY);
    }
    if (edges) this.#stroke(this.#edges, parts.length ? "#ffffff30" : "#ffffff70", 1, "#00000014");
    for (const part of parts) this.#stroke(this.trace(part).outline, this.#colourOf(part), 2.5, "#0008");
    if (hovered !== null) this.#drawHovered(this.#regions[hovered], parts);
    this.#drawLimits();
    if (this.selection.allParts.length > 1) for (const part of this.selection.parts) this.#drawBadge(part, this.trace(part).pin);
    if (core) this.#stroke(this.trace({ box: core }).outline, "#fff", 1.5, "#0009", [7, 5]);
    if (ring) this.#drawRing(ring);
  }

  #shadeAround(parts) {
    this.#fill(this.trace({ box: [0, 0, 1, 1] }).outline, SHADE);
    this.context.globalCompositeOperation = "destination-out";
    for (const { path, weight } of parts.flatMap((part) => this.trace(part).areas)) this.#fill(path, "#000", weight);
    this.context.globalCompositeOperation = "source-over";
  }

  #drawHovered(region, parts) {
    const { outline } = this.trace(region);
    this.#fill(outline, "#ffffff38");
    // A region that was just picked shows its colour, not the preview's white.
    const isPart = parts.some(({ regions, segmenter }) => segmenter === this.map.segmenter && String(regions) === String(region.regions));
    if (!isPart) this.#stroke(outline, "#fff", 2, "#0006");
  }

  /** The rectangles are places in a hit's frame, so those of other photos' parts are drawn too. */
  #drawLimits() {
    const limit = this.view.draft?.limit;
    for (const stored of this.selection.allParts) {
      const part = stored.id === limit?.id ? { ...stored, ...limit } : stored;
      if (part.inner) this.#fill(this.trace({ box: part.inner }).outline, this.#colourOf(part), PAINT_OPACITY);
      for (const [key, dashes] of Object.entries(LIMIT_DASHES)) {
        if (part[key]) this.#stroke(this.trace({ box: part[key] }).outline, this.#colourOf(part), 2, "#0008", dashes);
      }
    }
  }

  #drawBadge(part, pin) {
    const { context, map } = this;
    const radius = BADGE_RADIUS * this.#pixel;
    const [x, y] = [map.width, map.height].map((side, axis) => clamp(pin[axis] * side, 1.3 * radius, side - 1.3 * radius));
    const disc = new Path2D();
    disc.arc(x, y, radius, 0, 2 * Math.PI);
    this.#stroke(disc, "#0004", 1, "#0004");
    this.#fill(disc, this.#colourOf(part));
    context.save();
    context.transform(this.#pixel, 0, 0, this.#pixel, x, y);
    const font = `700 12px ${getComputedStyle(this.element).fontFamily}`;
    Object.assign(context, { font, fillStyle: "#111", textAlign: "center", textBaseline: "middle" });
    context.fillText(this.selection.label(part.id).number, 0, 1);
    context.restore();
  }

  #drawRing({ centre: [x, y], brush }) {
    const { width, height } = this.map;
    const path = new Path2D();
    path.arc(x * width, y * height, brush().radius * Math.max(width, height), 0, 2 * Math.PI);
    this.#stroke(path, "#fff", 1.25, "#0008");
  }
}
