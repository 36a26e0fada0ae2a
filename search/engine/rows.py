"""The nearest rows of an index, whichever images they belong to: Jigsaw's filtering step."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from search.engine.distances import end_of_block, rows_between
from search.engine.matrices import bound_feature
from search.engine.metrics import exact_distances
from search.engine.plan import Plan, Reference, Term
from search.engine.problem import Layout, Problem
from search.engine.scratch import SPARE_COLUMNS, new_scratch
from search.engine.shortlist import precedes, select
from search.engine.threads import THREADS, run_together
from search.index import DynRegFile
from search.index.jit import entry_point, fetch_add
from search.index.snapshot import Snapshot
from search.matching.matchers import LOWER

_REGION_BITS = 16  # A row's key is its image's rank by id, then its region.
_VALUES_A_BATCH = 1 << 18
_VALUES_A_THREAD = 1 << 21
_NEXT, _THREAD, _MEASURED = range(3)


@dataclass(frozen=True)
class RowStats:
    images: int  # Those that passed the filters...
    rows: int  # ...and their rows.
    measured: int  # The rows whose vectors were read.


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows by distance, then by id, then by region."""

    oids: NDArray[np.int64]
    regions: NDArray[np.int64]
    distances: NDArray[np.float64]
    boxes: NDArray[np.float32]  # (rows, 4): x0, y0, x1, y1
    stats: RowStats

    def __len__(self) -> int:
        return len(self.oids)


class _Shortlists(NamedTuple):
    counters: NDArray[np.int64]
    threshold: NDArray[np.float64]  # (1,): some thread has k rows that are no farther than this.
    counts: NDArray[np.int64]  # (threads,)
    distances: NDArray[np.float64]  # (threads, 2 k)
    keys: NDArray[np.int64]


def nearest_rows(
    index: DynRegFile,
    vector: ArrayLike,
    k: int,
    *,
    metric: str = "l1",
    only: Collection[int] | None = None,
    exclude: Collection[int] = (),
    positions: tuple[int, int] | None = None,
) -> Rows:
    """The ``k`` rows nearest to ``vector``, exactly. The filters choose images, as those of a Plan do."""
    vector = np.asarray(vector)
    if vector.shape != (index.dim,):
        raise ValueError(f"the query must have the shape ({index.dim},), not {vector.shape}")
    reference = Reference((Term(index, vector[None], metric=metric),))
    layout = Layout(Plan((reference,), k=k, only=only, exclude=exclude, positions=positions))
    problem, [snapshot] = layout.problem, layout.snapshots
    rows = int(snapshot.images["regions"].sum(where=problem.allowed))
    k = max(min(int(k), rows), 1)

    threads = min(rows * len(vector) // _VALUES_A_THREAD + 1, THREADS)
    lists = _Shortlists(
        np.zeros(_MEASURED + 1, np.int64),
        np.full(1, np.inf),
        np.zeros(threads, np.int64),
        np.empty((threads, 2 * k)),
        np.empty((threads, 2 * k), np.int64),
    )
    run_together(threads, _sweep, problem, snapshot.ranks, lists, _VALUES_A_BATCH // layout.work_an_image + 1)

    filled = np.arange(2 * k) < lists.counts[:, None]
    distances, keys = lists.distances[filled], lists.keys[filled]
    best = np.lexsort((keys, distances))[:k]
    stats = RowStats(int(np.count_nonzero(problem.allowed)), rows, int(lists.counters[_MEASURED]))
    return _describe(snapshot, keys[best], distances[best], stats)


def _describe(snapshot: Snapshot, keys: NDArray, distances: NDArray, stats: RowStats) -> Rows:
    ranks, regions = np.divmod(keys, 1 << _REGION_BITS)
    images = snapshot.images[snapshot.positions_of_ranks(ranks)]
    boxes = np.empty((len(keys), 4), np.float32)
    for number, segment in enumerate(snapshot.segments.values()):
        its = images["segment"] == number
        boxes[its] = segment.geometry[images["row"][its] + regions[its], :4]
    return Rows(snapshot.oids[ranks], regions, distances, boxes, stats)


@entry_point
def _sweep(problem: Problem, ranks: NDArray, lists: _Shortlists, batch: int) -> None:
    scratch, images, feature = new_scratch(problem), problem.images[0], problem.features[0]
    thread = fetch_add(lists.counters, _THREAD, 1)
    distances, keys, k = lists.distances[thread], lists.keys[thread], lists.keys.shape[1] // 2
    weights, cell, bounds = problem.dim_weights[0], scratch.matrix[:, :1], scratch.block[0]
    worst, worst_key = np.inf, 0
    count = measured = first = stop = 0
    while True:
        if first == stop:
            first = fetch_add(lists.counters, _NEXT, batch)
            stop = min(first + batch, len(images))
            if first >= stop:
                break
        if not problem.allowed[first]:
            first += 1
            continue
        end = end_of_block(problem, first, stop, len(bounds) - SPARE_COLUMNS)
        bound_feature(
            problem, np.int64(0), first, rows_between(images, first, end), np.bool_(True), LOWER, scratch
        )
        threshold = min(worst, lists.threshold[0])
        for position in range(first, end):
            image = images[position]
            segment, its = (
                problem.segments[image.segment],
                bounds[scratch.columns[0] + image.row - images[first].row :],
            )
            for region in range(image.regions if problem.allowed[position] else 0):
                if its[region] > threshold:
                    continue
                exact_distances(
                    segment, feature, problem.queries, weights, image.row + region, scratch.vector, cell
                )
                measured, key = measured + 1, ranks[position] << _REGION_BITS | region
                if precedes(cell[0, 0], key, worst, worst_key):
                    distances[count], keys[count], count = cell[0, 0], key, count + 1
                    if count == 2 * k:
                        select(distances, keys, count, k)
                        worst, worst_key, count = distances[k - 1], keys[k - 1], k
                        threshold = lists.threshold[0] = min(worst, lists.threshold[0])
        first = end
    if count > k:
        select(distances, keys, count, k)
    lists.counts[thread] = min(count, k)
    fetch_add(lists.counters, _MEASURED, measured)
