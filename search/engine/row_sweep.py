"""The sweep for the nearest rows: extents rule out groups, codes rule out rows, and the rest are measured."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from search.engine.differences import prefetch_codes
from search.engine.distances import end_of_block, rows_between
from search.engine.groups import bound_groups
from search.engine.lanes import prefetch
from search.engine.matrices import bound_feature
from search.engine.metrics import exact_distances
from search.engine.problem import Problem
from search.engine.scratch import SPARE_COLUMNS, Scratch, new_scratch
from search.engine.shortlist import (
    BOUNDED,
    MEASURED,
    NEXT,
    REGION_BITS,
    THREAD,
    Shortlists,
    cut_back,
    may_enter,
    offer,
    select,
    threshold,
)
from search.index.codes import GROUP_ROWS
from search.index.extents import BLOCK_GROUPS
from search.index.jit import entry_point, fetch_add, kernel
from search.matching.matchers import LOWER

# A thread bounds this many groups before it looks into any, so that it can begin with the best.
_WINDOW = 1 << 16
_MOST_STRETCHES = 1 << 10
_STRETCH_ROWS = 1 << 16  # Enough for any image.
_SAMPLE = 1 << 10
_RUNS_AHEAD, _WAITING = 2, 64
_GROWTH = 3  # Each round looks into this many times as many groups as the last.


class _Window(NamedTuple):
    # (stretches, 2): the first and the end position of images that follow each other in their segment.
    stretches: NDArray[np.int64]
    bounds: NDArray[np.float32]  # The groups of one stretch after those of another.
    sample: NDArray[np.float64]
    numbers: NDArray[np.int64]
    runs: NDArray[np.int64]  # (runs, 3): a stretch's first position, and a range of the stretch's rows.
    waiting: NDArray[np.int64]  # (_WAITING, 3): the segment, number and key of rows that are to be measured.


@entry_point
def sweep_rows(problem: Problem, ranks: NDArray, lists: Shortlists, batch: int) -> None:
    """Fill one thread's shortlist from the batches of images that it takes."""
    scratch, images, thread = new_scratch(problem), problem.images[0], fetch_add(lists.counters, THREAD, 1)
    room = _WINDOW + _STRETCH_ROWS // GROUP_ROWS + 3 * BLOCK_GROUPS
    window = _Window(
        np.empty((_MOST_STRETCHES, 2), np.int64),
        np.empty(room, np.float32),
        np.empty(_SAMPLE, np.float64),
        np.empty(_SAMPLE, np.int64),
        np.empty((room, 3), np.int64),
        np.empty((_WAITING, 3), np.int64),
    )
    query, metric = problem.queries[0], problem.features[0].metric
    centred = np.empty(len(query), np.float32)
    stretches = groups = first = stop = 0
    while first < len(images):
        if first == stop:
            first = fetch_add(lists.counters, NEXT, batch)
            stop = min(first + batch, len(images))
        elif problem.allowed[first]:
            end = end_of_block(problem, first, stop, np.int64(_STRETCH_ROWS))
            low, high = _groups_between(images, first, end)
            segment = problem.segments[images[first].segment]
            bound_groups(segment, metric, query, centred, low, high, window.bounds[groups:])
            window.stretches[stretches, 0], window.stretches[stretches, 1] = first, end
            stretches, groups, first = stretches + 1, groups + high - low, end
        else:
            first += 1
        if groups >= _WINDOW or stretches == _MOST_STRETCHES or (groups and first >= len(images)):
            _best_first(problem, ranks, lists, thread, window, stretches, groups, scratch)
            stretches = groups = 0


@kernel
def _groups_between(images: NDArray, first: int, end: int) -> tuple[int, int]:
    stop = images[first].row + rows_between(images, first, end)
    return images[first].row // GROUP_ROWS, (stop + GROUP_ROWS - 1) // GROUP_ROWS


