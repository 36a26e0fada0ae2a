"""An image's distance to the query, and bounds on it: matrices, then a matcher, then the combiner."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from search.engine.dots import TILE
from search.engine.euclidean import CodedQuery, bound_distances, exact_distances, new_coded_query
from search.engine.problem import Problem
from search.index.codes import GROUP_ROWS
from search.index.jit import kernel, pointer
from search.matching.bounds import LANES, greedy_bound, minima_bound, reduction_bound
from search.matching.constrained import best_matching, matchable_regions
from search.matching.workspace import Workspace, new_workspace

BLOCK_CELLS = 4096  # Distances that are bounded at once. As float32 they stay in the first-level cache.
_SPARE_COLUMNS = 2 * GROUP_ROWS + LANES
LOWER, UPPER = -1.0, 1.0


class Scratch(NamedTuple):
    """One thread's working memory."""

    coded: CodedQuery
    block: NDArray[np.float32]  # Bounds on the distance matrices of many images, side by side.
    matrix: NDArray[np.float64]  # One image's distance matrix.
    vector: NDArray[np.float64]
    work: Workspace
    matched: NDArray[np.int64]  # After `image_distance`: each part's region, or -1...
    matched_distances: NDArray[np.float64]  # ...and its distance to it.


@register_jitable
def new_scratch(problem: Problem) -> Scratch:
    all_parts, dim = problem.queries.shape
    parts, regions = problem.most_parts, problem.most_regions
    columns = (max(regions, BLOCK_CELLS // parts) // GROUP_ROWS + 1) * GROUP_ROWS + _SPARE_COLUMNS
    return Scratch(
        new_coded_query(all_parts, dim),
        np.empty((parts + TILE, columns), np.float32),
        np.empty((parts, regions), np.float64),
        np.empty(dim, np.float64),
        new_workspace(parts, regions),
        np.empty(all_parts, np.int64),
        np.empty(all_parts, np.float64),
    )


@kernel
def _share(cost: float, term: Any, image: Any, use_penalty: bool, references: int) -> float:
    """What a matching adds to the image's distance. It grows with the cost, so bounds carry over."""
    pairs = min(term.parts, image.leaves)
    if use_penalty:
        return (cost + (term.parts - pairs) * term.penalty) / (term.parts * references)
    return cost / (pairs * references)


@kernel
def _end_of_run(images: NDArray, allowed: NDArray, first: int, stop: int, most_rows: int) -> int:
    """Where the allowed images from ``first`` on stop following each other in a segment, or fill a block."""
    segment, row = images[first].segment, images[first].row
    end, next_row = first + 1, row + images[first].regions
    while end < stop and allowed[end] and images[end].segment == segment and images[end].row == next_row:
        next_row += images[end].regions
        if next_row - row > most_rows:
            break
        end += 1
    return end


@kernel
def first_bounds(problem: Problem, start: int, fine: bool, scratch: Scratch, out: NDArray) -> None:
    """Cheap lower bounds for the allowed images among the ``len(out)`` from position ``start`` on."""
    block, stop, references = scratch.block, start + len(out), len(problem.terms)
    for i in range(len(out)):
        out[i] = 0.0
    for number in range(references):
        term = problem.terms[number]
        images, first = problem.images[term.source], start
        while first < stop:
            if not problem.allowed[first]:
                first += 1
                continue
            end = _end_of_run(images, problem.allowed, first, stop, block.shape[1] - _SPARE_COLUMNS)
            segment, row = problem.segments[images[first].segment], np.int64(images[first].row)
            rows = images[end - 1].row + images[end - 1].regions - row
            column = bound_distances(
                segment, term, problem.queries, scratch.coded, row, rows, fine, LOWER, block
            )
            for position in range(first, end):
                image = images[position]
                regions = matchable_regions(term.parts, image.regions, image.leaves)
                cost = minima_bound(block, term.parts, column + image.row - row, regions)
                out[position - start] += _share(cost, term, image, problem.use_penalty, references)
            first = end


@kernel
def image_bound(problem: Problem, position: int, side: float, scratch: Scratch) -> float:
    """The tightest LOWER or UPPER bound that one image's codes give."""
    total, block = 0.0, scratch.block
    for number in range(len(problem.terms)):
        term = problem.terms[number]
        image = problem.images[term.source, position]
        segment, row = problem.segments[image.segment], np.int64(image.row)
        regions = np.int64(matchable_regions(term.parts, image.regions, image.leaves))
        fine = np.bool_(True)
        column = bound_distances(
            segment, term, problem.queries, scratch.coded, row, regions, fine, side, block
        )
        matrix = scratch.matrix[: term.parts, :regions]
        for part in range(term.parts):
            for region in range(regions):
                matrix[part, region] = block[part, np.uint64(column + region)]
        if side == LOWER:
            cost = reduction_bound(matrix, scratch.work.floats)
        else:
            spans = pointer(segment.spans + 4 * row, np.uint16)
            cost = greedy_bound(matrix, spans, scratch.work.allowed)
        total += _share(cost, term, image, problem.use_penalty, len(problem.terms))
    return total


@kernel
def image_distance(problem: Problem, position: int, limit: float, scratch: Scratch) -> float:
    """One image's exact distance. If it is above ``limit``, infinity may be returned instead."""
    total, references = 0.0, len(problem.terms)
    for number in range(references):
        term = problem.terms[number]
        image = problem.images[term.source, position]
        segment, row = problem.segments[image.segment], np.int64(image.row)
        regions = np.int64(matchable_regions(term.parts, image.regions, image.leaves))
        matrix = scratch.matrix[: term.parts, :regions]
        exact_distances(segment, problem.queries[term.first_part :], row, scratch.vector, matrix)

        spans = pointer(segment.spans + 4 * row, np.uint16)
        matched = scratch.matched[term.first_part :]
        affordable = (limit * (1 + 1e-9) - total) * term.parts * references  # Rounding must not lose a tie.
        cost = best_matching(matrix, spans, affordable, matched, scratch.work)
        if cost == np.inf:
            return np.inf
        for part in range(term.parts):
            if matched[part] >= 0:
                scratch.matched_distances[term.first_part + part] = matrix[part, matched[part]]
        total += _share(cost, term, image, problem.use_penalty, references)
    return total
