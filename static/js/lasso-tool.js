// Drawing around a thing. The line becomes a polygon with few enough corners for an address.

import { onDrag } from "./drag.js";
import { distanceToSegment } from "./geometry.js";

const MOST_CORNERS = 48;
const TOLERANCE = 0.003; // Of the photo: a bend that is less than this is the hand's tremor.

export function useLassoTool(canvas, signal) {
  onDrag(canvas, signal, {
    move: (points, moved) => moved && canvas.show({ draft: { polygon: points } }),
    finish(points, moved) {
      const polygon = simplified(points);
      // A straight line is left with two corners, and encloses nothing.
      if (moved && new Set(polygon.map(String)).size > 2) canvas.selection.addPolygon(polygon);
    },
  });
}

/** Douglas and Peucker's rule, worst point first, so that it can stop at a number of corners. */
function simplified(points) {
  const kept = [0, points.length - 1];
  while (kept.length < MOST_CORNERS) {
    let worst = { distance: TOLERANCE };
    for (let side = 1; side < kept.length; side++) {
      for (let i = kept[side - 1] + 1; i < kept[side]; i++) {
        const distance = distanceToSegment(points[i], points[kept[side - 1]], points[kept[side]]);
        if (distance > worst.distance) worst = { distance, side, i };
      }
    }
    if (!worst.side) break;
    kept.splice(worst.side, 0, worst.i);
  }
  return kept.map((i) => points[i]);
}
