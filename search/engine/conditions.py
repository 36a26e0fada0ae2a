"""A reference's part weights, limits and relations, checked and laid out with a row for each part."""

import graphlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from search.engine.plan import Limits, Reference, Relation
from search.matching.conditions import LIMITED_COLUMNS, MOST_RELATED_PARTS, RELATIONS, TOLERANCE

_GREATEST_RATIO = 1e30  # Between two weights. The lesser must not vanish in a product.


def part_weights(reference: Reference, parts: int) -> NDArray[np.float64]:
    """The weights, of which the greatest is 1."""
    if reference.part_weights is None:
        return np.ones(parts)
    weights = np.asarray(reference.part_weights, np.float64)
    if weights.shape != (parts,) or not (weights > 0).all() or not np.isfinite(weights).all():
        raise ValueError(f"part_weights must be {parts} numbers, one for each part, finite and above 0")
    if weights.min() < weights.max() / _GREATEST_RATIO:
        raise ValueError(f"part_weights must lie within a factor of {_GREATEST_RATIO:g} of each other")
    return weights / weights.max()


def limit_table(limits: Sequence[Limits | None] | None, parts: int) -> NDArray[np.float64]:
    """(parts, 2, LIMITED_COLUMNS): the least and the greatest x0, y0, x1, y1 and area."""
    if limits is not None and len(limits) != parts:
        raise ValueError(f"limits must have {parts} items, one for each part, not {len(limits)}")
    table = np.empty((parts, 2, LIMITED_COLUMNS))
    table[:, 0], table[:, 1] = -np.inf, np.inf
    for part, its in enumerate(limits or ()):
        if its is not None:
            least, greatest = table[part]
            least[4], greatest[4] = its.area
            if its.inner is not None:
                greatest[:2], least[2:4] = its.inner[:2], its.inner[2:]
            if its.outer is not None:
                least[:2], greatest[2:4] = its.outer[:2], its.outer[2:]
            least -= TOLERANCE
            greatest += TOLERANCE
    return table


def relation_table(relations: Sequence[Relation], parts: int) -> NDArray[np.int64]:
    """(parts, MOST_RELATED_PARTS): the bits that each part asks against each other."""
    if relations and parts > MOST_RELATED_PARTS:
        raise ValueError(f"a reference with relations has at most {MOST_RELATED_PARTS} parts, not {parts}")
    table = np.zeros((parts, MOST_RELATED_PARTS), np.int64)
    for relation in relations:
        if max(relation.first, relation.second) >= parts:
            raise ValueError(f"{relation} names a part beyond the reference's {parts}")
        forward, backward = RELATIONS[relation.kind]
        table[relation.first, relation.second] |= forward
        table[relation.second, relation.first] |= backward
    return table


def is_circular(relations: NDArray[np.int64]) -> bool:
    """Whether a relation table puts a part left of or above itself. Finding that in each image is slow."""
    for kind in ("left_of", "above"):
        order = {part: np.flatnonzero(row & RELATIONS[kind][0]) for part, row in enumerate(relations)}
        try:
            graphlib.TopologicalSorter(order).prepare()
        except graphlib.CycleError:
            return True
    return False
