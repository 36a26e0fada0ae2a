"""Up to a million images through the library interface, beside the time it takes just to read their codes."""

import itertools
import mmap
import shutil
import signal
import statistics
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from numpy.random import default_rng
from numpy.typing import NDArray

from benchmarks import footprint
from benchmarks.limit import mapped, reading_the_codes
from benchmarks.synthetic import TOKEN_DIM, TREE_REGIONS, Perturbed, Photo
from benchmarks.tables import print_header, print_row
from search.engine import nearest_images
from search.evaluation.installation import Installation
from search.index import DynRegFile
from search.index.segment import layout

SIZES = 10_000, 100_000, 1_000_000
K, QUERIES, CHECKED, CHANGES = 20, 21, 2, 9
HELD_OUT = 10  # One photo in so many is kept out of the index, to give queries.
_SPARE_BYTES = 2e9  # `reorganize` writes a segment before it removes the old one.
_IMAGES_AT_ONCE = 8

Queries = dict[str, NDArray[np.float32]]  # (queries, 1, dim) of each kind.
Row = list[object]


class Figures(NamedTuple):
    queries: list[Row]
    changes: list[Row]


def run(options: Namespace) -> None:
    if len(options.sets) != 1:
        sys.exit("million needs one FOLDER of photos.")
    sizes = [max(round(size * options.scale), K + CHANGES) for size in SIZES]
    options.work.mkdir(parents=True, exist_ok=True)
    _check_space(options.work, max(sizes))
    for name in (signal.SIGTERM, signal.SIGHUP):  # Like Ctrl-C, these must not leave the index behind.
        signal.signal(name, signal.default_int_handler)
    real = _real_photos(options.sets[0], options.work / "million-photos")
    photos = Perturbed.of([photo for number, photo in enumerate(real) if number % HELD_OUT])
    queries = _queries(photos, real[::HELD_OUT])

    print_header(["Images", "Files GB", "Build s", "Build µs an image", "Build peak MB", "Search peak MB"])
    figures = [measure(options.work, photos, images, queries) for images in sizes]
    print_header(
        ["Images", "Query", "Rank 20", "Refined", "Read", "Ms", "Slowest", "Again", "Sum ms", "Over sum"]
    )
    for row in itertools.chain.from_iterable(its.queries for its in figures):
        print_row(*row)
    print_header(["Images", "Change", "Ms", "KB written", "Most KB", "Next query ms", "The one after"])
    for row in itertools.chain.from_iterable(its.changes for its in figures):
        print_row(*row)
    print(f"\nAt each size, {CHECKED * len(queries)} answers equal those of brute force.")


def _check_space(folder: Path, images: int) -> None:
    needed = layout(TOKEN_DIM, "float16", images, images * TREE_REGIONS)["offsets"].end + _SPARE_BYTES
    if (free := shutil.disk_usage(folder).free) < needed:
        sys.exit(
            f"{images:,} images need {needed / 1e9:.0f} GB, and {folder} has {free / 1e9:.0f} GB free. "
            "Choose another --work or a smaller --scale."
        )


def _real_photos(folder: Path, data_dir: Path) -> list[Photo]:
    """The vectors that the ``objects`` preset gives the photos, of those with a whole tree."""
    Installation(data_dir, RBIR_PRESETS="objects").run("import_images", folder)
    entries = (
        entry for path in data_dir.glob("index/*/*/manifest") for entry in DynRegFile.open(path.parent)
    )
    photos = [Photo(entry.vectors, entry.spans) for entry in entries if len(entry.vectors) == TREE_REGIONS]
    if len(photos) < 2:
        sys.exit(f"{folder} must have at least two photos with {TREE_REGIONS} regions.")
    return photos


def _queries(photos: Perturbed, strangers: list[Photo]) -> Queries:
    """None is a stored row. Those with nothing near them leave the bounds the least to rule out."""
    rng = default_rng(2)

    def a_region_of_each(some: Iterator[Photo]) -> NDArray:
        return np.array([rng.choice(photo.vectors) for photo in itertools.islice(some, QUERIES)])

    noise = rng.normal(size=(QUERIES, TOKEN_DIM))
    kinds = {
        "another copy": a_region_of_each(photos(rng)),
        "unseen photo": a_region_of_each(itertools.cycle(strangers)),
        "noise": noise / np.linalg.norm(noise, axis=1, keepdims=True),
    }
    return {kind: vectors[:, None].astype(np.float32) for kind, vectors in kinds.items()}


