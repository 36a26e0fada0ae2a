// A part's shape as canvas paths, in the pixels of the region map.

import { boxAround } from "./geometry.js";
import { TOP_LEVEL } from "./mask.js";
import { RegionMap } from "./region-map.js";

/** Gives the `outline`, the `areas` inside it, each a path with its weight, and a `pin` for its number. */
export function traceShape(map, { regions, box, polygon, paint }) {
  if (paint) return traceMask(map, paint);
  const points = polygon ?? (box && corners(box));
  const outline = regions ? new Path2D(map.outline(map.leavesOf(regions))) : polygonPath(map, points);
  return { outline, areas: [{ path: outline, weight: 1 }], ...(regions ? placeOf(map, map.leavesOf(regions)) : { pin: points[0], bounds: boxAround(points) }) };
}

const corners = ([x0, y0, x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];

function polygonPath({ width, height }, points) {
  return new Path2D(`M${points.map(([x, y]) => `${x * width} ${y * height}`).join(" ")}Z`);
}

/** The `bounds` of some labels of a grid, and as the `pin` the middle of their largest square. In fractions. */
function placeOf({ width, height, labels }, chosen) {
  const inside = new Set(chosen);
  let [x0, y0, x1, y1] = [width, height, 0, 0];
  let best = { score: 0, pin: [0, 0] };
  const above = new Uint16Array(width); // For each column, the side of the largest square that ends there.
  for (let y = 0; y < height; y++) {
    for (let x = 0, corner = 0; x < width; x++) {
      const side = inside.has(labels[y * width + x]) ? 1 + Math.min(above[x], above[x - 1] ?? 0, corner) : 0;
      corner = above[x];
      above[x] = side;
      if (!side) continue;
      x0 = Math.min(x0, x);
      x1 = Math.max(x1, x + 1);
      y0 = Math.min(y0, y);
      y1 = y + 1;
      if (side > best.score) best = { score: side, pin: [(x + 1 - side / 2) / width, (y + 1 - side / 2) / height] };
    }
  }
  return { pin: best.pin, bounds: [x0 / width, y0 / height, x1 / width, y1 / height] };
}

function traceMask(map, { width, height, levels }) {
  const grid = new RegionMap(width, height, levels);
  const around = (chosen) => {
    const path = new Path2D();
    path.addPath(new Path2D(grid.outline(chosen)), { a: map.width / width, d: map.height / height });
    return path;
  };
  const used = [...new Set(levels)].filter(Boolean);
  const areas = used.map((level) => ({ path: around([level]), weight: level / TOP_LEVEL }));
  return { outline: around(used), areas, ...placeOf(grid, used) };
}
