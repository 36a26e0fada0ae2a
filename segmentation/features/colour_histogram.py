"""The 64-bin RGB histogram, and the quadratic form that lets similar colours count (thesis 2.1.1, 2.2)."""

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Feature, Floats, area_weighted_mean
from segmentation.regions import RegionMap
from segmentation.scene import Scene

_BINS = 64


def _bins(scene: Scene) -> NDArray[np.integer]:
    """Each pixel's cell of the 4x4x4 colour cube."""
    levels = scene.pixels >> 6
    return levels[..., 0] << 4 | levels[..., 1] << 2 | levels[..., 2]


def _pool(bins: NDArray[np.integer], weights: Floats) -> Floats:
    counts = np.bincount(bins.ravel(), weights.ravel(), _BINS)
    return (counts / counts.sum()).astype(np.float32)


def _pool_regions(bins: NDArray[np.integer], region_map: RegionMap) -> Floats:
    counts = region_map.sum_leaves(region_map.count_cells(bins, _BINS))
    return (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)


def _similarity() -> NDArray[np.float64]:
    """How alike each two bins are. An exponential of their distance is positive definite."""
    centres = np.indices((4, 4, 4)).reshape(3, -1).T
    return np.exp(-np.linalg.norm(centres[:, None] - centres, axis=2))


COLOUR_HISTOGRAM = Feature(
    _bins, _pool, _pool_regions, size=_BINS, version=1, glue=area_weighted_mean, quadratic_form=_similarity()
)