@kernel
def _best_first(
    problem: Problem,
    ranks: NDArray,
    lists: Shortlists,
    thread: int,
    window: _Window,
    stretches: int,
    groups: int,
    scratch: Scratch,
) -> None:
    """Look into a window's groups in rounds of rising bounds, and within a round in file order."""
    count, longest = min(groups, _SAMPLE), scratch.block.shape[1] - SPARE_COLUMNS
    for i in range(count):
        window.sample[i], window.numbers[i] = window.bounds[i * groups // count], i
    done, rank = -np.inf, lists.k * count // (groups * GROUP_ROWS) + 2
    while done < threshold(lists):
        limit = np.inf
        if rank < count:
            select(window.sample, window.numbers, count, rank)
            limit = window.sample[rank - 1]
        runs = _choose_runs(problem.images[0], window, stretches, done, min(limit, threshold(lists)), longest)
        _look_into(problem, ranks, lists, thread, window.runs[:runs], window.waiting, scratch)
        cut_back(lists, thread)
        done, rank = limit, rank * _GROWTH


@kernel
def _choose_runs(
    images: NDArray, window: _Window, stretches: int, done: float, limit: float, longest: int
) -> int:
    """List the runs of groups whose bounds are above ``done`` and at most ``limit``, and count them."""
    runs, bounds = 0, window.bounds
    for stretch in range(stretches):
        first, end = window.stretches[stretch, 0], window.stretches[stretch, 1]
        low, high = _groups_between(images, first, end)
        skipped, rows, previous = images[first].row % GROUP_ROWS, rows_between(images, first, end), -2
        for group in range(high - low):
            if (done < bounds[group]) & (bounds[group] <= limit):
                start, stop = (
                    max(group * GROUP_ROWS - skipped, 0),
                    min((group + 1) * GROUP_ROWS - skipped, rows),
                )
                if group != previous + 1 or stop - window.runs[runs - 1, 1] > longest:
                    window.runs[runs, 0], window.runs[runs, 1], runs = first, start, runs + 1
                window.runs[runs - 1, 2], previous = stop, group
        bounds = bounds[high - low :]
    return runs


@kernel
def _look_into(
    problem: Problem,
    ranks: NDArray,
    lists: Shortlists,
    thread: int,
    runs: NDArray,
    waiting: NDArray,
    scratch: Scratch,
) -> None:
    """Bound the rows of the runs, and measure those that pass. Both are scattered, so are fetched ahead."""
    images, metric, position, count = problem.images[0], problem.features[0].metric, 0, 0
    for number in range(len(runs)):
        first, start, stop = runs[min(number + _RUNS_AHEAD, len(runs) - 1)]
        prefetch_codes(
            problem.segments[images[first].segment], metric, images[first].row + start, stop - start
        )
        first, start, stop = runs[number]
        bound_feature(problem, np.int64(0), first, start, stop - start, np.bool_(True), LOWER, scratch)
        lists.tallies[thread, BOUNDED] += stop - start
        segment, position = problem.segments[images[first].segment], max(position, first)
        lower, farthest = scratch.block[0, scratch.columns[0] :], threshold(lists)
        for i in range(stop - start):
            if lower[i] > farthest:
                continue
            row, row_bytes = images[first].row + start + i, segment.dim * segment.itemsize
            while row >= images[position].row + images[position].regions:
                position += 1
            key = ranks[position] << REGION_BITS | row - images[position].row
            if problem.allowed[position] and may_enter(lists, thread, np.float64(lower[i]), key):
                prefetch(segment.vectors + row * row_bytes, row_bytes)
                waiting[count, 0], waiting[count, 1], waiting[count, 2] = images[first].segment, row, key
                count += 1
                if count == len(waiting):
                    _measure(problem, lists, thread, waiting, scratch)
                    count = 0
    _measure(problem, lists, thread, waiting[:count], scratch)


@kernel
def _measure(problem: Problem, lists: Shortlists, thread: int, waiting: NDArray, scratch: Scratch) -> None:
    feature, weights, cell = problem.features[0], problem.dim_weights[0], scratch.matrix[:, :1]
    for i in range(len(waiting)):
        segment, row, key = problem.segments[waiting[i, 0]], waiting[i, 1], waiting[i, 2]
        exact_distances(segment, feature, problem.queries, weights, row, scratch.vector, cell)
        offer(lists, thread, cell[0, 0], key)
    lists.tallies[thread, MEASURED] += len(waiting)
