"""The price of conditions: the same three parts with and without relations or limits, in turn."""

import itertools
import statistics
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from benchmarks import synthetic
from benchmarks.tables import print_header, print_row
from search import engine
from search.engine import Limits, Plan, Reference, Relation, Term
from search.index import DynRegFile
from search.index.entry import Entry

IMAGES, QUERIES, PARTS = 100_000, 25, 3
_OPPOSITE = {"left_of": "right_of", "right_of": "left_of", "above": "below", "below": "above"}


def run(options: Namespace) -> None:
    index = _index(options.work / "constrained", round(IMAGES * options.scale))
    rng = default_rng(2)
    queries = [_variants(index, rng, photo) for photo in itertools.islice(_photos(rng), 0, 50 * QUERIES, 50)]
    engine.run(queries[0]["none"])
    measured: dict[str, list[tuple[float, ...]]] = {name: [] for name in queries[0]}
    for variants in queries:
        for name in rng.permutation(list(variants)):
            started = time.perf_counter()
            ranking = engine.run(variants[name])
            ms = 1000 * (time.perf_counter() - started)
            measured[name].append((ms, len(ranking), ranking.stats.refined, ranking.stats.matchings))
    print_header(["Conditions", "Median ms", "Over none", "Slowest ms", "Hits", "Refined", "Matched"])
    plain = statistics.median(ms for ms, *_ in measured["none"])
    for name, rows in measured.items():
        ms, *counts = np.median(rows, axis=0)
        slowest = max(rows)[0]
        print_row(name, f"{ms:.1f}", f"{ms / plain:.2f}x", f"{slowest:.0f}", *(f"{n:,.0f}" for n in counts))


def _index(folder: Path, images: int) -> DynRegFile:
    folder = folder.with_name(f"{folder.name}-{images}")
    if folder.exists():
        return DynRegFile.open(folder)
    index = DynRegFile.create(folder, synthetic.TOKEN_DIM, dtype="float16")
    one, two, three = itertools.tee(itertools.islice(_photos(default_rng(1)), images), 3)
    spans, geometry = (photo.spans for photo in two), (photo.geometry for photo in three)
    index.add_many(range(images), (photo.vectors for photo in one), spans=spans, geometry=geometry)
    return index


def _photos(rng: Generator) -> Iterator[Entry]:
    for _, alike in itertools.groupby(synthetic.clustered_trees(rng), lambda photo: photo.spans.tobytes()):
        photos = list(alike)
        for photo, geometry in zip(photos, _geometry(rng, photos[0].spans, len(photos)), strict=True):
            yield Entry(0, photo.vectors, photo.spans.astype(np.uint16), geometry)


def _geometry(rng: Generator, spans: NDArray, photos: int) -> NDArray[np.float32]:
    """Each node's cell is cut in two for its children. Real leaves are ragged, so their boxes overlap."""
    nodes = [tuple(span) for span in spans.tolist()]
    cells, each = {nodes[-1]: np.tile([0.0, 0, 1, 1], (photos, 1))}, np.arange(photos)
    for first, stop in reversed(nodes[synthetic.LEAVES :]):
        middle = max(end for start, end in nodes if start == first and end < stop)
        cell = cells[first, stop]
        size = cell[:, 2:] - cell[:, :2]
        axis = (size * rng.lognormal(0, 0.5, size.shape)).argmax(axis=1)
        cut = cell[each, axis] + size[each, axis] * rng.beta(middle - first + 1, stop - middle + 1, photos)
        low, high, swap = cell.copy(), cell.copy(), rng.random((photos, 1)) < 0.5
        low[each, axis + 2] = high[each, axis] = cut
        cells[first, middle], cells[middle, stop] = np.where(swap, high, low), np.where(swap, low, high)
    leaves = np.stack([cells[node] for node in nodes[: synthetic.LEAVES]], axis=1)
    sizes = leaves[..., 2:] - leaves[..., :2]
    boxes = (leaves + np.dstack([-sizes, sizes]) * rng.exponential(0.2, leaves.shape)).clip(0, 1)
    geometry = np.empty((photos, len(nodes), 7), np.float32)
    for region, (first, stop) in enumerate(nodes):
        low, high = boxes[:, first:stop, :2].min(axis=1), boxes[:, first:stop, 2:].max(axis=1)
        area = sizes[:, first:stop].prod(axis=2).sum(axis=1)
        geometry[:, region] = np.column_stack([low, high, area, (low + high) / 2])
    return geometry


def _plainest_relation(centres: NDArray, first: int, second: int) -> Relation:
    x, y = centres[second] - centres[first]
    across, down = "left_of" if x > 0 else "right_of", "above" if y > 0 else "below"
    return Relation(first, second, across if abs(x) > abs(y) else down)


def _variants(index: DynRegFile, rng: Generator, photo: Entry) -> dict[str, Plan]:
    regions = synthetic.some_parts(rng, np.arange(len(photo.spans)), photo.spans, PARTS).astype(int)
    plain = Reference((Term(index, photo.vectors[regions], penalty=1),))
    areas, centres = photo.geometry[regions, 4].tolist(), photo.geometry[regions, 5:]
    true = [_plainest_relation(centres, 0, 1), _plainest_relation(centres, 1, 2)]
    changes: dict[str, dict[str, Any]] = {
        "none": {},
        "2 relations, true of the query": {"relations": true},
        "2 relations, not true of it": {"relations": [replace(r, kind=_OPPOSITE[r.kind]) for r in true]},
        "`inside` and `near`": {"relations": [Relation(0, 1, "inside"), Relation(1, 2, "near")]},
        "half to twice each part's size": {"limits": [Limits((a / 2, min(2 * a, 1))) for a in areas]},
        "weights 1, 2 and 4": {"part_weights": [1, 2, 4]},
        "limits that no image meets": {"limits": [Limits((0.9, 1), outer=(0, 0, 0.5, 0.5)), None, None]},
        "relations that hardly an image meets": {
            "relations": [Relation(0, 1, "inside"), Relation(1, 2, "inside"), Relation(2, 0, "inside")]
        },
    }
    return {name: Plan((replace(plain, **change),)) for name, change in changes.items()}
