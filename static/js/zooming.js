// Zooming and panning: by buttons, keys, the wheel, two fingers, the middle button and the Move tool.

import { clamp } from "./geometry.js";
import { isCommand, isTyping } from "./keys.js";
import { MOST_ZOOM } from "./viewport.js";

const STEP = Math.SQRT2;
const KEY_ZOOMS = { "+": STEP, "=": STEP, "-": 1 / STEP, 0: 0 };
const KEY_PANS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };

export function useZooming(viewport, { tool, closer, farther, fit }) {
  for (const [button, factor] of [[closer, STEP], [farther, 1 / STEP], [fit, 0]]) {
    button.addEventListener("click", () => viewport.zoomBy(factor));
  }
  viewport.addEventListener("change", () => {
    fit.querySelector("output").value = `${Math.round(100 * viewport.zoom)}%`;
    farther.ariaDisabled = viewport.zoom === 1;
    closer.ariaDisabled = viewport.zoom === MOST_ZOOM;
  });

  addEventListener("keydown", (event) => {
    if (isCommand(event) || isTyping(event)) return;
    const pans = event.key in KEY_PANS && event.target.matches("body, canvas") && (event.shiftKey || tool.value === "move");
    if (event.key in KEY_ZOOMS) viewport.zoomBy(KEY_ZOOMS[event.key]);
    else if (pans) viewport.panBy(...KEY_PANS[event.key]);
    else return;
    event.preventDefault();
  });

  viewport.frame.addEventListener("wheel", (event) => {
    // A touchpad's pinch comes as small steps with Ctrl, and a wheel's notch as one large step.
    if (event.ctrlKey || event.metaKey) viewport.zoomBy(STEP ** clamp(-event.deltaY / 35, -1, 1), event);
    else if (viewport.zoom > 1 && !event.defaultPrevented) viewport.panBy(-event.deltaX, -event.deltaY);
    else return;
    event.preventDefault();
  }, { passive: false });

  followPointers(viewport, () => tool.value === "move");
}

function followPointers(viewport, isMoving) {
  const { frame } = viewport;
  const pressed = new Map();
  const gap = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;

  frame.addEventListener("pointerdown", (event) => {
    pressed.set(event.pointerId, event);
    if (event.button === 1) event.preventDefault();
  });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, (event) => pressed.delete(event.pointerId));
  addEventListener("pointermove", (event) => {
    const last = pressed.get(event.pointerId);
    if (!last) return;
    pressed.set(event.pointerId, event);
    const pointers = [...pressed.values()];
    const other = pointers.find((pointer) => pointer !== event);
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (other && pointers.every(({ pointerType }) => pointerType === "touch")) {
      const [clientX, clientY] = ["clientX", "clientY"].map((axis) => (last[axis] + other[axis]) / 2);
      viewport.zoomBy(gap(event, other) / gap(last, other), { clientX, clientY });
      viewport.panBy(dx / 2, dy / 2);
    } else if (isMoving() || event.buttons === 4) viewport.panBy(dx, dy);
  });
}
