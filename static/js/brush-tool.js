// Painting the mask. A stroke replaces what is under it, so the eraser is a brush of no strength.

import { onDrag } from "./drag.js";

/** `brush()` gives the `radius`, as a fraction of the photo's long side, and the `strength`, from 0 to 1. */
export function useBrushTool(canvas, signal, brush) {
  const { element, selection } = canvas;
  const hideRing = () => canvas.show({ ring: null });

  onDrag(canvas, signal, {
    move(points) {
      const mask = canvas.view.draft?.paint ?? selection.mask;
      canvas.show({ draft: { paint: mask.stroked(points.at(-2) ?? points[0], points.at(-1), brush()) } });
    },
    finish: () => selection.setMask(canvas.view.draft.paint),
  });

  const showRing = (event) => canvas.show({ ring: { centre: canvas.viewport.locate(event), brush } });
  element.addEventListener("pointermove", showRing, { signal });
  element.addEventListener("pointerleave", hideRing, { signal });
  signal.addEventListener("abort", hideRing);
}
