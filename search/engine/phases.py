"""The phases of a search (thesis 3.5). Several threads run one at once, taking images in batches."""

import numpy as np
from numpy.typing import NDArray

from search.engine.distances import first_bounds, image_bound, measure_image, measured_distance
from search.engine.operands import geometry_of
from search.engine.problem import Problem
from search.engine.progress import MATCHINGS, NEXT, REFINED, UPPER_BOUNDS, Progress, keep, replace_top
from search.engine.scratch import Scratch, new_scratch
from search.index.entry import GEOMETRY_COLUMNS
from search.index.jit import entry_point, fetch_add, inlined_kernel, kernel
from search.matching.matchers import LOWER, UPPER

# What a sweep does beyond lower bounds.
MATCH_SURVIVORS, BOUND_SURVIVORS, BOUND_ALL, NOTHING_MORE = range(4)

# A thread bounds this many images before it looks closer at any, so that it can begin with the best.
WINDOW = 1 << 15
# The coarse codes can only be judged against a threshold, so a sweep that may use them starts small.
_FIRST_WINDOW = 1 << 10
# Refining an image costs several times what its fine codes would have cost in the scan. When more than
# this share of a batch survives the coarse codes, that batch and the next few are scanned with the fine.
_MOST_SURVIVORS = 0.2
_FINE_BATCHES = 16
# However few survive, the threshold is renewed each time the sweep has come this many times as far.
_GROWTH = 3


@entry_point
def sweep(problem: Problem, progress: Progress, batch: int, try_coarse: bool, task: int) -> None:
    """The sequential phase: bound all images, and keep those that may be answers.

    With MATCH_SURVIVORS each is matched at once and kept with its distance (algorithm 3.5). Otherwise
    it is kept with its lower bound, and upper bounds, if any, set the threshold (algorithm 3.4).
    """
    scratch, images = new_scratch(problem), len(problem.allowed)
    room = min(images, WINDOW) + batch
    positions, bounds = np.empty(room, np.int64), np.empty(room, np.float64)
    least = np.empty(len(progress.heap), np.float64)
    window = _FIRST_WINDOW if try_coarse else WINDOW
    count = start = fine_batches = 0
    due = _GROWTH * window
    while start < images:
        start = fetch_add(progress.counters, NEXT, batch)
        fresh = bounds[count : count + max(min(batch, images - start), 0)]
        threshold = np.inf if task == BOUND_ALL else progress.heap[0]
        while True:
            fine = not try_coarse or fine_batches > 0 or threshold == np.inf
            first_bounds(problem, start, fine, threshold, scratch, fresh)
            survivors = _survivors(problem.allowed[start:], start, threshold, fresh, positions[count:])
            if fine or survivors <= _MOST_SURVIVORS * len(fresh):
                break
            fine_batches = _FINE_BATCHES
        count, fine_batches = count + survivors, fine_batches - 1
        if count >= window or start >= min(due, images):
            _best_first(positions, bounds[:count], least)
            _examine(problem, progress, positions, bounds[:count], task, scratch)
            count, due = 0, _GROWTH * max(start, window)


@inlined_kernel
def _passes(value: float, threshold: float) -> bool:
    """An image that cannot meet the conditions is infinitely far, which no threshold lets pass."""
    return value <= threshold and value < np.inf


@kernel
def _survivors(allowed: NDArray, start: int, threshold: float, bounds: NDArray, positions: NDArray) -> int:
    """Move the bounds that pass to the front, note their positions, and count them."""
    count = 0
    for i in range(len(bounds)):
        if _passes(bounds[i], threshold) and allowed[i]:
            positions[count], bounds[count] = start + i, bounds[i]
            count += 1
    return count


@kernel
def _best_first(positions: NDArray, bounds: NDArray, least: NDArray) -> None:
    """Move the ``len(least)`` least bounds to the front. Those images set a threshold close to the last."""
    for i in range(len(least)):
        least[i] = np.inf
    for i in range(len(bounds)):
        if bounds[i] < least[0]:
            replace_top(least, bounds[i])
    front = 0
    for i in range(len(bounds)):
        if bounds[i] <= least[0]:
            bounds[front], bounds[i] = bounds[i], bounds[front]
            positions[front], positions[i] = positions[i], positions[front]
            front += 1


