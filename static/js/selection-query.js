// Between the page's selection and the Query that addresses carry.

import { Mask } from "./mask.js";
import { newPart, wholePhoto } from "./parts.js";
import { labelsOf } from "./region-map.js";
import { RegionTree } from "./region-tree.js";
import { required, Selection } from "./selection.js";

/** From the data of search/pages/pointing.py. */
export function readSelection({ query, here, maps, masks, presets, carried }) {
  const { width, height } = masks;
  const readPart = (isHere) => (keys) => {
    // Every part names its segmenter here, so that its regions outlive a change of preset.
    const part = newPart(keys.regions ? { segmenter: presets[query.preset].segmenter, ...keys } : keys);
    if (isHere && part.mask) part.paint = new Mask(width, height, labelsOf({ width, height, runs: masks.runs[part.mask] }), part.mask);
    return part;
  };
  const references = query.references.map(({ parts: given = [], relations = [], ...rest }, number) => {
    const parts = given.map(readPart(number === here));
    if (!parts.length && query.references.length > 1 && !(carried && number === here)) parts.push(wholePhoto());
    return { ...rest, parts, relations: relations.map((relation) => ({ ...relation, parts: relation.parts.map((i) => parts[i].id) })) };
  });
  const trees = Object.entries(maps).map(([segmenter, map]) => [segmenter, Object.assign(new RegionTree(map), { segmenter })]);
  return new Selection(references, here, Object.fromEntries(trees), new Mask(width, height));
}

const unless = (value, usual) => (value === usual ? undefined : value);

/** `own` is the segmenter that a part need not name. */
export async function writeReference({ parts, relations, keep_layout, ...rest }, own) {
  const writePart = async ({ id, apart, paint, mask, segmenter, weight, role, ...keys }) => ({
    ...keys,
    mask: paint ? await paint.text() : mask,
    segmenter: unless(segmenter, own),
    weight: unless(weight, 1),
    role: unless(role, "all"),
  });
  const position = (id) => parts.findIndex((part) => part.id === id);
  return {
    ...rest,
    parts: parts.length ? await Promise.all(parts.map(writePart)) : undefined,
    relations: relations.length ? relations.map((relation) => ({ ...relation, parts: relation.parts.map(position) })) : undefined,
    keep_layout: keep_layout || undefined,
  };
}

/** `settings` are the Query's other keys. */
export async function writeQuery(settings, selection, own) {
  const used = selection.references.filter(({ parts }) => parts.length);
  const references = used.length ? used : [selection.references[selection.here]];
  const query = { ...settings, references: await Promise.all(references.map((reference) => writeReference(reference, own))) };
  if (!selection.canUndo) return query;
  // The marks, and the pin that keeps pages steady, belong to the search as it was.
  const { newest, ...filters } = settings.filters ?? {};
  return { ...query, feedback: undefined, filters: Object.keys(filters).length ? filters : undefined };
}

export const queryString = (query) => `?q=${encodeURIComponent(JSON.stringify(query)).replace(/%(2C|3A|5B|5D)/g, decodeURIComponent)}`;

/** Why the selection cannot be searched for, if so. `most` has the server's limits. */
export function faultOf({ references, allParts }, most) {
  if (allParts.length && allParts.every(({ role }) => role === "not")) {
    return "A search needs something to find. Add a part, or set one to All or Any.";
  }
  if (references.filter(({ parts }) => parts.length).length > most.photos) return `A search has at most ${most.photos} photos.`;
  for (const reference of references) {
    if (reference.parts.length > most.parts) return `A photo has at most ${most.parts} parts.`;
    if ((reference.relations.length || reference.keep_layout) && required(reference).length > most.related) {
      return `Relations work among at most ${most.related} parts. Glue or remove some.`;
    }
  }
  const pokesOut = ({ inner, outer }) => inner && outer && inner.some((edge, i) => (i < 2 ? edge < outer[i] : edge > outer[i]));
  const number = allParts.findIndex(pokesOut) + 1;
  return number ? `Nothing can match part ${number}: its inner rectangle must lie within its outer one.` : "";
}
