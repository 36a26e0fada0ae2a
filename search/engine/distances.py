"""An image's distance to the query, and bounds on it: matrices, then a matcher, then the combiners."""

import numpy as np
from numpy.typing import NDArray

from search.engine.combiners import fold
from search.engine.euclidean import tighten_groups
from search.engine.matrices import bound_feature, combine_terms, measure_feature, regions_needed, rows_between
from search.engine.operands import operand_distance, quick_bounds
from search.engine.problem import ALL, ANY, Problem
from search.engine.scratch import SPARE_COLUMNS, Scratch
from search.index.codes import GROUP_ROWS
from search.index.jit import kernel
from search.matching.matchers import EXACT, LOWER, usable_regions


@kernel
def _fold_row(
    operation: int, is_first: bool, weight: float, row: NDArray, count: int, total: NDArray
) -> None:
    """Infinity marks conditions that are not met, and stays whatever the operation."""
    for i in range(count):
        value = weight * row[i]
        if is_first or value == np.inf:
            total[i] = value
        elif total[i] < np.inf:
            total[i] = fold(operation, total[i], value)


@kernel
def _combine_operands(problem: Problem, distances: NDArray, count: int) -> None:
    """Combine the operands' rows of ``distances``, for ``count`` images, into the first row."""
    if len(problem.operands) == 1 and not problem.any_weight:
        return
    inner, outer, nearest_any, surcharge = distances[-4], distances[-3], distances[-2], distances[-1]
    for i in range(count):
        nearest_any[i], surcharge[i] = np.inf, 0.0
    entries = 0
    for number in range(len(problem.references)):
        reference = problem.references[number]
        for o in range(reference.first, reference.stop):
            weight = problem.operands[o].weight
            _fold_row(reference.operation, o == reference.first, weight, distances[o], count, inner)
        divisor, weight = reference.divisor, reference.weight
        for i in range(count):
            inner[i] /= divisor
        if reference.role == ALL:
            _fold_row(problem.operation, entries == 0, weight, inner, count, outer)
            entries += 1
        elif reference.role == ANY:
            for i in range(count):
                nearest_any[i] = min(nearest_any[i], inner[i] / weight)
        else:
            for i in range(count):
                surcharge[i] += weight * max(reference.ceiling - inner[i], 0.0)
    if problem.any_weight:
        _fold_row(problem.operation, entries == 0, problem.any_weight, nearest_any, count, outer)
    for i in range(count):
        distances[0, i] = outer[i] / problem.divisor + surcharge[i]


