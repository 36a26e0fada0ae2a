"""The phases of a search (thesis 3.5). Several threads run one phase at once, sharing a ``Progress``.

Each thread keeps the k least distances (or upper bounds) that it has seen. The greatest of them is no
less than the k-th distance of the answer, so every thread may prune by the least such threshold.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from search.engine.distances import LOWER, UPPER, first_bounds, image_bound, image_distance, new_scratch
from search.engine.problem import Problem
from search.index.entry import GEOMETRY_COLUMNS
from search.index.jit import entry_point, fetch_add, kernel, pointer

NEXT, KEPT, REFINED, MATCHINGS = range(4)


class Progress(NamedTuple):
    counters: NDArray[np.int64]  # The next piece of work, the images kept, and two statistics.
    heaps: NDArray[np.float64]  # (threads, k): max-heaps, each written by one thread.
    positions: NDArray[np.int64]  # The images kept...
    values: NDArray[np.float64]  # ...and their distances, or their lower bounds.

    @classmethod
    def start(cls, threads: int, k: int, images: int) -> "Progress":
        heaps = np.full((threads, k), np.inf)
        return cls(np.zeros(4, np.int64), heaps, np.empty(images, np.int64), np.empty(images))

    def kept(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The positions and values of the kept images that the last threshold lets pass."""
        values = self.values[: self.counters[KEPT]]
        passing = np.flatnonzero(values <= self.heaps[:, 0].min())
        return self.positions[passing], values[passing]


@kernel
def _threshold(heaps: NDArray) -> float:
    least = np.inf
    for thread in range(len(heaps)):
        least = min(least, heaps[thread, 0])
    return least


@kernel
def _offer(heap: NDArray, value: float) -> None:
    """Let ``value`` replace the heap's greatest if it is less. Other threads only see the top fall."""
    if value >= heap[0]:
        return
    place = 0
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap) and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] <= value:
            break
        heap[place], place = heap[child], child
    heap[place] = value


@kernel
def _keep(progress: Progress, position: int, value: float) -> None:
    place = fetch_add(progress.counters, KEPT, 1)
    progress.positions[place], progress.values[place] = position, value


@entry_point
def sweep(thread: int, problem: Problem, progress: Progress, batch: int, fine: bool, match_now: bool) -> None:
    """The sequential phase: bound all images, ``batch`` at a time, and keep those that may be answers.

    With ``match_now`` a survivor is matched at once and kept with its distance (algorithm 3.5).
    Otherwise it is kept with its lower bound, and upper bounds set the threshold (algorithm 3.4).
    """
    scratch, bounds, heap = new_scratch(problem), np.empty(batch, np.float64), progress.heaps[thread]
    images, refined, matchings = len(problem.allowed), 0, 0
    while True:
        start = fetch_add(progress.counters, NEXT, batch)
        if start >= images:
            break
        count = min(batch, images - start)
        first_bounds(problem, start, fine, scratch, bounds[:count])
        threshold = _threshold(progress.heaps)
        for position in range(start, start + count):
            if not problem.allowed[position] or bounds[position - start] > threshold:
                continue
            refined += 1
            value = image_bound(problem, position, LOWER, scratch)
            if value > threshold:
                continue
            if match_now:
                matchings += 1
                value = image_distance(problem, position, threshold, scratch)
            if value <= threshold:
                _keep(progress, position, value)
                _offer(heap, value if match_now else image_bound(problem, position, UPPER, scratch))
                threshold = _threshold(progress.heaps)
    fetch_add(progress.counters, REFINED, refined)
    fetch_add(progress.counters, MATCHINGS, matchings)


@entry_point
def match(
    thread: int, problem: Problem, progress: Progress, batch: int, positions: NDArray, bounds: NDArray
) -> None:
    """The random access phase: match candidates, in order of their lower bounds, while those can win."""
    scratch, matchings = new_scratch(problem), 0
    while True:
        start = fetch_add(progress.counters, NEXT, batch)
        if start >= len(positions):
            break
        for i in range(start, min(start + batch, len(positions))):
            threshold = _threshold(progress.heaps)
            if bounds[i] > threshold:
                break
            matchings += 1
            distance = image_distance(problem, positions[i], threshold, scratch)
            if distance <= threshold:
                _keep(progress, positions[i], distance)
                _offer(progress.heaps[thread], distance)
    fetch_add(progress.counters, MATCHINGS, matchings)


@entry_point
def describe(
    problem: Problem, positions: NDArray, regions: NDArray, distances: NDArray, boxes: NDArray
) -> None:
    """For each hit and part: the matched region or -1, the distance to it, and its box."""
    scratch = new_scratch(problem)
    for hit in range(len(positions)):
        if image_distance(problem, positions[hit], np.inf, scratch) == np.inf:
            continue
        for number in range(len(problem.terms)):
            term = problem.terms[number]
            image = problem.images[term.source, positions[hit]]
            geometry = pointer(problem.segments[image.segment].geometry, np.float32)
            for part in range(term.first_part, term.first_part + term.parts):
                region = regions[hit, part] = scratch.matched[part]
                if region >= 0:
                    distances[hit, part] = scratch.matched_distances[part]
                    for side in range(4):
                        boxes[hit, part, side] = geometry[(image.row + region) * GEOMETRY_COLUMNS + side]
