"""The query model (thesis 2.2 to 3.5) worked out for one image at a time, with no code of the engine.

A plan is read only as data. ``stored`` says what each index holds: ``{index.folder: {oid: Regions}}``.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from search.index import VAFile
from tests.search.matching.oracles import overlap

MOST_PARTS_ON_INNER_REGIONS = 6
AREA = 4  # The column of the geometry.

NORMS = {
    "l1": lambda differences: np.abs(differences).sum(axis=-1),
    "l2": lambda differences: np.sqrt(np.square(differences).sum(axis=-1)),
    "linf": lambda differences: np.abs(differences).max(axis=-1),
}

# On two boxes in millionths of the image, which are whole numbers, so that nothing hangs on rounding.
RELATIONS = {
    "left_of": lambda a, b: a[0] + a[2] < b[0] + b[2],
    "right_of": lambda a, b: a[0] + a[2] > b[0] + b[2],
    "above": lambda a, b: a[1] + a[3] < b[1] + b[3],
    "below": lambda a, b: a[1] + a[3] > b[1] + b[3],
    "inside": lambda a, b: (b[0] <= a[0]) & (b[1] <= a[1]) & (a[2] <= b[2]) & (a[3] <= b[3]),
    "near": lambda a, b: (np.maximum(a[:2], b[:2]) - np.minimum(a[2:], b[2:]) <= 100_000).all(axis=0),
}


def millionths(fractions):
    return np.rint(np.asarray(fractions, float) * 1e6)


def within(limits, geometry):
    box, (least, most) = millionths(geometry[:4]), millionths(limits.area)
    return (
        least <= millionths(geometry[AREA]) <= most
        and (limits.inner is None or RELATIONS["inside"](millionths(limits.inner), box))
        and (limits.outer is None or RELATIONS["inside"](box, millionths(limits.outer)))
    )


class Regions(NamedTuple):
    """One image in one index. In a VA-File it has one vector and nothing else."""

    vectors: np.ndarray
    spans: tuple[tuple[int, int], ...] = ()
    geometry: np.ndarray | None = None


class Assignment(NamedTuple):
    """All that a matcher may know about one reference and one image."""

    layers: np.ndarray  # (dynamic terms, parts, regions): each term's own distance matrix.
    matrix: np.ndarray  # (parts, regions): the layers, combined.
    penalty: float | None  # None when the plan uses none.
    part_areas: np.ndarray
    spans: tuple[tuple[int, int], ...]
    geometry: np.ndarray
    weights: np.ndarray
    limits: list
    relations: tuple

    @property
    def conditional(self):
        return any(self.limits) or bool(self.relations)

    @property
    def admitted(self):
        """(parts, regions): whether the region is within the part's limits."""
        return np.array([[not its or within(its, row) for row in self.geometry] for its in self.limits])

    def allows(self, ways):
        """Which of (ways, parts) regions meet every limit and relation."""
        allowed = self.admitted[np.arange(self.parts), ways].all(axis=1)
        boxes = millionths(self.geometry[:, :4]).T
        for relation in self.relations:
            first, second = boxes[:, ways[:, relation.first]], boxes[:, ways[:, relation.second]]
            allowed &= RELATIONS[relation.kind](first, second)
        return allowed

    @property
    def parts(self):
        return len(self.matrix)

    @property
    def leaves(self):
        return max(stop for _, stop in self.spans)

    @property
    def pairs(self):
        return min(self.parts, self.leaves)

    @property
    def usable(self):
        """The columns of the regions that a one-to-one matching may take."""
        only_leaves = self.parts > MOST_PARTS_ON_INNER_REGIONS or self.parts >= self.leaves
        return self.matrix[:, : self.leaves] if only_leaves else self.matrix

    def distance(self, taken):
        """Of a matching, {part: region}."""
        cost = sum(self.weights[part] * self.matrix[part, region] for part, region in taken.items())
        if self.penalty is None:
            return cost / self.weights[list(taken)].sum()
        return (cost + np.delete(self.weights, list(taken)).sum() * self.penalty) / self.weights.sum()

    def choices_of_parts(self):
        """Every set of parts that might be the ones matched."""
        return map(list, itertools.combinations(range(self.parts), self.pairs))


