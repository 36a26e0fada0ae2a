"""This very thing, on any background: the encoder's middle tokens beside the colours.

The middle layer still says how a patch looks, and little about what surrounds it.
"""

import numpy as np
from numpy.typing import NDArray

from segmentation.features.colour_histogram import COLOUR_HISTOGRAM
from segmentation.features.feature import Feature, Floats, area_weighted_mean
from segmentation.features.tokens import MODEL, region_means, unit, weighted_mean
from segmentation.regions import RegionMap
from segmentation.scene import Scene

_WIDTH = 384
_COLOUR_WEIGHT = 0.4  # The length of the colours' part, beside tokens of unit length.

Prepared = tuple[Floats, NDArray[np.integer]]  # Unit tokens, and each pixel's colour bin.


def _prepare(scene: Scene) -> Prepared:
    return unit(scene.tokens(MODEL).middle), scene.prepared(COLOUR_HISTOGRAM.prepare)


def _join(tokens: Floats, histograms: Floats) -> Floats:
    """The root keeps a few large bins from deciding the distance (Hellinger's)."""
    return np.concatenate([tokens, _COLOUR_WEIGHT * np.sqrt(histograms)], axis=-1)


def _pool_regions(prepared: Prepared, region_map: RegionMap) -> Floats:
    grid, bins = prepared
    return _join(region_means(grid, region_map), COLOUR_HISTOGRAM.pool_regions(bins, region_map))


def _pool(prepared: Prepared, weights: Floats) -> Floats:
    grid, bins = prepared
    return _join(weighted_mean(grid, weights), COLOUR_HISTOGRAM.pool(bins, weights))


def _glue(vectors: NDArray[np.floating], areas: NDArray[np.number]) -> Floats:
    tokens, roots = np.hsplit(np.asarray(vectors, np.float32), [_WIDTH])
    return _join(area_weighted_mean(tokens, areas), area_weighted_mean((roots / _COLOUR_WEIGHT) ** 2, areas))


SAME = Feature(
    _prepare,
    _pool,
    _pool_regions,
    size=_WIDTH + COLOUR_HISTOGRAM.size,
    version=1,
    dtype=np.float16,
    model=MODEL,
    normalisation="whiten",
    glue=_glue,
)
