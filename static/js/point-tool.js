// Pointing at the canvas: a click toggles a region, a double click selects all, a drag draws a box.

const SLOP_PIXELS = 8; // A hand that moves less than this meant to click.
const THINNEST_BOX = 0.002;
const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

export function usePointTool(canvas) {
  const { element, map, selection } = canvas;
  let press = null;
  let dragging = false;

  const regionAt = (event) => map.regionAt(...canvas.locate(event));
  const boxTo = (event) => {
    const [[ax, ay], [bx, by]] = [canvas.locate(press), canvas.locate(event)];
    return [Math.min(ax, bx), Math.min(ay, by), Math.max(ax, bx), Math.max(ay, by)];
  };
  const release = () => {
    press = canvas.draft = null;
    dragging = false;
  };

  element.addEventListener("pointerdown", (event) => {
    // A second finger means a pinch.
    if (event.button !== 0 || !event.isPrimary) return release();
    press = event;
    element.setPointerCapture(event.pointerId);
  });

  element.addEventListener("pointermove", (event) => {
    if (press) dragging ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > SLOP_PIXELS;
    if (dragging) canvas.draft = boxTo(event);
    canvas.hovered = dragging || event.pointerType === "touch" ? null : regionAt(event);
  });

  element.addEventListener("pointerup", (event) => {
    if (dragging) {
      const box = boxTo(event);
      if (Math.min(box[2] - box[0], box[3] - box[1]) > THINNEST_BOX) selection.addBox(box);
    } else if (press) {
      selection.toggle(regionAt(press));
    }
    release();
  });

  element.addEventListener("pointercancel", release);
  element.addEventListener("dblclick", () => selection.selectAll());
  for (const type of ["pointerleave", "blur"]) element.addEventListener(type, () => (canvas.hovered = null));

  element.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key in STEPS) {
      canvas.hovered = canvas.hovered === null ? 0 : (canvas.hovered + STEPS[event.key] + map.size) % map.size;
    } else if (event.key === " " && canvas.hovered !== null) {
      selection.toggle(canvas.hovered);
    } else if (event.key === "Escape" && press) {
      release();
    } else {
      return;
    }
    event.preventDefault();
  });
}
