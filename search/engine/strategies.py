"""The search methods, each a few phases, and the entry points that choose one."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from search.engine.phases import MATCHINGS, REFINED, Progress, describe, match, sweep
from search.engine.plan import Plan, Reference, Term
from search.engine.problem import Problem, lay_out
from search.engine.ranking import Hit, Matchings, Ranking, Stats
from search.engine.threads import THREADS, run_together
from search.index import DynRegFile

# Work is counted in products of one dimension of a part and of a region.
_WORK_A_BATCH = 1 << 20
_WORK_A_THREAD = 1 << 22  # Less than this from the codes is done before another thread has woken.
_EXACT_COST = 32  # How much dearer work on the vectors is than work on the codes.
# With more parts than this, arithmetic costs more than reading, and the fine codes come almost free.
_MOST_PARTS_FOR_COARSE = 4


def nearest_images(index: DynRegFile, query: ArrayLike, k: int = 20, method: str = "auto") -> Ranking:
    """The ``k`` images nearest to ``query``, a (regions, dim) array.

    The distance is the mean Euclidean distance over the pairs of the best one-to-one matching.
    """
    return run(Plan((Reference((Term(index, query),)),), k=k, method=method, use_penalty=False))


def run(plan: Plan) -> Ranking:
    """Answer a plan exactly: every method returns what brute force on the stored vectors returns."""
    problem, snapshots = lay_out(plan)
    images = int(np.count_nonzero(problem.allowed))
    mean_regions = snapshots[0].rows // max(len(problem.allowed), 1)
    search = _Search(
        problem, min(int(plan.k), max(images, 1)), images, max(mean_regions, 1) * problem.queries.size
    )
    method = _fastest_method(search.k, images) if plan.method == "auto" else plan.method
    progress = _STRATEGIES[method](search)

    positions, distances = progress.kept()
    oids = problem.images[0]["oid"][positions]
    best = np.lexsort((oids, distances))[: search.k]
    matchings = _matchings(problem, positions[best])
    ranked = zip(oids[best].tolist(), distances[best].tolist(), strict=True)
    hits = [Hit(oid, distance, matchings, row) for row, (oid, distance) in enumerate(ranked)]
    matched = int(progress.counters[MATCHINGS])
    return Ranking(hits, Stats(method, images, search.refined, max(search.candidates, matched), matched))


class _Search:
    """Runs phases on as many threads as their work deserves, and counts what passes."""

    def __init__(self, problem: Problem, k: int, images: int, work_an_image: int) -> None:
        self.problem, self.k, self.images, self.work_an_image = problem, k, images, work_an_image
        self.refined = self.candidates = 0

    def _share_out(self, images: int, work_an_image: int) -> tuple[int, Progress, int]:
        threads = min(THREADS, images * work_an_image // _WORK_A_THREAD + 1)
        batch = min(_WORK_A_BATCH // work_an_image + 1, 4096)
        return threads, Progress.start(threads, self.k, images), batch

    def sweep(self, match_now: bool) -> Progress:
        threads, progress, batch = self._share_out(self.images, self.work_an_image)
        fine = self.problem.most_parts > _MOST_PARTS_FOR_COARSE
        run_together(threads, sweep, self.problem, progress, batch, fine, match_now)
        self.refined = int(progress.counters[REFINED])
        return progress

    def match(self, positions: NDArray[np.int64], bounds: NDArray[np.float64]) -> Progress:
        threads, progress, batch = self._share_out(len(positions), self.work_an_image * _EXACT_COST)
        run_together(threads, match, self.problem, progress, batch, positions, bounds)
        self.candidates = len(positions)
        return progress


def _scan(search: _Search) -> Progress:
    """ERASE (algorithm 3.3): match every image."""
    return search.match(np.flatnonzero(search.problem.allowed), np.zeros(search.images))


def _one_phase(search: _Search) -> Progress:
    """OnPhReSe (algorithm 3.5): match each image whose lower bound passes, as it is met."""
    return search.sweep(match_now=True)


def _two_phases(search: _Search) -> Progress:
    """ToPhReSe (algorithm 3.4): collect candidates by their bounds, then match the most promising first."""
    positions, bounds = search.sweep(match_now=False).kept()
    order = np.argsort(bounds)
    return search.match(positions[order], bounds[order])


_STRATEGIES = {"scan": _scan, "ssa": _one_phase, "noa": _two_phases}


def _fastest_method(k: int, images: int) -> str:
    # When much of the collection is asked for, bounds rule out too little to pay for themselves.
    return "scan" if 4 * k >= images else "ssa"


def _matchings(problem: Problem, positions: NDArray[np.int64]) -> Matchings:
    """Match the hits once more, which is cheaper than recording the pairs of every candidate."""
    counts = problem.terms["parts"].tolist()
    parts = [(reference, part) for reference, count in enumerate(counts) for part in range(count)]
    shape = (len(positions), len(parts))
    matchings = Matchings(parts, np.full(shape, -1), np.zeros(shape), np.zeros((*shape, 4), np.float32))
    describe(problem, positions, matchings.regions, matchings.distances, matchings.boxes)
    return matchings
