// Picking and dropping regions, and the slider that takes the last pick from part to whole.

import { isPicked, withoutRegion, withRegion } from "./parts.js";

export const shareOf = (map, region) => `${Math.round(100 * map.areaOf(region))}% of the photo`;

/** Gives a function that picks a `region`, pointed at in a `leaf`, or drops it if it is picked. */
export function usePicking({ map, selection }, signal, slider) {
  // The `region` of a `chain` that was added to the parts `before`, and the selection `after` that.
  let last = null;

  function take(pick, amend) {
    selection.setParts(withRegion(pick.before, map, pick.region, pick.apart), { amend });
    show({ ...pick, after: selection.references });
  }

  function show(pick) {
    last = pick;
    slider.disabled = !pick;
    if (!pick) return;
    Object.assign(slider, { max: pick.chain.length - 1, value: pick.chain.indexOf(pick.region) });
    slider.ariaValueText = shareOf(map, pick.region);
  }

  /** After any other change, the last part that is one region stands for the last pick. */
  function standIn() {
    const part = selection.parts.findLast(({ regions, segmenter }) => segmenter === map.segmenter && regions.length === 1);
    if (!part) return null;
    const [region] = part.regions;
    const leaf = map.largestLeaf(region);
    const before = selection.parts.map((other) => (other === part ? { ...part, regions: [leaf] } : other));
    return { before, chain: map.chain(leaf), region, apart: true };
  }

  show(standIn());
  slider.addEventListener("input", () => take({ ...last, region: last.chain[slider.valueAsNumber] }, Boolean(last.after)), { signal });
  // Later, when `take` has had its turn, so that its own changes are known.
  const follow = () => queueMicrotask(() => last?.after === selection.references || show(standIn()));
  selection.addEventListener("change", follow, { signal });

  return ({ leaf, region }, apart) => {
    if (isPicked(selection.parts, map, region)) selection.setParts(withoutRegion(selection.parts, map, region));
    else take({ before: selection.parts, chain: map.chain(leaf), region, apart }, false);
  };
}
