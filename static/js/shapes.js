// A part's shape as canvas paths, in the pixels of the region map.

import { TOP_LEVEL } from "./mask.js";
import { RegionMap } from "./region-map.js";

/** Gives the `outline`, and the `areas` inside it, each a path with its weight. */
export function traceShape(map, { regions, box, polygon, mask }) {
  if (mask) return traceMask(map, mask);
  const outline = regions ? new Path2D(map.outline(regions)) : polygonPath(map, polygon ?? corners(box));
  return { outline, areas: [{ path: outline, weight: 1 }] };
}

const corners = ([x0, y0, x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];

function polygonPath({ width, height }, points) {
  return new Path2D(`M${points.map(([x, y]) => `${x * width} ${y * height}`).join(" ")}Z`);
}

function traceMask(map, { width, height, levels }) {
  const grid = new RegionMap(width, height, levels);
  const around = (chosen) => {
    const path = new Path2D();
    path.addPath(new Path2D(grid.outline(chosen)), { a: map.width / width, d: map.height / height });
    return path;
  };
  const used = [...new Set(levels)].filter(Boolean);
  return { outline: around(used), areas: used.map((level) => ({ path: around([level]), weight: level / TOP_LEVEL })) };
}
