// Parts as the page holds them: the Query's keys, an `id` for relations to name, and `paint` for a mask.
// Nothing here changes its arguments, so that undo can keep them.

let lastId = 0;

export const newPart = (keys) => ({ weight: 1, role: "all", ...keys, id: ++lastId });
export const wholePhoto = () => newPart({ box: [0, 0, 1, 1] });
const isWhole = ({ box }) => String(box) === "0,0,1,1";
export const hasLimits = ({ size, inner, outer }) => Boolean(size || inner || outer);
export const hasRole = ({ role, weight }) => role !== "all" || weight !== 1;

export function nameOf(part) {
  if (part.regions) return part.regions.length === 1 ? "Region" : `${part.regions.length} regions`;
  if (part.box) return isWhole(part) ? "Whole photo" : "Box";
  return part.polygon ? "Lasso" : "Painted mask";
}

/** Beside the whole photo another part could match nothing, since matches never overlap. */
export const withPart = (parts, part) => [...parts.filter((other) => !isWhole(other)), part];

const leavesIn = (part, tree) => (part.segmenter === tree.segmenter ? tree.leavesOf(part.regions) : []);

export function isPicked(parts, tree, region) {
  const picked = parts.flatMap((part) => leavesIn(part, tree));
  return tree.leavesOf([region]).every((leaf) => picked.includes(leaf));
}

export function withoutRegion(parts, tree, region) {
  const gone = tree.leavesOf([region]);
  return parts.flatMap((part) => {
    const leaves = leavesIn(part, tree);
    const left = leaves.filter((leaf) => !gone.includes(leaf));
    if (left.length === leaves.length) return [part];
    return left.length ? [{ ...part, regions: tree.cover(left) }] : [];
  });
}

/** In a tree it is glued to the parts that it touches, unless a person has set it or them `apart`. */
export function withRegion(parts, tree, region, apart = false) {
  const leaves = tree.leavesOf([region]);
  const isSticky = (part) => {
    const own = leavesIn(part, tree);
    if (own.length && own.every((leaf) => leaves.includes(leaf))) return true;
    return tree.isTree && !apart && !part.apart && !hasRole(part) && !hasLimits(part) && tree.touch(own, leaves);
  };
  const stuck = parts.filter(isSticky);
  const added = newPart({ regions: [region], segmenter: tree.segmenter, apart });
  const trimmed = parts.flatMap((part) => (stuck.includes(part) ? [part] : withoutRegion([part], tree, region)));
  return glued(withPart(trimmed, added), tree, [...stuck, added]);
}

/** The first of `some` takes in the others, and keeps its place and settings. */
export function glued(parts, tree, some) {
  const regions = tree.cover(some.flatMap((part) => tree.leavesOf(part.regions)));
  return parts.flatMap((part) => (part === some[0] ? [{ ...part, regions }] : some.includes(part) ? [] : [part]));
}

export const piecesOf = ({ regions }, tree) => (regions.length > 1 ? regions : tree.children(regions[0]));

/** Limits and relations were meant for the whole, so the pieces have none. */
export function split(parts, tree, whole) {
  const { segmenter, role, weight } = whole;
  const pieces = piecesOf(whole, tree).map((region) => newPart({ regions: [region], segmenter, role, weight, apart: true }));
  return parts.flatMap((part) => (part === whole ? pieces : [part]));
}
