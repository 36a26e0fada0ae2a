"""An image's distance to the query, and bounds on it: matrices, then a matcher, then the combiners."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from search.engine.combiners import fold
from search.engine.matrices import bound_feature, combine_terms, measure_feature, regions_needed
from search.engine.problem import Problem
from search.engine.scratch import SPARE_COLUMNS, Scratch
from search.index.codes import GROUP_ROWS
from search.index.entry import GEOMETRY_COLUMNS
from search.index.jit import kernel, pointer
from search.matching.matchers import (
    EXACT,
    IRM_AREA,
    LOWER,
    as_distance,
    cost_bound,
    is_irm,
    matching_cost,
    quick_bound,
    usable_regions,
)

_AREA = 4  # A column of a region's geometry.


@kernel
def _fold_row(
    operation: int, is_first: bool, weight: float, row: NDArray, count: int, total: NDArray
) -> None:
    for i in range(count):
        total[i] = weight * row[i] if is_first else fold(operation, total[i], weight * row[i])


@kernel
def _combine_operands(problem: Problem, distances: NDArray, count: int) -> None:
    """Combine the operands' rows of ``distances``, for ``count`` images, into the first row."""
    if len(problem.operands) == 1:
        return
    inner, outer = distances[-2], distances[-1]
    for number in range(len(problem.references)):
        reference = problem.references[number]
        for o in range(reference.first, reference.stop):
            _fold_row(
                reference.operation,
                o == reference.first,
                problem.operands[o].weight,
                distances[o],
                count,
                inner,
            )
        divisor = reference.divisor
        for i in range(count):
            inner[i] /= divisor
        _fold_row(problem.operation, number == 0, reference.weight, inner, count, outer)
    for i in range(count):
        distances[0, i] = outer[i] / problem.divisor


@kernel
def rows_between(images: NDArray, first: int, end: int) -> int:
    return images[end - 1].row + images[end - 1].regions - images[first].row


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
def _quick_bounds(problem: Problem, number: int, first: int, end: int, scratch: Scratch) -> None:
    """Lower bounds on one operand's distances, for the images whose matrices are in the block."""
    operand, out = problem.operands[number], scratch.operands[number]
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
    for i in range(end - first):
        image = images[np.uint64(first + i)]
        regions = usable_regions(matcher, parts, image.regions, image.leaves)
        cost = quick_bound(matcher, block, left, regions, significances)
        out[i] = as_distance(matcher, cost, parts, image.leaves, penalty, problem.use_penalty)
        left += image.regions


@kernel
def first_bounds(problem: Problem, start: int, fine: bool, scratch: Scratch, out: NDArray) -> None:
    """Cheap lower bounds for the allowed images among the ``len(out)`` from position ``start`` on."""
    first, stop = start, start + len(out)
    while first < stop:
        if not problem.allowed[first]:
            first += 1
            continue
        end = end_of_block(problem, first, stop, scratch.block.shape[1] - SPARE_COLUMNS)
        for number in range(len(problem.features)):
            rows = rows_between(problem.images[problem.features[number].source], first, end)
            bound_feature(problem, number, first, np.int64(0), rows, fine, LOWER, scratch)
        for number in range(len(problem.operands)):
            _quick_bounds(problem, number, first, end, scratch)
        _combine_operands(problem, scratch.operands, end - first)
        bounds, its_out = scratch.operands[0], out[first - start :]
        for i in range(end - first):
            its_out[i] = bounds[i]
        first = end


@kernel
def _fill_significances(operand: Any, of_parts: NDArray, segment: Any, image: Any, out: NDArray) -> None:
    for part in range(operand.parts):
        out[0, part] = of_parts[operand.first_part + part]
    geometry, total = pointer(segment.geometry, np.float32), 0.0
    for leaf in range(image.leaves):
        area = geometry[(image.row + leaf) * GEOMETRY_COLUMNS + _AREA]
        out[1, leaf] = max(area, 0.0) if operand.matcher == IRM_AREA else 0.0
        total += out[1, leaf]
    for leaf in range(image.leaves):
        out[1, leaf] = out[1, leaf] / total if total > 0 else 1 / image.leaves


@kernel
def image_bound(problem: Problem, position: int, side: float, scratch: Scratch) -> float:
    """The tightest LOWER or UPPER bound that one image's codes give."""
    block, work = scratch.block, scratch.work
    for number in range(len(problem.features)):
        rows = regions_needed(problem, number, position)
        bound_feature(problem, number, position, np.int64(0), rows, np.bool_(True), side, scratch)
    for number in range(len(problem.operands)):
        operand = problem.operands[number]
        matcher, parts, image = operand.matcher, operand.parts, problem.images[operand.source, position]
        segment, regions = (
            problem.segments[image.segment],
            usable_regions(matcher, parts, image.regions, image.leaves),
        )
        top, left = combine_terms(
            problem.features, problem.terms, operand, block, scratch.columns, regions, side
        )
        matrix = scratch.matrix[:parts, :regions]
        for part in range(parts):
            for region in range(regions):
                matrix[part, region] = block[np.uint64(top + part), np.uint64(left + region)]
        if is_irm(matcher):
            _fill_significances(operand, problem.significances, segment, image, work.significances)
        spans = pointer(segment.spans + 4 * image.row, np.uint16)
        cost = cost_bound(matcher, matrix, spans, image.leaves, side, work)
        distance = as_distance(matcher, cost, parts, image.leaves, operand.penalty, problem.use_penalty)
        scratch.operands[number, 0] = distance
    _combine_operands(problem, scratch.operands, np.int64(1))
    return scratch.operands[0, 0]


@kernel
def image_distance(problem: Problem, position: int, limit: float, scratch: Scratch) -> float:
    """One image's exact distance. If it is above ``limit``, infinity may be returned instead."""
    cells, work = scratch.matrix, scratch.work
    for number in range(len(problem.features)):
        measure_feature(problem, number, position, regions_needed(problem, number, position), scratch)
    for number in range(len(problem.operands)):
        operand = problem.operands[number]
        matcher, parts, image = operand.matcher, operand.parts, problem.images[operand.source, position]
        segment, regions = (
            problem.segments[image.segment],
            usable_regions(matcher, parts, image.regions, image.leaves),
        )
        top, _ = combine_terms(
            problem.features, problem.terms, operand, cells, scratch.columns, regions, EXACT
        )
        matrix, matched = cells[top : top + parts, :regions], scratch.matched[operand.first_part :]
        if is_irm(matcher):
            _fill_significances(operand, problem.significances, segment, image, work.significances)
        spans = pointer(segment.spans + 4 * image.row, np.uint16)
        # A cost above this puts the combined distance above the limit. Rounding must not lose a tie.
        affordable = limit * (1 + 1e-9) * parts / operand.share if operand.share > 0 else np.inf
        cost = matching_cost(matcher, matrix, spans, image.leaves, affordable, matched, work)
        if cost == np.inf:
            return np.inf
        for part in range(parts):
            if matched[part] >= 0:
                scratch.matched_distances[operand.first_part + part] = matrix[part, matched[part]]
        distance = as_distance(matcher, cost, parts, image.leaves, operand.penalty, problem.use_penalty)
        scratch.operands[number, 0] = distance
    _combine_operands(problem, scratch.operands, np.int64(1))
    return scratch.operands[0, 0]
