"""One operand's distance and bounds from its matrix: the parts' weights and conditions, then a matcher."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from search.engine.matrices import combine_terms, rows_between
from search.engine.problem import Problem
from search.engine.scratch import Scratch
from search.index.entry import GEOMETRY_COLUMNS
from search.index.jit import inlined_kernel, kernel, pointer
from search.matching.bounds import row_minimum
from search.matching.conditions import Conditions, admits, ban_beyond_limits
from search.matching.constrained import best_matching
from search.matching.matchers import (
    BEST,
    EXACT,
    HUNGARIAN,
    IRM_AREA,
    LOWER,
    as_distance,
    cost_bound,
    is_irm,
    matching_cost,
    quick_bound,
    usable_regions,
)
from search.matching.weighted import partial_bound, partial_distance, weigh

_AREA = 4  # A column of a region's geometry.


@inlined_kernel
def geometry_of(segments: NDArray, image: Any) -> Any:
    return pointer(segments[image.segment].geometry + 4 * GEOMETRY_COLUMNS * image.row, np.float32)


@kernel
def quick_bounds(problem: Problem, number: int, first: int, end: int, limit: float, scratch: Scratch) -> None:
    """Lower bounds on one operand's distances, for the images whose matrices are in the block."""
    operand, out = problem.operands[number], scratch.operands[number]
    if operand.opposed:  # The farther it is, the less it adds.
        for i in range(end - first):
            out[i] = np.inf
        return
    images = problem.images[operand.source]
    rows = rows_between(images, first, end)
    top, left = combine_terms(
        problem.features, problem.terms, operand, scratch.block, scratch.columns, rows, LOWER
    )
    if operand.static:
        cells = scratch.block[top, left:]
        for i in range(end - first):
            out[i] = cells[i]
        return
    matcher, parts, penalty = operand.matcher, operand.parts, operand.penalty
    block, significances = scratch.block[top : top + parts], problem.significances[operand.first_part :]
    if operand.weighted or operand.limited:
        for i in range(end - first):
            out[i] = _bound_part_by_part(problem, operand, images[first + i], block, left, limit)
            left += images[first + i].regions
        return
    for i in range(end - first):
        image = images[np.uint64(first + i)]
        regions = usable_regions(matcher, parts, image.regions, image.leaves)
        cost = quick_bound(matcher, block, left, regions, significances)
        out[i] = as_distance(matcher, cost, parts, image.leaves, penalty, problem.use_penalty)
        left += image.regions


@inlined_kernel
def _bound_part_by_part(
    problem: Problem, operand: Any, image: Any, block: NDArray, left: int, limit: float
) -> float:
    """The weighted mean of each part's least distance, within its limits where they can matter."""
    regions = usable_regions(operand.matcher, operand.parts, image.regions, image.leaves)
    significances, limits = problem.significances[operand.first_part :], problem.limits[operand.first_part :]
    if operand.matcher != BEST and operand.parts > image.leaves:
        if operand.limited:
            return np.inf
        matrix = block[:, left : left + regions]
        return partial_bound(matrix, significances, operand.penalty, problem.use_penalty, LOWER)
    total = 0.0
    for part in range(operand.parts):
        total += significances[part] * row_minimum(block, part, left, regions)
    if not operand.limited or total * operand.share > limit:  # Most images' geometry is never read.
        return total
    geometry, total = geometry_of(problem.segments, image), 0.0
    for part in range(operand.parts):
        least = np.inf
        for region in range(regions):
            cell = block[np.uint64(part), np.uint64(left + region)]
            least = cell if admits(limits, part, geometry, region) & (cell < least) else least
        total += significances[part] * least
    return total


@kernel
def _fill_significances(matcher: int, of_parts: NDArray, geometry: Any, leaves: int, out: NDArray) -> None:
    for part in range(len(of_parts)):
        out[0, part] = of_parts[part]
    total = 0.0
    for leaf in range(leaves):
        out[1, leaf] = max(geometry[leaf * GEOMETRY_COLUMNS + _AREA], 0.0) if matcher == IRM_AREA else 0.0
        total += out[1, leaf]
    for leaf in range(leaves):
        out[1, leaf] = out[1, leaf] / total if total > 0 else 1 / leaves


@kernel
def operand_distance(
    problem: Problem, operand: Any, image: Any, matrix: NDArray, side: float, limit: float, scratch: Scratch
) -> float:
    """The EXACT distance, or a bound from a matrix of bounds. It is infinite if no matching is allowed.

    Infinity may also be returned if the image's whole distance is sure to be above ``limit``.
    """
    matcher, parts, first, leaves = operand.matcher, operand.parts, operand.first_part, image.leaves
    significances, matched = problem.significances[first : first + parts], scratch.matched[first:]
    work, geometry = scratch.work, geometry_of(problem.segments, image)
    spans = pointer(problem.segments[image.segment].spans + 4 * image.row, np.uint16)
    conditions = Conditions(spans, geometry, problem.relations[first : first + parts * operand.related])
    conditional, penalty, use_penalty = (
        operand.limited | operand.related,
        operand.penalty,
        problem.use_penalty,
    )
    if parts > leaves and matcher != BEST:
        if conditional:
            return np.inf
        if operand.weighted and side != EXACT:
            return partial_bound(matrix, significances, penalty, use_penalty, side)
        if operand.weighted:
            return partial_distance(
                matcher, matrix, conditions, significances, penalty, use_penalty, matched, work
            )
    costs = matrix
    if is_irm(matcher):
        _fill_significances(matcher, significances, geometry, leaves, work.significances)
    elif operand.weighted or operand.limited:
        costs = work.weighted[:parts, : matrix.shape[1]]
        weigh(matrix, significances, 0.0, costs)
        if operand.limited and not ban_beyond_limits(costs, problem.limits[first:], geometry):
            return np.inf
    # A cost above this puts the combined distance above the limit. Rounding must not lose a tie.
    affordable = limit * (1 + 1e-9) * parts / operand.share if operand.share > 0 else np.inf
    if side == EXACT:
        # Under relations a limit steers the search, and of two tied sums it might find the other's rounding.
        most = np.inf if operand.related else affordable
        cost = matching_cost(matcher, costs, conditions, leaves, most, matched, work)
    else:
        cost = cost_bound(matcher, costs, conditions, leaves, side, work)
        if side == LOWER and conditional and matcher == HUNGARIAN and cost <= affordable:
            # Only a matching shows what the conditions cost, or that the image cannot meet them.
            cost = best_matching(costs, conditions, affordable, matched, work)
    return as_distance(matcher, cost, parts, leaves, penalty, use_penalty)
