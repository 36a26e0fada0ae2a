"""The engine beside NumPy, SciPy and FAISS, and beside the time it takes just to read its codes."""

import itertools
import shutil
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from benchmarks import footprint, peers, synthetic
from benchmarks.limit import reading_the_codes
from benchmarks.peers import Answer, K, Search
from benchmarks.stopwatch import Timed, timed
from benchmarks.tables import print_header, print_row
from search.engine import Ranking, nearest_images
from search.index import DynRegFile

THESIS_IMAGES, LARGE_IMAGES = 11_546, 100_000
QUERIES = 100
SLOW_QUERIES = 15  # Of a peer that reads all of the large collection for each.


def run(options: Namespace) -> None:
    print("BLAS:", peers.describe_blas())
    print_header(
        ["Workload", "Vectors", "Engine ms", "Against", "Its ms", "Speed-up", "Limit ms", "Over limit"]
    )
    for name in options.vectors:
        photos = {"clustered": synthetic.clustered_histograms, "uniform": synthetic.uniform_histograms}[name]
        _thesis(options.work / "thesis", name, photos, round(THESIS_IMAGES * options.scale))
    footprints = []
    for name in options.vectors:
        photos = {"clustered": synthetic.clustered_trees, "uniform": synthetic.uniform_trees}[name]
        footprints.append(_large(options.work / "large", name, photos, round(LARGE_IMAGES * options.scale)))
    print_header(
        ["Vectors", "Files MB", "Build s", "Build peak MB", "Search peak MB", "First search s", "Compiled"]
    )
    for row in footprints:
        print_row(*row)


def _thesis(folder: Path, name: str, photos: synthetic.Photos, images: int) -> None:
    index = synthetic.build(folder, photos(default_rng(1)), images)
    # As in thesis 5.1, the queries are images of the collection with all their regions.
    members = [entry.vectors for entry in index]
    queries = [np.array(members[oid]) for oid in default_rng(2).choice(images, QUERIES)]
    ours, limit = _ours(index, queries)
    erase = timed(peers.erase(index), queries)
    scan = timed(partial(nearest_images, index, k=K, method="scan"), queries)
    _assert_agreement(ours.answers, erase.answers)
    _assert_agreement(scan.answers, erase.answers)
    for against, theirs in (("ERASE in NumPy and SciPy", erase), ("our `scan`", scan)):
        _report(f"{images:,} x about 10 x 64, all regions", name, ours, against, theirs, limit)
    shutil.rmtree(folder)


def _large(folder: Path, name: str, photos: synthetic.Photos, images: int) -> list[object]:
    """Print the rows of the large collection, and return its footprint."""
    built = footprint.in_a_new_process(footprint.building, folder, photos, images)
    index, rng = DynRegFile.open(folder), default_rng(2)
    strangers = list(itertools.islice(photos(rng), QUERIES))
    trees = peers.Trees(index)
    contestants = {"NumPy": trees.numpy_searches(), "FAISS": trees.faiss_searches()}
    examples = []
    for parts in (1, 3):
        queries = [synthetic.some_parts(rng, *photo, parts) for photo in strangers]
        ours, limit = _ours(index, queries)
        for against, searches in contestants.items():
            theirs = timed(_fastest(searches, queries[:1]), queries[:SLOW_QUERIES])
            if against == "FAISS" and parts > 1:
                against += ", no matching"
                alone = [nearest_images(index, query[:1], K) for query in queries[:SLOW_QUERIES]]
                _assert_agreement(alone, theirs.answers)
            else:
                _assert_agreement(ours.answers[:SLOW_QUERIES], theirs.answers)
            workload = f"{images:,} x 31 x 384, {parts} part{'s' * (parts > 1)}"
            _report(workload, name, ours, against, theirs, limit)
        examples.append(queries[0])

    for method in ("scan", "ssa", "noa"):  # The restart below must follow a process that has searched.
        nearest_images(index, examples[0], method=method)
    (first_seconds, compiled), search_mb = footprint.in_a_new_process(footprint.searching, folder, examples)
    assert not compiled, f"a new process compiled {compiled} functions"
    files_mb = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    shutil.rmtree(folder)
    sizes = (f"{x:,.0f}" for x in (files_mb, built.result, built.peak_mb, search_mb))
    return [name, *sizes, f"{first_seconds:.2f}", compiled]


def _ours(index: DynRegFile, queries: list[NDArray[np.float32]]) -> tuple[Timed, Timed]:
    return timed(partial(nearest_images, index, k=K), queries), timed(reading_the_codes(index), queries)


def _fastest(searches: list[Search], queries: list[NDArray[np.float32]]) -> Search:
    return min(searches, key=lambda search: timed(search, queries * 2).ms)


def _assert_agreement(rankings: Sequence[Ranking], answers: Sequence[Answer]) -> None:
    """The same distances, and the same images but for those that tie with the last."""
    for hits, answer in zip(rankings, answers, strict=True):
        ours = [hit.distance for hit in hits]
        for theirs in (sorted(answer.values()), [answer.get(hit.oid, ours[-1]) for hit in hits]):
            # Peers round in float32 before they take the root, so the error is small only in the squares.
            np.testing.assert_allclose(np.square(ours), np.square(theirs), rtol=2e-5, atol=2e-4)


def _report(workload: str, vectors: str, ours: Timed, against: str, theirs: Timed, limit: Timed) -> None:
    speed_up, over_limit = f"{theirs.ms / ours.ms:.1f}x", f"{ours.ms / limit.ms:.1f}x"
    print_row(
        workload,
        vectors,
        f"{ours.ms:.2f}",
        against,
        f"{theirs.ms:.1f}",
        speed_up,
        f"{limit.ms:.2f}",
        over_limit,
    )
