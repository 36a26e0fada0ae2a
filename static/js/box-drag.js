// Dragging out a rectangle.

import { onDrag } from "./drag.js";
import { boxAround } from "./geometry.js";

const THINNEST_BOX = 0.002;

/** `draft(box)` says what the canvas shows meanwhile. A press that does not move is a `click(point, event)`. */
export function onBoxDrag(canvas, signal, { draft, finish, click }) {
  const boxOf = (points) => boxAround([points[0], points.at(-1)]);
  onDrag(canvas, signal, {
    move: (points, moved) => moved && canvas.show({ draft: draft(boxOf(points)) }),
    finish(points, moved, event) {
      const box = boxOf(points);
      if (!moved) click?.(points[0], event);
      else if (Math.min(box[2] - box[0], box[3] - box[1]) > THINNEST_BOX) finish(box);
    },
  });
}
