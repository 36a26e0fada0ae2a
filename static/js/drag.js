// One drag at a time, by mouse, pen or finger, told to a tool as points in fractions of the photo.

const SLOP_PIXELS = 8; // A hand that moves less than this meant to click.

/**
 * `move(points, moved)` follows the drag from its first point, and `finish(points, moved, event)` ends it.
 * `moved` is false for a click. Escape, a second finger or another tool drops the drag and its draft.
 */
export function onDrag(canvas, signal, { move, finish }) {
  const { element } = canvas;
  const on = (type, listener) => element.addEventListener(type, listener, { signal });
  let press = null;
  let points = [];
  let moved = false;

  const follow = (event) => {
    moved ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > SLOP_PIXELS;
    points.push(canvas.viewport.locate(event));
    move(points, moved);
  };
  const release = () => {
    [press, points, moved] = [null, [], false];
    canvas.show({ draft: null });
  };

  on("pointerdown", (event) => {
    // A hand may rest on the screen while a pen draws. Otherwise a second finger means a pinch.
    if (press?.pointerType === "pen" && event.pointerType === "touch") return;
    release();
    if (event.button !== 0 || !event.isPrimary) return;
    press = event;
    element.setPointerCapture(event.pointerId);
    follow(event);
  });
  on("pointermove", (event) => event.pointerId === press?.pointerId && follow(event));
  on("pointerup", (event) => {
    if (event.pointerId !== press?.pointerId) return;
    finish(points, moved, event);
    release();
  });
  on("pointercancel", (event) => event.pointerId === press?.pointerId && release());
  // Otherwise Chromium takes a quick stroke for a fling, and spends the next tap on stopping it.
  on("touchmove", (event) => press && event.cancelable && event.preventDefault());
  on("keydown", (event) => {
    if (event.key !== "Escape" || !press) return;
    event.preventDefault();
    release();
  });
  signal.addEventListener("abort", release);
}
