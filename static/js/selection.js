// What the person has pointed at. The canvas, the tray and the address all follow its "change" event.

const N_COLOURS = 6; // As in site.css.

const rounded = (values, digits) => values.map((value) => Number(value.toFixed(digits)));
const without = (items, item) => items.filter((other) => other !== item);

export class Selection extends EventTarget {
  #state;
  #past = [];

  constructor(regionCount, { regions, boxes, polygons, mask }) {
    super();
    this.regionCount = regionCount;
    this.#state = { regions, boxes, polygons, mask };
  }

  get regions() {
    return this.#state.regions;
  }

  get mask() {
    return this.#state.mask;
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  toggle(region) {
    const { regions } = this;
    this.#set({ regions: regions.includes(region) ? without(regions, region) : [...regions, region].sort((a, b) => a - b) });
  }

  addBox(box) {
    this.#set({ boxes: [...this.#state.boxes, rounded(box, 4)] });
  }

  addPolygon(points) {
    this.#set({ polygons: [...this.#state.polygons, points.map((point) => rounded(point, 3))] });
  }

  setMask(mask) {
    if (!mask.equals(this.mask)) this.#set({ mask });
  }

  selectAll() {
    this.#keepOnly([...Array(this.regionCount).keys()]);
  }

  clear() {
    if (this.parts.length) this.#keepOnly([]);
  }

  clearRegions() {
    this.#set({ regions: [] });
  }

  undo() {
    if (!this.canUndo) return;
    this.#state = this.#past.pop();
    this.dispatchEvent(new Event("change"));
  }

  /** Each part has `regions`, a `box`, a `polygon` or a `mask`, and a name, a colour and a way to remove it. */
  get parts() {
    const { regions, boxes, polygons, mask } = this.#state;
    const parts = [];
    const add = (shape, name, rest) => {
      parts.push({ ...shape, name, colour: parts.length % N_COLOURS, remove: () => this.#set(rest) });
    };
    if (regions.length) {
      const some = regions.length === 1 ? "1 region" : `${regions.length} regions`;
      add({ regions }, regions.length === this.regionCount ? "Whole photo" : some, { regions: [] });
    }
    boxes.forEach((box, i) => add({ box }, `Box ${i + 1}`, { boxes: without(boxes, box) }));
    polygons.forEach((polygon, i) => add({ polygon }, `Lasso ${i + 1}`, { polygons: without(polygons, polygon) }));
    if (!mask.isEmpty) add({ mask }, "Painted mask", { mask: mask.cleared() });
    return parts;
  }

  get nextColour() {
    return this.parts.length % N_COLOURS;
  }

  /** The pairs that search/selection.py reads. */
  async parameters() {
    const pair = async ({ regions, box, polygon, mask }) => {
      if (mask) return ["mask", await mask.text()];
      if (polygon) return ["polygon", polygon.join()];
      return box ? ["box", box.join()] : ["regions", regions.join()];
    };
    return Promise.all(this.parts.map(pair));
  }

  #keepOnly(regions) {
    this.#set({ regions, boxes: [], polygons: [], mask: this.mask.cleared() });
  }

  #set(changes) {
    this.#past.push(this.#state);
    this.#state = { ...this.#state, ...changes };
    this.dispatchEvent(new Event("change"));
  }
}
