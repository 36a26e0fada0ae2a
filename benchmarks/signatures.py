"""Jigsaw's filtering step beside FAISS, and the paper's two scaling plots (section 5.1)."""

import shutil
import statistics
import tomllib
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
from matplotlib.figure import Figure
from numpy.random import default_rng
from numpy.typing import NDArray

from benchmarks.scaling import PLOTS
from benchmarks.stopwatch import timed
from benchmarks.tables import print_header, print_row
from search.engine import nearest_rows
from search.engine.threads import THREADS
from search.index import DynRegFile
from segmentation.decode import decode
from segmentation.jigsaw.blocks import feature_map
from segmentation.jigsaw.settings import Jigsaw
from segmentation.jigsaw.signatures import signatures
from segmentation.scene import Scene

Floats = NDArray[np.float32]
_ROUNDING = 1e-5  # FAISS adds in float32.
_pool = ThreadPoolExecutor(THREADS)


class Point(NamedTuple):
    signatures: int
    dimensions: int
    ms: float
    faiss_ms: float


def run(options: Namespace) -> None:
    experiment = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    paths = sorted(path for folder in options.sets for path in folder.rglob("*.jpg"))
    if not paths:
        raise SystemExit("Give a FOLDER that holds .jpg photos.")
    usual, k = Jigsaw.parse(experiment["jigsaw"]), experiment["k"]
    asked = [paths[n] for n in default_rng(1).choice(len(paths), experiment["queries"])]
    measure = partial(_measure, options.work / "signatures", k)
    print_header(
        [
            "Features",
            "Signatures",
            "Dimensions",
            "Engine ms",
            "FAISS ms",
            "Speed-up",
            "Codes read",
            "Vectors read",
        ]
    )

    photos, queries = _photos(paths, usual), _queries(asked, usual)
    order = default_rng(2).permutation(len(photos))
    by_size = [
        measure(usual, [photos[n] for n in sorted(order[:size])], queries) for size in experiment["photos"]
    ]
    _plot("signatures", by_size, f"{by_size[0].dimensions} dimensions, k = {k:,}")

    variants = [replace(usual, signature=tuple(features)) for features in experiment["features"]]
    by_dimensions = [measure(its, _photos(paths, its), _queries(asked, its)) for its in variants]
    _plot("dimensions", by_dimensions, f"{by_dimensions[0].signatures:,} signatures, k = {k:,}")


def _signatures(settings: Jigsaw, mirrored: bool, path: Path) -> Floats:
    with path.open("rb") as file:
        pixels = decode(file).pixels
    scene = Scene(np.ascontiguousarray(pixels[:, ::-1]) if mirrored else pixels)
    return signatures(feature_map(scene, settings.signature, settings.block), settings)[0]


def _photos(paths: list[Path], settings: Jigsaw) -> list[Floats]:
    return list(_pool.map(partial(_signatures, settings, False), paths))


def _queries(paths: list[Path], settings: Jigsaw) -> list[Floats]:
    """A window of each photo's mirror image, so that no query is in the index."""
    rng = default_rng(3)
    return [rng.choice(_signatures(settings, True, path)) for path in paths]


def _faiss(photos: list[Floats], k: int) -> Callable[[Floats], tuple[Floats, NDArray]]:
    """FAISS shares out queries and not vectors, so each thread gets an ``IndexFlat`` of its own."""
    shards = []
    for share in np.array_split(np.concatenate(photos), THREADS):
        shards.append(faiss.IndexFlat(share.shape[1], faiss.METRIC_L1))
        shards[-1].add(share)
    starts = np.cumsum([0, *(shard.ntotal for shard in shards)])

    def nearest(query: Floats, number: int) -> tuple[Floats, NDArray]:
        faiss.omp_set_num_threads(1)
        distances, rows = shards[number].search(query[None], k)
        return distances[0], rows[0] + starts[number]

    def search(query: Floats) -> tuple[Floats, NDArray]:
        others = _pool.map(partial(nearest, query), range(1, THREADS))
        distances, rows = map(np.concatenate, zip(nearest(query, 0), *others, strict=True))
        best = np.argsort(distances)[:k]
        return distances[best], rows[best]

    return search


def _measure(folder: Path, k: int, settings: Jigsaw, photos: list[Floats], queries: list[Floats]) -> Point:
    index = DynRegFile.create(folder, photos[0].shape[1])
    index.add_many(range(len(photos)), photos)
    ours, theirs = timed(partial(nearest_rows, index, k=k), queries), timed(_faiss(photos, k), queries)
    starts = np.cumsum([0, *map(len, photos)])
    for rows, (distances, numbers) in zip(ours.answers, theirs.answers, strict=True):
        np.testing.assert_allclose(rows.distances, distances, rtol=_ROUNDING)
        # Only rows that tie with the last may differ.
        differ = ~np.isin(starts[rows.oids] + rows.regions, numbers)
        np.testing.assert_allclose(rows.distances[differ], distances[-1], rtol=_ROUNDING)
    point = Point(int(starts[-1]), index.dim, ours.ms, theirs.ms)
    read = (
        statistics.median(getattr(r.stats, stage) for r in ours.answers) for stage in ("bounded", "measured")
    )
    print_row(
        " + ".join(settings.signature),
        f"{point.signatures:,}",
        point.dimensions,
        f"{ours.ms:.2f}",
        f"{theirs.ms:.2f}",
        f"{theirs.ms / ours.ms:.1f}x",
        *(f"{count / point.signatures:.1%}" for count in read),
    )
    shutil.rmtree(folder)
    return point


def _plot(varied: str, points: list[Point], title: str) -> None:
    figure = Figure((5, 3), layout="constrained")
    axes, values = figure.subplots(), [getattr(point, varied) for point in points]
    axes.plot(values, [point.faiss_ms for point in points], "C7s-", label="FAISS IndexFlat", markersize=4)
    axes.plot(values, [point.ms for point in points], "C0o-", label="nearest_rows", markersize=4)
    axes.set(xlabel=varied, ylabel="ms a query", xlim=0, ylim=0)
    axes.set_title(title, fontsize=10)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.locator_params("x", nbins=5)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize=8, frameon=False)
    PLOTS.mkdir(exist_ok=True)
    figure.savefig(PLOTS / f"jigsaw-{varied}.png", dpi=100)
