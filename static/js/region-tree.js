// A region map with the tree above its leaves. A flat map has leaves only.

import { labelsOf, RegionMap } from "./region-map.js";

// The last merges join things to their surroundings, and so do those that cover much of the photo.
const FEWEST_OBJECTS = 6;
const LARGEST_OBJECT = 0.4;

export class RegionTree extends RegionMap {
  #areas;
  #touching = new Set();

  /** Region r has the leaves from `spans[r][0]` up to `spans[r][1]`. Inner nodes are in merging order. */
  constructor({ width, height, runs, spans }) {
    super(width, height, labelsOf({ width, height, runs }));
    this.spans = spans;
    this.isTree = spans.length > this.size;
    this.#areas = new Array(this.size).fill(0);
    this.labels.forEach((leaf, i) => {
      this.#areas[leaf] += 1 / this.labels.length;
      for (const other of [i % width ? this.labels[i - 1] : leaf, this.labels[i - width] ?? leaf]) {
        if (other !== leaf) this.#touching.add(`${leaf} ${other}`).add(`${other} ${leaf}`);
      }
    });
    /** The regions that a first click picks. They tile the photo. */
    this.objects = [...new Set(this.#areas.map((_, leaf) => this.objectAt(leaf)))];
  }

  leavesOf(regions) {
    const range = ([start, stop]) => Array.from({ length: stop - start }, (_, i) => start + i);
    return regions.flatMap((region) => range(this.spans[region]));
  }

  areaOf(region) {
    return this.leavesOf([region]).reduce((sum, leaf) => sum + this.#areas[leaf], 0);
  }

  largestLeaf(region) {
    return this.leavesOf([region]).reduce((best, leaf) => (this.#areas[leaf] > this.#areas[best] ? leaf : best));
  }

  /** The regions that hold a leaf, from itself to the whole. */
  chain(leaf) {
    return this.spans.flatMap(([start, stop], region) => (start <= leaf && leaf < stop ? [region] : []));
  }

  objectAt(leaf) {
    const isObject = (region) => region <= this.spans.length - FEWEST_OBJECTS && this.areaOf(region) <= LARGEST_OBJECT;
    return this.chain(leaf).findLast(isObject) ?? leaf;
  }

  /** The fewest regions that make up exactly these leaves. */
  cover(leaves) {
    const fits = (region) => this.leavesOf([region]).every((leaf) => leaves.includes(leaf));
    return [...new Set(leaves.map((leaf) => this.chain(leaf).findLast(fits)))].sort((a, b) => a - b);
  }

  /** The two regions that were merged into this one, or none for a leaf. */
  children(region) {
    if (region < this.size) return [];
    const [start, stop] = this.spans[region];
    return [start, stop - 1].map((leaf) => this.chain(leaf).findLast((other) => other < region));
  }

  touch(leaves, others) {
    return leaves.some((leaf) => others.some((other) => leaf === other || this.#touching.has(`${leaf} ${other}`)));
  }
}
