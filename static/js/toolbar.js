// The toolbar: which tool has the canvas, the brush's settings, undo, and their keys.

import { useBrushTool } from "./brush-tool.js";
import { useLassoTool } from "./lasso-tool.js";
import { usePointTool } from "./point-tool.js";

export function useToolbar(toolbar, canvas) {
  const { selection } = canvas;
  const { tool, size, strength, undo } = toolbar.elements;
  // The slider is logarithmic, which gives thin brushes their share of it.
  const radius = () => 2 ** size.valueAsNumber / 256;
  // Each tool listens to the canvas until its signal is aborted.
  const tools = {
    point: usePointTool,
    brush: (...given) => useBrushTool(...given, () => ({ radius: radius(), strength: strength.value / strength.max })),
    eraser: (...given) => useBrushTool(...given, () => ({ radius: radius(), strength: 0 })),
    lasso: useLassoTool,
  };
  let current = null;

  function take(name) {
    tool.value = name;
    current?.abort();
    current = new AbortController();
    tools[name](canvas, current.signal);
    for (const element of document.querySelectorAll("[data-tools]")) {
      element.hidden = !element.dataset.tools.split(" ").includes(name);
    }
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
  for (const input of tool) input.addEventListener("change", () => take(input.value));
  undo.addEventListener("click", () => {
    selection.undo();
    canvas.element.focus({ preventScroll: true }); // So that Enter searches, and does not undo again.
  });
  selection.addEventListener("change", () => (undo.disabled = !selection.canUndo));

  addEventListener("keydown", (event) => {
    // Many keyboards type brackets with AltGr, which reads as Ctrl and Alt together.
    const isCommand = event.metaKey || (event.ctrlKey && !event.altKey);
    if (isCommand && !event.shiftKey && event.key.toLowerCase() === "z") {
      event.preventDefault();
      selection.undo();
    } else if (!isCommand && !event.target.closest("select")) {
      pressKey(event.key);
    }
  });
}