@functools.cache
def placements(spans, parts):
    """Every way to give each part a region, with no two that overlap: (ways, parts)."""
    choices = (some for some in itertools.combinations(range(len(spans)), parts) if not overlap(spans, some))
    return np.array([order for some in choices for order in itertools.permutations(some)], np.uint8)


def assigned(costs, parts):
    """The cheapest one-to-one matching of some of the parts: {part: region}."""
    return {parts[row]: region for row, region in zip(*linear_sum_assignment(costs[parts]), strict=True)}


def hungarian(task):
    costs = task.weights[:, None] * task.usable
    if costs.shape[1] == task.leaves and not task.conditional:
        alike = len(set(task.weights)) == 1
        choices = [list(range(task.parts))] if alike else task.choices_of_parts()
        return min(task.distance(assigned(costs, parts)) for parts in choices)
    if task.parts > task.leaves:
        return math.inf
    ways = placements(task.spans[: costs.shape[1]], task.parts)
    if task.conditional:
        ways = ways[task.allows(ways)]
    return costs[np.arange(task.parts), ways].sum(axis=1).min(initial=math.inf) / task.weights.sum()


def lower_bound(task):
    nearest = task.usable.argmin(axis=1)
    alike = len(set(task.weights)) == 1
    choices = [task.usable.min(axis=1).argsort()[: task.pairs]] if alike else task.choices_of_parts()
    return min(task.distance({part: nearest[part] for part in parts}) for parts in choices)


def greedy_pairs(task):
    """Algorithm 3.7: {part: region}. Of equal values, ``min`` keeps the first."""
    rows, taken = task.usable.tolist(), {}
    if task.parts > task.leaves:
        for leaf in range(task.leaves):
            free = [part for part in range(task.parts) if part not in taken]
            taken[min(free, key=[row[leaf] for row in rows].__getitem__)] = leaf
        return taken
    uncovered = set(range(task.leaves))
    covers = [set(range(*span)) for span in task.spans]
    for part, row in enumerate(rows):
        to_come = task.parts - part - 1
        free = [
            region
            for region in range(len(row))
            if covers[region] <= uncovered and len(uncovered - covers[region]) >= to_come
        ]
        taken[part] = min(free, key=row.__getitem__)
        uncovered -= covers[taken[part]]
    return taken


def upper_bound(task):
    return task.distance(greedy_pairs(task))


def best(task):
    return np.average(np.where(task.admitted, task.matrix, math.inf).min(axis=1), weights=task.weights)


def significances(areas, by_area, weights=1):
    areas = weights * (np.asarray(areas, float) if by_area and any(areas) else np.ones(len(areas)))
    return (areas / areas.sum()).tolist()


def irm_credits(task, by_area):
    """Algorithm 3.1: (parts, leaves)."""
    of_part = significances(task.part_areas, by_area, task.weights)
    of_leaf = significances(task.geometry[: task.leaves, AREA], by_area)
    credits, rows = np.zeros((task.parts, task.leaves)), task.matrix.tolist()
    for _, part, leaf in sorted((rows[part][leaf], part, leaf) for part, leaf in np.ndindex(credits.shape)):
        credits[part, leaf] = credit = min(of_part[part], of_leaf[leaf])
        of_part[part] -= credit
        of_leaf[leaf] -= credit
    return credits


def irm(task, by_area=False):
    return (irm_credits(task, by_area) * task.matrix[:, : task.leaves]).sum()


MATCHERS = {
    "hungarian": hungarian,
    "lower_bound": lower_bound,
    "upper_bound": upper_bound,
    "best": best,
    "irm": irm,
    "irm_area": functools.partial(irm, by_area=True),
}
GREEDY = ("upper_bound", "irm", "irm_area")  # Their distances jump when two cells change places.


def weighted_average(values, weights):
    return sum(weight * value for value, weight in zip(values, weights, strict=True)) / sum(weights)


