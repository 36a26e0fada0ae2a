// A photo in a window that scrolls. Zooming in fetches the original's pixels.

const STEP = 1.6;

/** `onMove` is told whenever the photo moves in its window. */
export function makeZoomable(pane, onMove) {
  const [view, picture, sharp] = [".window", ".picture", ".sharp"].map((selector) => pane.querySelector(selector));
  const button = (name) => pane.querySelector(`[name=${name}]`);
  const width = Number(pane.dataset.width);
  let zoom = 1;
  let original = null;

  /** The zoom at which a pixel of the photo is one of the page. A small photo is enlarged all the same. */
  const fullZoom = () => Math.max((width / picture.getBoundingClientRect().width) * zoom, STEP);

  async function fetchOriginal() {
    original = Object.assign(new Image(), { src: pane.dataset.full, alt: "", className: "sharp" });
    button("full").setAttribute("aria-busy", "true");
    try {
      await original.decode();
      sharp.replaceWith(original);
    } catch {
      // The preview stays, and the note below says so.
    }
    button("full").removeAttribute("aria-busy");
    pane.querySelector(".offline").hidden = original.naturalWidth >= width;
  }

  /** Keep a point of the screen still or, given none, bring what was matched or looked at to the middle. */
  function zoomTo(wanted, still) {
    const middle = centreOf(view);
    const match = zoom === 1 && pane.querySelector("circle");
    const [from, to] = [still ?? (match ? centreOf(match) : middle), still ?? middle];
    const [before, full] = [picture.getBoundingClientRect(), fullZoom()];
    zoom = Math.min(Math.max(wanted, 1), 4 * full);
    pane.style.setProperty("--zoom", zoom);
    const after = picture.getBoundingClientRect();
    const scale = after.width / before.width;
    view.scrollBy(after.x + (from.x - before.x) * scale - to.x, after.y + (from.y - before.y) * scale - to.y);
    pane.classList.toggle("zoomed", zoom > 1);
    button("full").setAttribute("aria-pressed", zoom > 0.999 * full);
    if (zoom > 1 && !original) fetchOriginal();
    onMove();
  }

  const toggle = (still) => zoomTo(button("full").getAttribute("aria-pressed") === "true" ? 1 : fullZoom(), still);

  pane.style.setProperty("--ratio", width / pane.dataset.height);
  button("in").addEventListener("click", () => zoomTo(zoom * STEP));
  button("out").addEventListener("click", () => zoomTo(zoom / STEP));
  button("full").addEventListener("click", () => toggle());
  view.addEventListener("dblclick", toggle);
  view.addEventListener("scroll", onMove);
  view.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return; // A pinch on a touchpad arrives with it too.
    event.preventDefault();
    zoomTo(zoom * STEP ** Math.min(Math.max(-event.deltaY / 50, -1), 1), event);
  });
  // Fingers and keys scroll by themselves.
  view.addEventListener("pointerdown", (event) => event.pointerType === "mouse" && view.setPointerCapture(event.pointerId));
  view.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && event.buttons === 1) view.scrollBy(-event.movementX, -event.movementY);
  });
}

export function centreOf(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}
