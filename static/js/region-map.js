// A region map in the browser: which region a point lies in, and smooth outlines of regions.

const OUTSIDE = -1;
const SMOOTHING_PASSES = 8;

/** `runs` is REE1.0 as text: "length,region,length,region...", row by row. */
export function labelsOf({ width, height, runs }) {
  const labels = new Uint8Array(width * height);
  const numbers = runs.split(",").map(Number);
  for (let i = 0, start = 0; i < numbers.length; start += numbers[i], i += 2) {
    labels.fill(numbers[i + 1], start, start + numbers[i]);
  }
  return labels;
}

export class RegionMap {
  constructor(width, height, labels) {
    Object.assign(this, { width, height, labels });
    this.size = labels.reduce((most, label) => Math.max(most, label)) + 1;
  }

  /** The region at a point given as fractions of the photo. */
  regionAt(x, y) {
    const cell = (fraction, cells) => Math.min(Math.floor(fraction * cells), cells - 1);
    return this.#label(cell(x, this.width), cell(y, this.height));
  }

  /** An SVG path, in the map's pixels, around the union of `regions`. Holes wind the other way. */
  outline(regions) {
    const { width, height, labels } = this;
    const chosen = new Uint8Array(this.size);
    for (const region of regions) chosen[region] = 1;
    const inside = (x, y) => x >= 0 && y >= 0 && x < width && y < height && chosen[labels[y * width + x]] === 1;
    const walked = new Uint8Array(width * height);
    let path = "";
    for (let y = 0, i = 0; y < height; y++) {
      for (let x = 0; x < width; x++, i++) {
        // Every loop has a stretch along the top of some pixel.
        if (chosen[labels[i]] && !walked[i] && !inside(x, y - 1)) {
          path += smoothPath(this.#walk(x, y, inside, walked));
        }
      }
    }
    return path;
  }

  #label(x, y) {
    return x < 0 || y < 0 || x >= this.width || y >= this.height ? OUTSIDE : this.labels[y * this.width + x];
  }

  /** Follow the cracks between pixels from the top left corner of one, keeping the inside on the right. */
  #walk(startX, startY, inside, walked) {
    const corners = [];
    let [x, y, dx, dy] = [startX, startY, 1, 0];
    do {
      if (dx === 1) walked[y * this.width + x] = 1;
      corners.push({ x, y, pinned: this.#isPinned(x, y) });
      x += dx;
      y += dy;
      const aheadRight = inside(x + (dx - dy - 1) / 2, y + (dy + dx - 1) / 2);
      const aheadLeft = inside(x + (dx + dy - 1) / 2, y + (dy - dx - 1) / 2);
      if (!aheadRight) [dx, dy] = [-dy, dx];
      else if (aheadLeft) [dx, dy] = [dy, -dx];
    } while (x !== startX || y !== startY || dx !== 1);
    return corners;
  }

  /** Corners on the border, and where three edges meet, stay put: so neighbours share one smooth edge. */
  #isPinned(x, y) {
    const [a, b, c, d] = [this.#label(x - 1, y - 1), this.#label(x, y - 1), this.#label(x, y), this.#label(x - 1, y)];
    return a === OUTSIDE || c === OUTSIDE || (a !== b) + (b !== c) + (c !== d) + (d !== a) > 2;
  }
}

function smoothPath(corners) {
  const n = corners.length;
  const [xs, ys] = ["x", "y"].map((axis) => {
    let values = Float32Array.from(corners, (corner) => corner[axis]);
    let next = values.slice();
    for (let pass = 0; pass < SMOOTHING_PASSES; pass++) {
      for (let i = 0; i < n; i++) {
        if (!corners[i].pinned) next[i] = (values[(i + n - 1) % n] + 2 * values[i] + values[(i + 1) % n]) / 4;
      }
      [values, next] = [next, values];
    }
    return values;
  });
  const rounded = (value) => Math.round(value * 100) / 100;
  return `M${corners.map((_, i) => `${rounded(xs[i])} ${rounded(ys[i])}`).join(" ")}Z`;
}