COMBINERS = {
    "and": lambda values, weights: functools.reduce(np.maximum, values),
    "or": lambda values, weights: functools.reduce(np.minimum, values),
    "average": weighted_average,
    "weighted_average": weighted_average,
}


def weights_of(items, combine):
    return [item.weight if combine == "weighted_average" else 1 for item in items]


def distance_matrix(term, vectors):
    differences = np.asarray(term.vectors, float)[:, None] - vectors.astype(float)
    if term.dim_weights is not None:
        differences *= term.dim_weights
    return term.scale * NORMS[term.metric](differences)


def static_terms(reference):
    return [term for term in reference.terms if isinstance(term.index, VAFile)]


def dynamic_terms(reference):
    return [term for term in reference.terms if not isinstance(term.index, VAFile)]


def assignment(plan, reference, stored, oid):
    """The one matching problem of the reference's dynamic terms, or None if it has none."""
    if not (terms := dynamic_terms(reference)):
        return None
    combine, weights = COMBINERS[reference.combine], weights_of(terms, reference.combine)
    images = [stored[term.index.folder][oid] for term in terms]
    layers = np.array(list(map(distance_matrix, terms, (image.vectors for image in images))))
    penalty = combine([term.penalty for term in terms], weights) if plan.use_penalty else None
    ones = np.ones(layers.shape[1])
    return Assignment(
        layers,
        combine(layers, weights),
        penalty,
        ones if reference.areas is None else reference.areas,
        images[0].spans,
        images[0].geometry,
        ones if reference.part_weights is None else np.array(reference.part_weights),
        reference.limits or [None] * len(ones),
        reference.relations,
    )


def reference_distance(plan, reference, stored, oid):
    """Thesis 3.4.2: the static terms, and then the matching as one more value."""
    terms = static_terms(reference)
    values = [distance_matrix(term, stored[term.index.folder][oid].vectors).item() for term in terms]
    weights = weights_of(terms, reference.combine)
    if task := assignment(plan, reference, stored, oid):
        values.append(MATCHERS[plan.matcher](task))
        weights.append(sum(weights_of(dynamic_terms(reference), reference.combine)))
    return math.inf if math.inf in values else COMBINERS[reference.combine](values, weights)


def image_distance(plan, stored, oid):
    """Infinite if the image cannot meet the conditions."""
    found = {"all": [], "any": [], "not": []}
    for reference in plan.references:
        found[reference.role].append((reference, reference_distance(plan, reference, stored, oid)))
    values = [distance for _, distance in found["all"]]
    weights = weights_of([reference for reference, _ in found["all"]], plan.combine)
    if found["any"]:
        values.append(min(distance / reference.weight for reference, distance in found["any"]))
        weights.append(1)
    if math.inf in values:
        return math.inf
    surcharge = sum(its.weight * max(0, its.ceiling - distance) for its, distance in found["not"])
    return float(COMBINERS[plan.combine](values, weights) + surcharge)


def files_of(plan, stored):
    return [stored[term.index.folder] for reference in plan.references for term in reference.terms]


def filtered(plan, stored):
    """The ids that every index has and that pass the plan's filters."""
    oids = sorted(set.intersection(*map(set, files_of(plan, stored))))
    if plan.positions is not None:
        oids = oids[slice(*plan.positions)]
    wanted = set(oids if plan.only is None else plan.only) - set(plan.exclude)
    return [oid for oid in oids if oid in wanted]


def region_counts_agree(plan, stored, oid):
    return all(
        len({len(stored[term.index.folder][oid].vectors) for term in dynamic_terms(reference)}) <= 1
        for reference in plan.references
    )


def taking_part(plan, stored):
    return [oid for oid in filtered(plan, stored) if region_counts_agree(plan, stored, oid)]


def search(plan, stored):
    """The answer: [(distance, oid)]."""
    ranked = sorted((image_distance(plan, stored, oid), oid) for oid in taking_part(plan, stored))
    hits = [(distance, oid) for distance, oid in ranked if distance < math.inf]
    return [(distance, oid) for distance, oid in hits if distance <= plan.max_distance][: plan.k]
