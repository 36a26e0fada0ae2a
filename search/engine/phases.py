"""The phases of a search (thesis 3.5). Several threads run one at once, taking images in batches."""

import numpy as np
from numpy.typing import NDArray

from search.engine.distances import (
    LOWER,
    UPPER,
    Scratch,
    first_bounds,
    image_bound,
    image_distance,
    new_scratch,
)
from search.engine.problem import Problem
from search.engine.progress import MATCHINGS, NEXT, REFINED, Progress, keep, replace_top
from search.index.entry import GEOMETRY_COLUMNS
from search.index.jit import entry_point, fetch_add, kernel, pointer

# A thread bounds this many images before it looks closer at any, so that it can begin with the best.
WINDOW = 1 << 15


@entry_point
def sweep(problem: Problem, progress: Progress, batch: int, fine: bool, match_now: bool) -> None:
    """The sequential phase: bound all images, and keep those that may be answers.

    With ``match_now`` a survivor is matched at once and kept with its distance (algorithm 3.5).
    Otherwise it is kept with its lower bound, and upper bounds set the threshold (algorithm 3.4).
    """
    scratch, images = new_scratch(problem), len(problem.allowed)
    room = min(images, WINDOW) + batch
    positions, bounds = np.empty(room, np.int64), np.empty(room, np.float64)
    least = np.empty(len(progress.heap), np.float64)
    count = start = 0
    while start < images:
        start = fetch_add(progress.counters, NEXT, batch)
        fresh = bounds[count : count + max(min(batch, images - start), 0)]
        first_bounds(problem, start, fine, scratch, fresh)
        for i in range(len(fresh)):
            if problem.allowed[start + i] and fresh[i] <= progress.heap[0]:
                positions[count], bounds[count] = start + i, fresh[i]
                count += 1
        if count >= WINDOW or start >= images:
            _best_first(positions, bounds[:count], least)
            _examine(problem, progress, positions, bounds[:count], match_now, scratch)
            count = 0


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
    problem: Problem,
    progress: Progress,
    positions: NDArray,
    bounds: NDArray,
    match_now: bool,
    scratch: Scratch,
) -> None:
    refined = matchings = 0
    for i in range(len(bounds)):
        threshold = progress.heap[0]
        if bounds[i] > threshold:
            continue
        refined += 1
        lower = image_bound(problem, positions[i], LOWER, scratch)
        if lower > threshold:
            continue
        if match_now:
            matchings += 1
            lower = upper = image_distance(problem, positions[i], threshold, scratch)
        else:
            upper = image_bound(problem, positions[i], UPPER, scratch)
        if lower <= threshold:
            keep(progress, positions[i], lower, upper)
    fetch_add(progress.counters, REFINED, refined)
    fetch_add(progress.counters, MATCHINGS, matchings)


@entry_point
def match(problem: Problem, progress: Progress, batch: int, positions: NDArray, bounds: NDArray) -> None:
    """The random access phase: match candidates, in order of their lower bounds, while those can win."""
    scratch, matchings, start = new_scratch(problem), 0, 0
    while start < len(positions):
        start = fetch_add(progress.counters, NEXT, batch)
        for i in range(start, min(start + batch, len(positions))):
            threshold = progress.heap[0]
            if bounds[i] <= threshold:
                matchings += 1
                distance = image_distance(problem, positions[i], threshold, scratch)
                if distance <= threshold:
                    keep(progress, positions[i], distance, distance)
    fetch_add(progress.counters, MATCHINGS, matchings)


@entry_point
def describe(
    problem: Problem, progress: Progress, batch: int, positions: NDArray, regions: NDArray, details: NDArray
) -> None:
    """For each hit and part: the matched region or -1, and in ``details`` the distance to it and its box."""
    scratch, start = new_scratch(problem), 0
    while start < len(positions):
        start = fetch_add(progress.counters, NEXT, batch)
        for hit in range(start, min(start + batch, len(positions))):
            if image_distance(problem, positions[hit], np.inf, scratch) < np.inf:
                _copy_matching(problem, positions[hit], scratch, regions[hit], details[hit])


@kernel
def _copy_matching(
    problem: Problem, position: int, scratch: Scratch, regions: NDArray, details: NDArray
) -> None:
    for number in range(len(problem.terms)):
        term = problem.terms[number]
        image = problem.images[term.source, position]
        geometry = pointer(problem.segments[image.segment].geometry, np.float32)
        for part in range(term.first_part, term.first_part + term.parts):
            region = regions[part] = scratch.matched[part]
            if region >= 0:
                details[part, 0] = scratch.matched_distances[part]
                for side in range(4):
                    details[part, 1 + side] = geometry[(image.row + region) * GEOMETRY_COLUMNS + side]
