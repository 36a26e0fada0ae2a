"""Every segmenter against people's segmentations, and its time beside scikit-image's Felzenszwalb."""

import statistics
import time
from argparse import Namespace
from collections import defaultdict
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray
from PIL import Image
from scipy.stats import entropy
from skimage.segmentation import felzenszwalb

from benchmarks.tables import print_header, print_row
from segmentation.decode import decode
from segmentation.encoder import Encoders
from segmentation.regions import RegionMap
from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS
from segmentation.sight import USUAL

TREE_REGIONS = 8
PEER = "scikit-image's `felzenszwalb` alone"


def run(options: Namespace) -> None:
    if not options.sets:
        raise SystemExit("Give a FOLDER that holds images/STEM.jpg and truth/STEM-n.png.")
    encoders = Encoders(platformdirs.user_cache_path("rbir") / "models")
    for folder in options.sets:
        _report(folder, encoders)


def _report(folder: Path, encoders: Encoders) -> None:
    photos = sorted((folder / "images").glob("*"))
    if not photos:
        raise SystemExit(f"There are no photos in {folder / 'images'}.")
    names = [name for name, one in SEGMENTERS.items() if not one.fuzzy and one.sight in (None, USUAL)]
    figures, seconds = defaultdict(list), defaultdict(list)
    # All take each photo in turn, so that a busy spell slows them alike. The median leaves out warming up.
    for photo in photos:
        pixels, truths = _read(photo)
        for name in names:
            started = time.perf_counter()
            region_map = _segment(name, Scene(pixels, encoders))
            seconds[name].append(time.perf_counter() - started)
            figures[name].append([*_scores(region_map, truths), region_map.n_leaves])
        started = time.perf_counter()
        felzenszwalb(pixels, scale=300, sigma=0.8, min_size=200)
        seconds[PEER].append(time.perf_counter() - started)

    ms = {name: f"{1000 * statistics.median(times):.1f}" for name, times in seconds.items()}
    print_header(["Segmenter", "Rand index", "Variation of information", "Covering", "Regions", "ms"])
    for name in names:
        rand, variation, covering, n = np.mean(figures[name], axis=0)
        print_row(f"`{name}`", f"{rand:.3f}", f"{variation:.2f}", f"{covering:.3f}", f"{n:.1f}", ms[name])
    print_row(PEER, "", "", "", "", ms[PEER])


def _segment(name: str, scene: Scene) -> RegionMap:
    return SEGMENTERS[name].segment(scene, TREE_REGIONS if name == "tree" else None)


def _read(photo: Path) -> tuple[NDArray[np.uint8], list[NDArray[np.integer]]]:
    """The working copy, and each person's labels at the original's size."""
    paths = sorted((photo.parent.parent / "truth").glob(f"{photo.stem}-*.png"))
    if not paths:
        raise SystemExit(f"{photo} has no truth/{photo.stem}-n.png.")
    with photo.open("rb") as file:
        return decode(file).pixels, [np.asarray(Image.open(path)) for path in paths]


def _scores(region_map: RegionMap, truths: list[NDArray[np.integer]]) -> NDArray[np.float64]:
    """Rand index, variation of information in bits and covering of the leaves, as means over the truths."""
    labels = region_map.labels_at(*truths[0].shape)
    return np.mean([_compare(labels, truth) for truth in truths], axis=0)


def _compare(labels: NDArray[np.uint8], truth: NDArray[np.integer]) -> tuple[float, float, float]:
    n, columns = labels.size, int(labels.max()) + 1
    cells = (truth.astype(np.intp) * columns + labels).ravel()
    shared = np.bincount(cells, minlength=(int(truth.max()) + 1) * columns).reshape(-1, columns)
    theirs, ours = shared.sum(axis=1), shared.sum(axis=0)
    disagreements = (theirs**2).sum() + (ours**2).sum() - 2 * (shared**2).sum()
    variation = 2 * entropy(shared.ravel(), base=2) - entropy(theirs, base=2) - entropy(ours, base=2)
    overlaps = shared / np.maximum(theirs[:, None] + ours - shared, 1)
    return 1 - disagreements / (n * (n - 1)), variation, theirs @ overlaps.max(axis=1) / n
