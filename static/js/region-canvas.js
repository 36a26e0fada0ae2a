// Draws the region edges and the selection over the photo. Tools say what is hovered or being dragged.

export class RegionCanvas {
  #hovered = null;
  #draft = null;
  #parts = [];
  #frame = 0;

  constructor(element, map, selection) {
    this.element = element;
    this.map = map;
    this.selection = selection;
    this.outlines = Array.from({ length: map.size }, (_, region) => new Path2D(map.outline([region])));
    this.edges = new Path2D();
    for (const outline of this.outlines) this.edges.addPath(outline);
    selection.addEventListener("change", () => this.#traceParts());
    this.#traceParts();
    new ResizeObserver(([entry]) => this.#fit(entry.contentRect)).observe(element.parentElement);
  }

  get hovered() {
    return this.#hovered;
  }

  set hovered(region) {
    if (region === this.#hovered) return;
    this.#hovered = region;
    this.#redraw();
  }

  /** The box that is being dragged, or null. */
  set draft(box) {
    this.#draft = box;
    this.#redraw();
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

  #boxPath([x0, y0, x1, y1]) {
    const { width, height } = this.map;
    const path = new Path2D();
    path.rect(x0 * width, y0 * height, (x1 - x0) * width, (y1 - y0) * height);
    return path;
  }

  #traceParts() {
    this.#parts = this.selection.parts.map(({ regions, box, colour }) => ({
      colour,
      path: box ? this.#boxPath(box) : new Path2D(this.map.outline(regions)),
    }));
    this.#redraw();
  }

  #redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    const { element, map } = this;
    const context = element.getContext("2d");
    const scale = element.width / map.width;
    const fill = (path, style) => {
      context.fillStyle = style;
      context.fill(path);
    };
    // A dark rim keeps a light line visible on any photo.
    const stroke = (path, style, width, rim) => {
      for (const [strokeStyle, pixels] of [[rim, width + 1.5], [style, width]]) {
        Object.assign(context, { strokeStyle, lineWidth: (pixels * devicePixelRatio) / scale, lineJoin: "round" });
        context.stroke(path);
      }
    };
    const parts = [...this.#parts];
    if (this.#draft) parts.push({ colour: this.selection.nextColour, path: this.#boxPath(this.#draft) });

    context.setTransform(scale, 0, 0, element.height / map.height, 0, 0);
    context.clearRect(0, 0, map.width, map.height);
    if (parts.length) {
      fill(this.#boxPath([0, 0, 1, 1]), "#0b0d0d66");
      context.globalCompositeOperation = "destination-out";
      for (const { path } of parts) fill(path, "#000");
      context.globalCompositeOperation = "source-over";
    }
    stroke(this.edges, parts.length ? "#ffffff59" : "#ffffffa6", 1, "#0000001f");
    if (this.#hovered !== null) {
      fill(this.outlines[this.#hovered], "#ffffff38");
      stroke(this.outlines[this.#hovered], "#fff", 2, "#0006");
    }
    const style = getComputedStyle(element);
    for (const { path, colour } of parts) stroke(path, style.getPropertyValue(`--part-${colour}`), 2.5, "#0008");
  }
}
