"""Is the clustered generator as hard for the engine as a real index of the ``objects`` preset?"""

from argparse import Namespace

import numpy as np
from numpy.random import default_rng

from benchmarks.synthetic import build, clustered_trees, some_parts
from benchmarks.tables import print_header, print_row
from search import engine
from search.index import DynRegFile

QUERIES = 300
RANKS = (1, 5, 20, 100, 500)


def run(options: Namespace) -> None:
    ranks = [f"Distance at rank {rank}" for rank in RANKS]
    print_header(["Vectors", "Images", "Parts", *ranks, "Refined", "Candidates", "Matchings"])
    for number, real in enumerate(map(DynRegFile.open, options.sets)):
        generated = build(options.work / f"hardness-{number}", clustered_trees(default_rng(1)), len(real))
        for parts in (1, 3):
            for name, index in (("real", real), ("generated", generated)):
                print_row(name, f"{len(index):,}", parts, *_figures(index, parts))


def _figures(index: DynRegFile, parts: int) -> list[str]:
    """Medians over queries from the index's own photos, each left out of its own search."""
    rng, entries = default_rng(2), [entry for entry in index if entry.spans.max() >= parts]
    distances, counts = [], []
    for number in rng.choice(len(entries), QUERIES):
        oid, vectors, spans, _ = entries[number]
        references = (engine.Reference((engine.Term(index, some_parts(rng, vectors, spans, parts)),)),)
        hits = engine.run(engine.Plan(references, k=max(RANKS), exclude=[oid]))
        distances.append([hits[min(rank, len(hits)) - 1].distance for rank in RANKS])
        stats = engine.run(engine.Plan(references, k=20, method="noa", exclude=[oid])).stats
        counts.append([stats.refined, stats.candidates, stats.matchings])
    return [f"{x:.2f}" for x in np.median(distances, axis=0)] + [
        f"{x:.0f}" for x in np.median(counts, axis=0)
    ]
