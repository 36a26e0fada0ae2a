// What the person has pointed at. The canvas, the tray and the address all follow its "change" event.

const N_COLOURS = 6; // As in site.css.

export class Selection extends EventTarget {
  constructor(regionCount, regions, boxes) {
    super();
    this.regionCount = regionCount;
    this.regions = regions;
    this.boxes = boxes;
  }

  toggle(region) {
    const others = this.regions.filter((other) => other !== region);
    this.#set(others.length < this.regions.length ? others : [...others, region], this.boxes);
  }

  addBox(box) {
    this.#set(this.regions, [...this.boxes, box.map((value) => Number(value.toFixed(4)))]);
  }

  selectAll() {
    this.#set([...Array(this.regionCount).keys()], []);
  }

  clear() {
    this.#set([], []);
  }

  clearRegions() {
    this.#set([], this.boxes);
  }

  /** Each part has `regions` or a `box`, and a name, a colour and a way to remove it. */
  get parts() {
    const { regions, boxes } = this;
    const parts = boxes.map((box, i) => ({
      box,
      name: `Box ${i + 1}`,
      remove: () => this.#set(regions, boxes.filter((other) => other !== box)),
    }));
    if (regions.length) {
      const some = regions.length === 1 ? "1 region" : `${regions.length} regions`;
      const name = regions.length === this.regionCount ? "Whole photo" : some;
      parts.unshift({ regions, name, remove: () => this.clearRegions() });
    }
    return parts.map((part, i) => ({ ...part, colour: i % N_COLOURS }));
  }

  get nextColour() {
    return this.parts.length % N_COLOURS;
  }

  /** The pairs that search/selection.py reads. */
  get parameters() {
    return this.parts.map(({ regions, box }) => (box ? ["box", box.join()] : ["regions", regions.join()]));
  }

  #set(regions, boxes) {
    this.regions = [...regions].sort((a, b) => a - b);
    this.boxes = boxes;
    this.dispatchEvent(new Event("change"));
  }
}