def measure(work: Path, photos: Perturbed, images: int, queries: Queries) -> Figures:
    with tempfile.TemporaryDirectory(prefix="million-", dir=work) as scratch:
        folder = Path(scratch) / "index"
        footprint.in_a_new_process(footprint.building, folder.with_name("compiles"), photos, 1)
        seconds, build_mb = footprint.in_a_new_process(footprint.building, folder, photos, images)
        figures, search_mb = footprint.in_a_new_process(_searching, folder, photos, queries)
        files_gb = sum(path.stat().st_size for path in folder.iterdir()) / 1e9
        rounded = (f"{x:,.0f}" for x in (1e6 * seconds / images, build_mb, search_mb))
        print_row(f"{images:,}", f"{files_gb:.2f}", f"{seconds:.1f}", *rounded)
        checked = np.concatenate([its[:CHECKED] for its in queries.values()])
        check_answers(DynRegFile.open(folder), checked)
        return figures


def _searching(folder: Path, photos: Perturbed, queries: Queries) -> Figures:
    index = DynRegFile.open(folder)
    # Mapped, as in a server that has been answering. The vectors stay as the build left them.
    warm = [its for section in ("fine", "scalars", "coarse") for its in mapped(index, section)]
    for its in warm:
        its[:: mmap.PAGESIZE].sum()
    nearest_images(index, np.ones((1, TOKEN_DIM)), K)
    limit = reading_the_codes(index)
    size = f"{len(index):,}"
    rows = [[size, kind, *_query_figures(index, limit, its)] for kind, its in queries.items()]
    return Figures(rows, [[size, *row] for row in _change_figures(index, photos, queries["unseen photo"][0])])


def _ms(call: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - started)


def _query_figures(index: DynRegFile, limit: Callable[[object], object], queries: NDArray) -> Row:
    """The sum and the search take turns, so that whatever else the machine does slows both."""
    samples = []
    for query in queries:
        summed, first = _ms(limit, None), _ms(nearest_images, index, query, K)
        again, hits = _ms(nearest_images, index, query, K), nearest_images(index, query, K)
        samples.append((hits[-1].distance, hits.stats.refined, hits.stats.matchings, first, again, summed))
    last, refined, read, first, again, summed = np.median(samples, axis=0)
    times = (f"{ms:.1f}" for ms in (first, max(sample[3] for sample in samples), again, summed))
    return [f"{last:.2f}", f"{refined:,.0f}", f"{read:,.0f}", *times, f"{first / summed:.2f}x"]


def _change_figures(index: DynRegFile, photos: Perturbed, query: NDArray) -> Iterator[Row]:
    """Nine additions include one that merges the overflow. The deletions spread over the index."""
    images, process, new = len(index), psutil.Process(), photos(default_rng(3))

    def add(number: int) -> None:
        photo = next(new)
        index.add(images + number, photo.vectors, spans=photo.spans)

    def delete(number: int) -> None:
        index.delete([number * (images // CHANGES)])

    for change in (add, delete):
        samples = []
        for number in range(CHANGES):
            before, ms = process.io_counters().write_chars, _ms(change, number)
            kb = (process.io_counters().write_chars - before) / 1000
            samples.append((ms, kb, *(_ms(nearest_images, index, query, K) for _ in range(2))))
        ms, kb, following, later = map(statistics.median, zip(*samples, strict=True))
        most_kb = max(sample[1] for sample in samples)
        yield [change.__name__, *(f"{x:.1f}" for x in (ms, kb, most_kb, following, later))]


def check_answers(index: DynRegFile, queries: NDArray[np.float32]) -> None:
    """Raise AssertionError unless one-part queries give what NumPy gives on every stored vector."""
    parts = queries[:, 0].astype(np.float64)

    def nearest_regions(vectors: list[NDArray]) -> NDArray[np.float64]:
        # A product for each image is too small for BLAS's threads, which crawl when the cores are shared.
        images = np.array(vectors, np.float64)
        squares = np.vecdot(images, images)[..., None] - 2 * (images @ parts.T) + np.vecdot(parts, parts)
        return np.sqrt(squares.min(axis=1))

    oids, distances, entries = [], [], iter(index)
    while some := list(itertools.islice(entries, _IMAGES_AT_ONCE)):
        oids += [entry.oid for entry in some]
        distances.append(nearest_regions([entry.vectors for entry in some]))
    for query, its in zip(queries, np.concatenate(distances).T, strict=True):
        hits, best = nearest_images(index, query, K), np.argsort(its, kind="stable")[:K]
        np.testing.assert_array_equal([hit.oid for hit in hits], np.array(oids)[best])
        np.testing.assert_allclose([hit.distance for hit in hits], its[best], rtol=1e-9)