@kernel
def end_of_block(problem: Problem, first: int, stop: int, most_rows: int) -> int:
    """How far the images from ``first`` on follow each other in every file, and fit in a block."""
    stop = min(stop, problem.run_ends[first], first + most_rows)
    for source in range(len(problem.images)):
        images = problem.images[source]
        while rows_between(images, first, stop) > most_rows:
            stop = first + max((stop - first) * most_rows // rows_between(images, first, stop), 1)
    # Codes are read in whole groups, so going through a short stretch of filtered images costs nothing.
    end, gap = first + 1, GROUP_ROWS // problem.most_regions
    for position in range(first + 1, stop):
        if problem.allowed[np.uint64(position)]:
            end = position + 1
        elif position - end >= gap:
            break
    return end


@kernel
def first_bounds(
    problem: Problem, start: int, fine: bool, limit: float, scratch: Scratch, out: NDArray
) -> None:
    """Cheap lower bounds for the allowed images among the ``len(out)`` from position ``start`` on.

    Above ``limit`` one may be infinity.
    """
    first, stop = start, start + len(out)
    while first < stop:
        if not problem.allowed[first]:
            first += 1
            continue
        end = end_of_block(problem, first, stop, scratch.block.shape[1] - SPARE_COLUMNS)
        for number in range(len(problem.features)):
            rows = rows_between(problem.images[problem.features[number].source], first, end)
            bound_feature(problem, number, first, np.int64(0), rows, fine, LOWER, scratch)
        bounds, its_out = scratch.operands[0], out[first - start :]
        if fine or _may_pass(problem, first, end, limit, scratch):
            for number in range(len(problem.operands)):
                quick_bounds(problem, number, first, end, limit, scratch)
            _combine_operands(problem, scratch.operands, end - first)
            for i in range(end - first):
                its_out[i] = bounds[i]
        else:
            for i in range(end - first):
                its_out[i] = np.inf
        first = end


@kernel
def _may_pass(problem: Problem, first: int, end: int, limit: float, scratch: Scratch) -> bool:
    """With one part in all, a block's coarse bounds say which rows matter, before any image is looked at."""
    factor = problem.operands[0].share * problem.terms[0].scale
    if len(problem.queries) > 1 or not factor > 0:
        return True
    images, column = problem.images[0], scratch.columns[0]
    segment, row = problem.segments[images[first].segment], images[first].row - column
    rows, reach = column + rows_between(images, first, end), (limit * (1 + 2.0**-20) + 1e-300) / factor
    return tighten_groups(segment, scratch.coded, row, rows, reach, scratch.block)


@kernel
def image_bound(problem: Problem, position: int, side: float, limit: float, scratch: Scratch) -> float:
    """The tightest LOWER or UPPER bound that one image's codes give. Above ``limit`` it may be infinity."""
    block = scratch.block
    # A "not" reference adds more the nearer it is, so it needs the bound from the other side.
    for opposed in range(1 + problem.has_opposed):
        its_side = -side if opposed else side
        for number in range(len(problem.features)):
            rows = regions_needed(problem, number, position)
            bound_feature(problem, number, position, np.int64(0), rows, np.bool_(True), its_side, scratch)
        for number in range(len(problem.operands)):
            operand = problem.operands[number]
            if operand.opposed != opposed:
                continue
            parts, image = operand.parts, problem.images[operand.source, position]
            regions = usable_regions(operand.matcher, parts, image.regions, image.leaves)
            top, left = combine_terms(
                problem.features, problem.terms, operand, block, scratch.columns, regions, its_side
            )
            matrix = scratch.matrix[:parts, :regions]
            for part in range(parts):
                for region in range(regions):
                    matrix[part, region] = block[np.uint64(top + part), np.uint64(left + region)]
            bound = operand_distance(problem, operand, image, matrix, its_side, limit, scratch)
            scratch.operands[number, 0] = bound
    _combine_operands(problem, scratch.operands, np.int64(1))
    return scratch.operands[0, 0]


@kernel
def measure_image(problem: Problem, position: int, scratch: Scratch) -> None:
    """Read an image's vectors, and put each feature's exact distances in ``scratch.matrix``."""
    for number in range(len(problem.features)):
        measure_feature(problem, number, position, regions_needed(problem, number, position), scratch)


@kernel
def measured_distance(problem: Problem, position: int, limit: float, scratch: Scratch) -> float:
    """The exact distance of the image just measured. Above ``limit`` it may be infinity instead."""
    cells = scratch.matrix
    for number in range(len(problem.operands)):
        operand = problem.operands[number]
        parts, image = operand.parts, problem.images[operand.source, position]
        regions = usable_regions(operand.matcher, parts, image.regions, image.leaves)
        top, _ = combine_terms(
            problem.features, problem.terms, operand, cells, scratch.columns, regions, EXACT
        )
        matrix, matched = cells[top : top + parts, :regions], scratch.matched[operand.first_part :]
        distance = operand_distance(problem, operand, image, matrix, EXACT, limit, scratch)
        if distance == np.inf and operand.share > 0:
            return np.inf
        for part in range(parts):
            if distance == np.inf:
                matched[part] = -1
            elif matched[part] >= 0:
                scratch.matched_distances[operand.first_part + part] = matrix[part, matched[part]]
        scratch.operands[number, 0] = distance
    _combine_operands(problem, scratch.operands, np.int64(1))
    return scratch.operands[0, 0]
