"""Parts of unequal weight. ``significances`` are their weights, scaled to sum to one."""

import numpy as np
from numpy.typing import NDArray

from search.index.jit import kernel
from search.matching.conditions import Conditions
from search.matching.matchers import UPPER_BOUND, matching_cost
from search.matching.workspace import Workspace


@kernel
def weigh(distances: NDArray, significances: NDArray, penalty: float, costs: NDArray) -> None:
    """Fill ``costs`` with ``weight * (distance - penalty)``, plus a constant that keeps them from below 0.

    The weights have the mean 1. Every matching has as many pairs, so the constant favours none.
    """
    parts, regions = distances.shape
    greatest = 0.0
    for part in range(parts):
        greatest = max(greatest, significances[part])
    for part in range(parts):
        weight, extra = parts * significances[part], parts * (greatest - significances[part]) * penalty
        for region in range(regions):
            costs[part, region] = weight * distances[part, region] + extra


@kernel
def partial_distance(
    matcher: int,
    distances: NDArray,
    conditions: Conditions,
    significances: NDArray,
    penalty: float,
    use_penalty: bool,
    matched: NDArray,
    work: Workspace,
) -> float:
    """The distance when parts outnumber leaves, so that the weight left over depends on the matching.

    Without a penalty it is a ratio. Dinkelbach's method finds the least one: the last ratio serves as
    the penalty of the next matching, until it falls no more.
    """
    parts, leaves = distances.shape
    costs, last = work.weighted[:parts, :leaves], np.inf
    penalty = penalty if use_penalty else 0.0
    while True:
        weigh(distances, significances, penalty, costs)
        choose_by = distances if matcher == UPPER_BOUND else costs
        matching_cost(matcher, choose_by, conditions, np.int32(leaves), np.inf, matched, work)
        cost = taken = left_over = 0.0
        for part in range(parts):
            if matched[part] >= 0:
                cost += significances[part] * distances[part, matched[part]]
                taken += significances[part]
            else:
                left_over += significances[part]
        if use_penalty:
            return cost + left_over * penalty
        if not cost / taken < last:
            return cost / taken
        last = penalty = cost / taken


@kernel
def partial_bound(
    distances: NDArray, significances: NDArray, penalty: float, use_penalty: bool, side: float
) -> float:
    """A lower (``side`` -1) or upper (1) bound on ``partial_distance``, from each part's extreme."""
    total, overall = 0.0, -np.inf
    for part in range(len(distances)):
        extreme = side * penalty if use_penalty else -np.inf
        for leaf in range(distances.shape[1]):
            extreme = max(extreme, side * distances[part, leaf])
        total, overall = total + significances[part] * extreme, max(overall, extreme)
    # The penalty is exact, so here no margin of the codes covers the rounding of the sum.
    return side * (total if use_penalty else overall) * (1 + side * 1e-12)
