// A painted mask: a coarse grid of weights over the photo. It never changes, so that undo can keep it.

import { distanceToSegment } from "./geometry.js";
import { greyPng } from "./png.js";

export const TOP_LEVEL = 15; // As in search/pages/pointing.py.
const LONGEST_TEXT = 3800;
const SHRINK = 0.75;

export class Mask {
  #text;

  /** `levels` holds 0 to TOP_LEVEL, row by row. `text` is the address's, if the mask came from there. */
  constructor(width, height, levels = new Uint8Array(width * height), text = null) {
    Object.assign(this, { width, height, levels });
    this.#text = text;
  }

  get isEmpty() {
    return !this.levels.some(Boolean);
  }

  equals(other) {
    return this.levels.every((level, i) => level === other.levels[i]);
  }

  /** With one straight stroke more, between two points given as fractions of the photo. */
  stroked(from, to, { radius, strength }) {
    const { width, height } = this;
    const levels = this.levels.slice();
    const reach = radius * Math.max(width, height);
    const [a, b] = [from, to].map(([x, y]) => [x * width, y * height]);
    const [[left, right], [top, bottom]] = [width, height].map((cells, axis) => [
      Math.max(Math.floor(Math.min(a[axis], b[axis]) - reach), 0),
      Math.min(Math.max(a[axis], b[axis]) + reach, cells),
    ]);
    for (let y = top; y < bottom; y++) {
      for (let x = left; x < right; x++) {
        if (distanceToSegment([x + 0.5, y + 0.5], a, b) <= reach) levels[y * width + x] = Math.round(strength * TOP_LEVEL);
      }
    }
    return new Mask(width, height, levels);
  }

  /** The mask as a PNG in base64url, made coarser until it suits an address. */
  async text() {
    for (let scale = 1; !this.#text; scale *= SHRINK) {
      const { width, height, levels } = this.#scaled(scale);
      const text = await greyPng(width, height, levels);
      if (text.length <= LONGEST_TEXT) this.#text = text;
    }
    return this.#text;
  }

  /** Each cell takes the strongest of those it replaces, so that thin strokes stay. */
  #scaled(scale) {
    const coarse = new Mask(Math.ceil(this.width * scale), Math.ceil(this.height * scale));
    this.levels.forEach((level, i) => {
      const x = Math.floor((((i % this.width) + 0.5) * coarse.width) / this.width);
      const y = Math.floor(((Math.floor(i / this.width) + 0.5) * coarse.height) / this.height);
      coarse.levels[y * coarse.width + x] = Math.max(coarse.levels[y * coarse.width + x], level);
    });
    return coarse;
  }
}
