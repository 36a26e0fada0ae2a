"""The 64-bin RGB histogram, and the quadratic form that lets similar colours count (thesis 2.1.1, 2.2)."""

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Feature, area_weighted_mean
from segmentation.features.pooling import Bins, histogram, region_histograms
from segmentation.scene import Scene

_BINS = 64


def _bins(scene: Scene) -> Bins:
    """Each pixel's cell of the 4x4x4 colour cube."""
    levels = scene.pixels >> 6
    return Bins(levels[..., 0] << 4 | levels[..., 1] << 2 | levels[..., 2], _BINS)


def _similarity() -> NDArray[np.float64]:
    """How alike each two bins are. An exponential of their distance is positive definite."""
    centres = np.indices((4, 4, 4)).reshape(3, -1).T
    return np.exp(-np.linalg.norm(centres[:, None] - centres, axis=2))


COLOUR_HISTOGRAM = Feature(
    _bins,
    histogram,
    region_histograms,
    size=_BINS,
    version=1,
    glue=area_weighted_mean,
    quadratic_form=_similarity(),
)
