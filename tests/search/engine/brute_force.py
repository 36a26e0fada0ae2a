"""The query model (thesis 2.2 to 3.5) worked out for one image at a time, with no code of the engine.

A plan is read only as data. ``stored`` says what each index holds: ``{index.folder: {oid: Regions}}``.
"""

import functools
import itertools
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

    def distance(self, cost):
        if self.penalty is None:
            return cost / self.pairs
        return (cost + (self.parts - self.pairs) * self.penalty) / self.parts


@functools.cache
def placements(spans, parts):
    """Every way to give each part a region, with no two that overlap: (ways, parts)."""
    choices = (some for some in itertools.combinations(range(len(spans)), parts) if not overlap(spans, some))
    return np.array([order for some in choices for order in itertools.permutations(some)], np.uint8)


def hungarian(task):
    usable = task.usable
    if usable.shape[1] == task.leaves:
        return task.distance(usable[linear_sum_assignment(usable)].sum())
    return task.distance(usable[np.arange(task.parts), placements(task.spans, task.parts)].sum(axis=1).min())


def lower_bound(task):
    return task.distance(np.sort(task.usable.min(axis=1))[: task.pairs].sum())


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
    return task.distance(sum(task.matrix[pair] for pair in greedy_pairs(task).items()))


def best(task):
    return task.matrix.min(axis=1).mean()


def significances(areas, by_area):
    areas = np.asarray(areas, float) if by_area and any(areas) else np.ones(len(areas))
    return (areas / areas.sum()).tolist()


def irm_credits(task, by_area):
    """Algorithm 3.1: (parts, leaves)."""
    of_part = significances(task.part_areas, by_area)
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
    areas = np.ones(layers.shape[1]) if reference.areas is None else reference.areas
    return Assignment(layers, combine(layers, weights), penalty, areas, images[0].spans, images[0].geometry)


def reference_distance(plan, reference, stored, oid):
    """Thesis 3.4.2: the static terms, and then the matching as one more value."""
    terms = static_terms(reference)
    values = [distance_matrix(term, stored[term.index.folder][oid].vectors).item() for term in terms]
    weights = weights_of(terms, reference.combine)
    if task := assignment(plan, reference, stored, oid):
        values.append(MATCHERS[plan.matcher](task))
        weights.append(sum(weights_of(dynamic_terms(reference), reference.combine)))
    return COMBINERS[reference.combine](values, weights)


def image_distance(plan, stored, oid):
    values = [reference_distance(plan, reference, stored, oid) for reference in plan.references]
    return float(COMBINERS[plan.combine](values, weights_of(plan.references, plan.combine)))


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
    return [(distance, oid) for distance, oid in ranked if distance <= plan.max_distance][: plan.k]
