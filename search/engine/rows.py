"""The nearest rows of an index, whichever images they belong to: Jigsaw's filtering step."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from search.engine.plan import Plan, Reference, Term
from search.engine.problem import Layout
from search.engine.row_sweep import sweep_rows
from search.engine.shortlist import BOUNDED, MEASURED, REGION_BITS, Shortlists
from search.engine.threads import THREADS, run_together
from search.index import DynRegFile
from search.index.snapshot import Snapshot

_VALUES_A_BATCH = 1 << 18
_VALUES_A_THREAD = 1 << 22


@dataclass(frozen=True)
class RowStats:
    images: int  # Those that passed the filters...
    rows: int  # ...and their rows.
    bounded: int  # The rows whose codes were read.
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
    lists, batch = Shortlists.start(k, threads), _VALUES_A_BATCH // layout.work_an_image + 1
    run_together(threads, sweep_rows, problem, snapshot.ranks, lists, batch)
    tally = lists.tallies.sum(axis=0).tolist()
    stats = RowStats(int(np.count_nonzero(problem.allowed)), rows, tally[BOUNDED], tally[MEASURED])
    return _describe(snapshot, *lists.best(), stats)


def _describe(snapshot: Snapshot, distances: NDArray, keys: NDArray, stats: RowStats) -> Rows:
    ranks, regions = keys >> REGION_BITS, keys & (1 << REGION_BITS) - 1
    images = snapshot.images.take(snapshot.positions_of_ranks(ranks))
    rows, boxes = images["row"] + regions, np.empty((len(keys), 4), np.float32)
    for number, segment in enumerate(snapshot.segments.values()):
        [its] = (images["segment"] == number).nonzero()
        boxes[its] = segment.geometry.take(rows[its], axis=0)[:, :4]
    return Rows(snapshot.oids[ranks], regions, distances, boxes, stats)
