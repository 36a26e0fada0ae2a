// Pointing at the canvas: a click toggles a region, a double click selects all, a drag draws a box.

import { onDrag } from "./drag.js";

const THINNEST_BOX = 0.002;
const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

function boxOf(points) {
  const [[ax, ay], [bx, by]] = [points[0], points.at(-1)];
  return [Math.min(ax, bx), Math.min(ay, by), Math.max(ax, bx), Math.max(ay, by)];
}

export function usePointTool(canvas, signal) {
  const { element, map, selection } = canvas;
  const on = (type, listener) => element.addEventListener(type, listener, { signal });
  const hover = (region) => canvas.show({ hovered: region });

  canvas.show({ edges: true });
  signal.addEventListener("abort", () => canvas.show({ edges: false, hovered: null }));

  onDrag(canvas, signal, {
    move: (points, moved) => moved && canvas.show({ draft: { box: boxOf(points) } }),
    finish(points, moved) {
      const box = boxOf(points);
      if (!moved) selection.toggle(map.regionAt(...points[0]));
      else if (Math.min(box[2] - box[0], box[3] - box[1]) > THINNEST_BOX) selection.addBox(box);
    },
  });

  on("pointermove", (event) => {
    hover(canvas.view.draft || event.pointerType === "touch" ? null : map.regionAt(...canvas.locate(event)));
  });
  on("dblclick", () => selection.selectAll());
  for (const type of ["pointerleave", "blur"]) on(type, () => hover(null));

  on("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { hovered } = canvas.view;
    if (event.key in STEPS) hover(hovered === null ? 0 : (hovered + STEPS[event.key] + map.size) % map.size);
    else if (event.key === " " && hovered !== null) selection.toggle(hovered);
    else return;
    event.preventDefault();
  });
}
