"""The matchers by name, and what the engine asks of each: its regions, its bounds and its cost."""

import numpy as np
from numpy.typing import NDArray

from search.index.jit import inlined_kernel, kernel
from search.matching.bounds import greedy_bound, minima_bound, reduction_bound, row_minimum
from search.matching.conditions import Conditions
from search.matching.constrained import best_matching, matchable_regions
from search.matching.greedy import leaves_in_turn, maxima_bound, nearest_regions, parts_in_turn
from search.matching.irm import irm, irm_bound
from search.matching.workspace import Workspace

HUNGARIAN, LOWER_BOUND, UPPER_BOUND, BEST, IRM, IRM_AREA = range(6)
MATCHERS = {
    "hungarian": HUNGARIAN,
    "lower_bound": LOWER_BOUND,
    "upper_bound": UPPER_BOUND,
    "best": BEST,
    "irm": IRM,
    "irm_area": IRM_AREA,
}
LOWER, EXACT, UPPER = -1.0, 0.0, 1.0  # The side of the truth on which a matrix or a cost lies.


@inlined_kernel
def is_irm(matcher: int) -> bool:
    return matcher in (IRM, IRM_AREA)


@inlined_kernel
def usable_regions(matcher: int, parts: int, regions: int, leaves: int) -> int:
    """How many of an image's regions, leaves first, are the columns of its matrix."""
    if matcher == BEST:
        return regions
    return leaves if is_irm(matcher) else matchable_regions(parts, regions, leaves)


@inlined_kernel
def as_distance(
    matcher: int, cost: float, parts: int, leaves: int, penalty: float, use_penalty: bool
) -> float:
    """A cost with the penalty, divided by tau. That grows with the cost, so bounds carry over."""
    if is_irm(matcher):
        return cost
    pairs = parts if matcher == BEST else min(parts, leaves)
    return (cost + (parts - pairs) * penalty) / parts if use_penalty else cost / pairs


@inlined_kernel
def quick_bound(matcher: int, block: NDArray, first: int, regions: int, significances: NDArray) -> float:
    """A lower bound on the cost from minima alone. ``block`` is as for ``minima_bound``, a row a part."""
    parts = len(block)
    if matcher in (HUNGARIAN, UPPER_BOUND):
        return minima_bound(block, parts, first, regions)
    total, least = 0.0, np.inf
    for part in range(parts):
        minimum = row_minimum(block, part, first, regions)
        total += significances[part] * minimum if is_irm(matcher) else minimum
        least = min(least, minimum)
    return regions * least if matcher == LOWER_BOUND and parts > regions else total


@kernel
def cost_bound(
    matcher: int, distances: NDArray, conditions: Conditions, leaves: int, side: float, work: Workspace
) -> float:
    """A LOWER or UPPER bound on the cost, from a matrix of bounds on the same side."""
    if is_irm(matcher):
        return irm_bound(distances, work.significances, side, work.floats)
    if matcher in (LOWER_BOUND, BEST):
        pairs = len(distances) if matcher == BEST else min(len(distances), leaves)
        return nearest_regions(distances, pairs, work.ints[0])
    if side == LOWER:
        return reduction_bound(distances, work.floats)
    if matcher == HUNGARIAN:
        return greedy_bound(distances, conditions, work.allowed)
    return maxima_bound(distances)


@kernel
def matching_cost(
    matcher: int,
    distances: NDArray,
    conditions: Conditions,
    leaves: int,
    limit: float,
    matched: NDArray,
    work: Workspace,
) -> float:
    """The cost; above ``limit`` it may be infinity instead. ``matched`` gets each part's region, or -1."""
    parts = len(distances)
    if matcher == HUNGARIAN:
        return best_matching(distances, conditions, limit, matched, work)
    if is_irm(matcher):
        return irm(distances, work.significances, matched, work.floats, work.ints)
    if matcher != UPPER_BOUND:
        return nearest_regions(distances, parts if matcher == BEST else min(parts, leaves), matched)
    if parts <= leaves:
        return parts_in_turn(distances, conditions.spans, leaves, matched)
    return leaves_in_turn(distances, matched)