@kernel
def _examine(
    problem: Problem, progress: Progress, positions: NDArray, bounds: NDArray, task: int, scratch: Scratch
) -> None:
    refined = upper_bounds = matchings = 0
    for i in range(len(bounds)):
        threshold = np.inf if task == BOUND_ALL else progress.heap[0]
        if bounds[i] > threshold:
            continue
        refined += 1
        lower, upper = image_bound(problem, positions[i], LOWER, threshold, scratch), np.inf
        if not _passes(lower, threshold):
            continue
        if task == MATCH_SURVIVORS:
            matchings += 1
            measure_image(problem, positions[i], scratch)
            lower = upper = measured_distance(problem, positions[i], threshold, scratch)
        elif task != NOTHING_MORE:
            upper_bounds += 1
            upper = image_bound(problem, positions[i], UPPER, np.inf, scratch)
        if _passes(lower, threshold):
            keep(progress, positions[i], lower, upper)
    fetch_add(progress.counters, REFINED, refined)
    fetch_add(progress.counters, UPPER_BOUNDS, upper_bounds)
    fetch_add(progress.counters, MATCHINGS, matchings)


@entry_point
def match(problem: Problem, progress: Progress, batch: int, positions: NDArray, bounds: NDArray) -> None:
    """The random access phase: match, in the order given, the candidates whose lower bounds can win."""
    scratch, matchings, start = new_scratch(problem), 0, 0
    while start < len(positions):
        start = fetch_add(progress.counters, NEXT, batch)
        for i in range(start, min(start + batch, len(positions))):
            threshold = progress.heap[0]
            if bounds[i] <= threshold:
                matchings += 1
                measure_image(problem, positions[i], scratch)
                distance = measured_distance(problem, positions[i], threshold, scratch)
                if _passes(distance, threshold):
                    keep(progress, positions[i], distance, distance)
    fetch_add(progress.counters, MATCHINGS, matchings)


@entry_point
def describe(
    problem: Problem,
    progress: Progress,
    batch: int,
    positions: NDArray,
    regions: NDArray,
    details: NDArray,
    terms: NDArray,
) -> None:
    """For each hit and part: the matched region or -1, and in ``details`` the distance to it and its box.

    ``terms`` gets the distance from each row of the queries to the region of its part.
    """
    scratch, start = new_scratch(problem), 0
    cells = np.empty(scratch.matrix.shape)
    while start < len(positions):
        start = fetch_add(progress.counters, NEXT, batch)
        for hit in range(start, min(start + batch, len(positions))):
            measure_image(problem, positions[hit], scratch)
            for row in range(len(cells)):  # Matching combines the terms' matrices in their place.
                for column in range(cells.shape[1]):
                    cells[row, column] = scratch.matrix[row, column]
            if measured_distance(problem, positions[hit], np.inf, scratch) < np.inf:
                _copy_matching(problem, positions[hit], scratch, regions[hit], details[hit])
                _copy_terms(problem, cells, regions[hit], terms[hit])


@kernel
def _copy_terms(problem: Problem, cells: NDArray, regions: NDArray, out: NDArray) -> None:
    for number in range(len(problem.terms)):
        term = problem.terms[number]
        operand, top = problem.operands[term.operand], problem.features[term.feature].first_part + term.offset
        for part in range(operand.parts):
            region = regions[operand.first_part + part]
            if region >= 0:
                out[top + part] = term.scale * cells[top + part, region]


@kernel
def _copy_matching(
    problem: Problem, position: int, scratch: Scratch, regions: NDArray, details: NDArray
) -> None:
    for number in range(len(problem.operands)):
        operand = problem.operands[number]
        geometry = geometry_of(problem.segments, problem.images[operand.source, position])
        for part in range(operand.first_part, operand.first_part + operand.parts):
            region = regions[part] = scratch.matched[part]
            if region >= 0:
                details[part, 0] = scratch.matched_distances[part]
                for side in range(4):
                    details[part, 1 + side] = geometry[region * GEOMETRY_COLUMNS + side]
