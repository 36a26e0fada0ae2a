"""Distance matrices: each feature's, exact or bounded, and their combination cell by cell (thesis 3.4.2)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from search.engine.combiners import fold
from search.engine.differences import difference_bounds, weigh_query
from search.engine.euclidean import code_query, euclidean_bounds
from search.engine.metrics import exact_distances
from search.engine.problem import Problem
from search.engine.scratch import Scratch
from search.index.codes import GROUP_ROWS
from search.index.jit import kernel
from search.matching.matchers import usable_regions


@kernel
def rows_between(images: NDArray, first: int, end: int) -> int:
    return images[end - 1].row + images[end - 1].regions - images[first].row


@kernel
def bound_feature(
    problem: Problem,
    number: int,
    position: int,
    start: int,
    rows: int,
    fine: bool,
    side: float,
    scratch: Scratch,
) -> None:
    """Bound the distances from all of a feature's parts to ``rows`` rows, from an image's ``start`` on.

    They go to the parts' rows of ``scratch.block``, from ``scratch.columns[number]`` on. A few rows
    below are overwritten, so features must be bounded in order.
    """
    feature = problem.features[number]
    image = problem.images[feature.source, position]
    segment = problem.segments[image.segment]
    if scratch.centres[number] != segment.centre:
        scratch.centres[number] = segment.centre
        if feature.euclidean:
            code_query(segment, feature, problem.queries, scratch.coded)
        else:
            weigh_query(
                segment, feature, number, problem.queries, problem.dim_weights[number], scratch.weighted
            )
    column = scratch.columns[number] = (image.row + start) % GROUP_ROWS
    row, rows = image.row + start - column, (column + rows + GROUP_ROWS - 1) // GROUP_ROWS * GROUP_ROWS
    if feature.euclidean:
        euclidean_bounds(segment, feature, scratch.coded, row, rows, fine, side, scratch.block)
    else:
        difference_bounds(segment, feature, number, scratch.weighted, row, rows, side, scratch.block)


@kernel
def measure_feature(problem: Problem, number: int, position: int, rows: int, scratch: Scratch) -> None:
    """The same with exact distances, into ``scratch.matrix``."""
    feature = problem.features[number]
    image = problem.images[feature.source, position]
    segment, weights = problem.segments[image.segment], problem.dim_weights[number]
    scratch.columns[number] = 0
    exact_distances(
        segment, feature, problem.queries, weights, image.row, scratch.vector, scratch.matrix[:, :rows]
    )


@kernel
def regions_needed(problem: Problem, number: int, position: int) -> int:
    """The most regions of an image that any matching on a feature can use."""
    most = 0
    for t in range(len(problem.terms)):
        if problem.terms[t].feature == number:
            operand = problem.operands[problem.terms[t].operand]
            image = problem.images[operand.source, position]
            most = max(most, usable_regions(operand.matcher, operand.parts, image.regions, image.leaves))
    return most


@kernel
def combine_terms(
    features: NDArray, terms: NDArray, operand: Any, cells: NDArray, columns: NDArray, count: int, side: float
) -> tuple[int, int]:
    """Scale and combine ``count`` columns of an operand's matrices, in the place of the first.

    Returns the row and the column of ``cells`` at which that begins.
    """
    first = terms[operand.first]
    top, left = features[first.feature].first_part + first.offset, columns[first.feature]
    if operand.stop - operand.first == 1 and first.scale == 1:
        return top, left
    # Bounds are float32, and must not be rounded past the truth.
    margin, tiny = 1 + side * 2.0**-22 * (operand.stop - operand.first + 1), side * 1e-30
    ceiling = 1e38 if side < 0 else np.inf
    for part in range(operand.parts):
        total, weight, scale = cells[top + part, left:], first.weight, first.scale
        for i in range(count):
            total[i] = min(weight * (scale * total[i]), ceiling)
        for t in range(operand.first + 1, operand.stop):
            term = terms[t]
            row = cells[features[term.feature].first_part + term.offset + part, columns[term.feature] :]
            operation, weight, scale = operand.operation, term.weight, term.scale
            for i in range(count):
                total[i] = min(fold(operation, np.float64(total[i]), weight * (scale * row[i])), ceiling)
        divisor = operand.divisor
        for i in range(count):
            total[i] = min(max(total[i] / divisor * margin + tiny, 0.0), ceiling)
    return top, left
