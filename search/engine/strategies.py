"""The search methods, each a few phases, and the entry points that choose one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from search.engine.phases import (
    BOUND_ALL,
    BOUND_SURVIVORS,
    MATCH_SURVIVORS,
    NOTHING_MORE,
    describe,
    match,
    sweep,
)
from search.engine.plan import Plan, Reference, Term
from search.engine.problem import Layout
from search.engine.progress import MATCHINGS, REFINED, UPPER_BOUNDS, Progress
from search.engine.ranking import Hit, Matchings, Ranking, Stats
from search.engine.threads import THREADS, run_together
from search.index import DynRegFile

# Work is counted in products of one dimension of a part and of a region.
_WORK_A_BATCH = 1 << 20
_WORK_A_THREAD = 1 << 22  # Less than this from the codes is done before another thread has woken.
_EXACT_COST = 16  # How much dearer work on the vectors is than work on the codes.
_WORK_OF_BOOKKEEPING = 128  # For each image, however small its vectors are.
_LARGEST_BATCH = 4096
# With more parts than this, arithmetic costs more than reading, and the fine codes come almost free.
_MOST_PARTS_FOR_COARSE = 4
# Past this many bytes, vectors are likely to be on the disk, where each image read in turn costs 0.4 ms.
_MOST_BYTES_CACHED = 1 << 32
_MOST_FETCHED = 2048


def nearest_images(index: DynRegFile, query: ArrayLike, k: int = 20, method: str = "auto") -> Ranking:
    """The ``k`` images nearest to ``query``, a (regions, dim) array.

    The distance is the mean Euclidean distance over the pairs of the best one-to-one matching.
    """
    return run(Plan((Reference((Term(index, query),)),), k=k, method=method, use_penalty=False))


def run(plan: Plan) -> Ranking:
    """Answer a plan exactly: every method returns what brute force on the stored vectors returns."""
    search = _Search(plan)
    method = _fastest_method(plan, search) if plan.method == "auto" else plan.method
    progress = _STRATEGIES[method](search)

    positions, distances = progress.kept()
    oids = search.problem.images[0]["oid"][positions]
    best = np.lexsort((oids, distances))[: search.k]
    matchings = search.describe(positions[best])
    ranked = zip(oids[best].tolist(), distances[best].tolist(), strict=True)
    hits = [Hit(oid, distance, matchings, row) for row, (oid, distance) in enumerate(ranked)]
    matched = int(progress.counters[MATCHINGS])
    stats = Stats(
        method, search.images, search.refined, max(search.candidates, matched), matched, search.upper_bounds
    )
    return Ranking(hits, stats)


class _Search:
    """Runs one plan's phases on as many threads as their work deserves, and counts what passes."""

    def __init__(self, plan: Plan) -> None:
        self._layout = Layout(plan)
        self.problem, self.hints = self._layout.problem, plan.hints
        self.images = int(np.count_nonzero(self.problem.allowed))
        self.k = max(min(int(plan.k), self.images), 1)
        self.refined = self.upper_bounds = self.candidates = 0
        self._threshold = float(plan.max_distance)  # Each phase starts from where the last one got.

    @property
    def is_large(self) -> bool:
        segments = (segment for its in self._layout.snapshots for segment in its.segments.values())
        return sum(segment.vectors.nbytes for segment in segments) > _MOST_BYTES_CACHED

    def fetch(self, positions: NDArray[np.int64]) -> None:
        """Ask the disk for these images all at once. A page fault would wait for each, and read far more."""
        segments = [segment for its in self._layout.snapshots for segment in its.segments.values()]
        for _, segment, row, regions, _ in self.problem.images[:, positions].T.ravel().tolist():
            segments[segment].fetch(row, regions)

    def _run(self, phase: Callable[..., None], images: int, cost: int, *arguments: Any) -> Progress:
        work = (self._layout.work_an_image + _WORK_OF_BOOKKEEPING) * cost
        threads = min(images * work // _WORK_A_THREAD + 1, THREADS)
        batch = min(_WORK_A_BATCH // work + 1, _LARGEST_BATCH)
        progress = Progress.start(self.k, images, self._threshold)
        run_together(threads, phase, self.problem, progress, batch, *arguments)
        self._threshold = progress.heap[0]
        return progress

    def sweep(self, task: int) -> Progress:
        features = self.problem.features.tolist()
        try_coarse = any(
            euclidean and parts <= _MOST_PARTS_FOR_COARSE for *_, euclidean, _, parts in features
        )
        progress = self._run(sweep, self.images, 1, try_coarse, task)
        self.refined, self.upper_bounds = (
            int(progress.counters[REFINED]),
            int(progress.counters[UPPER_BOUNDS]),
        )
        return progress

    def match(self, positions: NDArray[np.int64], bounds: NDArray[np.float64]) -> Progress:
        self.candidates = len(positions)
        return self._run(match, len(positions), _EXACT_COST, positions, bounds)

    def describe(self, positions: NDArray[np.int64]) -> Matchings:
        """Match the hits once more, which is cheaper than recording the pairs of every candidate."""
        parts = self._layout.parts
        regions = np.full((len(positions), len(parts)), -1)
        details = np.zeros((len(positions), len(parts), 5))
        terms = np.zeros((len(positions), len(self.problem.queries)))
        self._run(describe, len(positions), _EXACT_COST, positions, regions, details, terms)
        if None in parts:
            dynamic = [part is not None for part in parts]
            regions, details = regions[:, dynamic], details[:, dynamic]
        shown = [part for part in parts if part]
        return Matchings(shown, regions, details, terms, [self._layout.term_rows(*part) for part in shown])


def _scan(search: _Search) -> Progress:
    """ERASE (algorithm 3.3): match every image."""
    return search.match(np.flatnonzero(search.problem.allowed), np.zeros(search.images))


def _one_phase(search: _Search) -> Progress:
    """OnPhReSe (algorithm 3.5): match each image whose lower bound passes, while the scan goes on."""
    return search.sweep(MATCH_SURVIVORS)


def _two_phases(search: _Search) -> Progress:
    """ToPhReSe (algorithm 3.4): collect candidates by their bounds, then match the most promising first."""
    hints = search.hints
    task = BOUND_SURVIVORS if hints.separate_upper_bound else BOUND_ALL
    positions, bounds = search.sweep(task if hints.use_both_bounds else NOTHING_MORE).kept()
    order = np.argsort(positions if hints.use_elevator else bounds)
    if search.is_large:
        search.fetch(positions[order[:_MOST_FETCHED]])
    return search.match(positions[order], bounds[order])


_STRATEGIES = {"scan": _scan, "ssa": _one_phase, "noa": _two_phases}


def _fastest_method(plan: Plan, search: _Search) -> str:
    if any(reference.is_limited or reference.relations for reference in plan.references):
        return "ssa"  # It reads no vectors of the images that cannot meet the conditions.
    # When much of the collection is asked for, bounds rule out too little to pay for themselves.
    if 3 * plan.k >= search.images:
        return "scan"
    # It reads the fewest vectors, and knows them in advance. With many parts its upper bounds cost too much.
    return "noa" if search.is_large and len(search.problem.queries) <= _MOST_PARTS_FOR_COARSE else "ssa"
