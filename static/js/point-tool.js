// Pointing: hovering previews an object, a click picks or drops it, a drag draws a box, and the wheel,
// the arrow keys or a slider walk from part to whole.

import { onBoxDrag } from "./box-drag.js";
import { clamp } from "./geometry.js";
import { isCommand } from "./keys.js";
import { shareOf, usePicking } from "./picking.js";

const WHEEL_STEP = 40; // A touchpad sends many small turns for one step.

export function usePointTool(canvas, signal, slider) {
  const { element, map, selection, viewport } = canvas;
  const on = (type, listener, target = element) => target.addEventListener(type, listener, { signal, passive: false });
  const pick = usePicking(canvas, signal, slider);
  let aim = null; // The `leaf` that is pointed at, a `region` that holds it, and whether the person `walked` there.
  let turned = 0;

  function setAim(next) {
    aim = next;
    canvas.show({ hovered: aim?.region ?? null });
  }

  function aimAt(leaf) {
    const chain = map.chain(leaf);
    if (aim?.walked && chain.includes(aim.region)) return setAim({ ...aim, leaf });
    const picked = selection.parts.flatMap((part) => (part.segmenter === map.segmenter ? part.regions : []));
    const free = (region) => map.leavesOf([region]).every((other) => !map.leavesOf(picked).includes(other));
    const object = map.objectAt(leaf);
    const region = chain.find((other) => picked.includes(other)) ?? chain.findLast((other) => other <= object && free(other));
    setAim({ leaf, region: region ?? leaf });
  }

  function walk(steps) {
    const chain = map.chain(aim.leaf);
    setAim({ ...aim, region: chain[clamp(chain.indexOf(aim.region) + steps, 0, chain.length - 1)], walked: true });
  }

  function stepThroughObjects(step) {
    const index = aim ? map.objects.indexOf(map.objectAt(aim.leaf)) + step : 0;
    const region = map.objects.at(index % map.objects.length);
    setAim({ leaf: map.largestLeaf(region), region });
  }

  canvas.show({ edges: true });
  signal.addEventListener("abort", () => canvas.show({ edges: false, hovered: null }));

  onBoxDrag(canvas, signal, {
    draft: (box) => ({ box }),
    finish: (box) => selection.addBox(box),
    click(point, event) {
      aimAt(map.regionAt(...point));
      pick(aim, event.shiftKey);
    },
  });
  on("pointermove", (event) => {
    if (canvas.view.draft || event.pointerType === "touch") setAim(null);
    else aimAt(map.regionAt(...viewport.locate(event)));
  });
  on("dblclick", () => selection.selectAll());
  for (const type of ["pointerleave", "blur"]) on(type, () => setAim(null));

  on("wheel", (event) => {
    if (!aim || !map.isTree || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    turned += event.deltaY;
    if (Math.abs(turned) < WHEEL_STEP) return;
    walk(-Math.sign(turned));
    turned = 0;
  });

  on("keydown", (event) => {
    const isOurs = event.target === element || (aim && event.target === document.body);
    if (!isOurs || event.altKey || isCommand(event)) return;
    const across = !event.shiftKey && { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const up = !event.shiftKey && { ArrowDown: -1, ArrowUp: 1 }[event.key];
    if (up && aim && map.isTree) walk(up);
    else if (across || up) stepThroughObjects(across || -up);
    else if (event.key === " " && aim) pick(aim, event.shiftKey);
    else return;
    event.preventDefault();
    if (event.key !== " ") document.querySelector("#spoken").textContent = `A region of ${shareOf(map, aim.region)}`;
  }, window);
}
