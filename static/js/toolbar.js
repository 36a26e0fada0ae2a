// The toolbar: which tool has the canvas, the brush's settings, undo, and their keys.

import { onBoxDrag } from "./box-drag.js";
import { useBrushTool } from "./brush-tool.js";
import { rounded } from "./geometry.js";
import { isCommand, isTyping } from "./keys.js";
import { useLassoTool } from "./lasso-tool.js";
import { usePointTool } from "./point-tool.js";
import { useZooming } from "./zooming.js";

const PROMPTS = { inner: "Drag a rectangle that the match must cover", outer: "Drag a rectangle that the match must stay within" };

/** Gives a function that lends the canvas to drawing a part's "inner" or "outer" rectangle. */
export function useToolbar(toolbar, canvas) {
  const { selection } = canvas;
  const { tool, size, strength, level, undo } = toolbar.elements;
  const prompt = document.querySelector("#prompt");
  // The slider is logarithmic, which gives thin brushes their share of it.
  const radius = () => 2 ** size.valueAsNumber / 256;
  // Each tool listens to the canvas until its signal is aborted.
  const tools = {
    point: (...given) => usePointTool(...given, level),
    brush: (...given) => useBrushTool(...given, () => ({ radius: radius(), strength: strength.value / strength.max })),
    eraser: (...given) => useBrushTool(...given, () => ({ radius: radius(), strength: 0 })),
    lasso: useLassoTool,
    move() {},
  };
  let current = null;

  function release() {
    current?.abort();
    current = new AbortController();
    prompt.hidden = true;
    return current.signal;
  }

  function take(name) {
    tool.value = canvas.element.dataset.tool = name;
    tools[name](canvas, release());
    for (const element of document.querySelectorAll("[data-tools]")) {
      element.hidden = !element.dataset.tools.split(" ").includes(name);
    }
  }

  function drawRectangle(id, key) {
    take(tool.value === "move" ? "point" : tool.value);
    const signal = release();
    const giveBack = () => take(tool.value);
    prompt.hidden = false;
    prompt.querySelector("span").textContent = PROMPTS[key];
    canvas.viewport.frame.scrollIntoView({ block: "nearest" });
    onBoxDrag(canvas, signal, {
      draft: (box) => ({ limit: { id, [key]: box } }),
      finish: (box) => selection.changePart(id, { [key]: rounded(box, 3) }),
    });
    selection.addEventListener("change", giveBack, { signal });
    prompt.querySelector("button").addEventListener("click", giveBack, { signal });
    const onKey = (event) => {
      if (event.key !== "Escape") return;
      event.preventDefault();
      giveBack();
    };
    addEventListener("keydown", onKey, { signal, capture: true });
  }

  function pressKey(key) {
    const chosen = [...tool].find((input) => input.getAttribute("aria-keyshortcuts") === key.toUpperCase());
    if (chosen) take(chosen.value);
    else if (key === "[") size.stepDown(2);
    else if (key === "]") size.stepUp(2);
    else if (Number(key) >= strength.min && Number(key) <= strength.max) strength.value = key;
    canvas.redraw();
  }

  take(tool.value);
  useZooming(canvas.viewport, toolbar.elements);
  for (const input of tool) input.addEventListener("change", () => take(input.value));
  undo.addEventListener("click", () => {
    selection.undo();
    canvas.element.focus({ preventScroll: true }); // So that Enter searches, and does not undo again.
  });
  selection.addEventListener("change", () => (undo.disabled = !selection.canUndo));

  addEventListener("keydown", (event) => {
    if (isTyping(event)) return;
    if (isCommand(event) && !event.shiftKey && event.key.toLowerCase() === "z") {
      event.preventDefault();
      selection.undo();
    } else if (!isCommand(event)) {
      pressKey(event.key);
    }
  });
  return drawRectangle;
}
