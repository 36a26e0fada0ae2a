"""The share of pixels on an edge in each of eight directions, and then on no edge (thesis 2.1.3)."""

import numpy as np

from segmentation.features.feature import Feature, area_weighted_mean
from segmentation.features.pooling import Bins, histogram, lab, region_histograms
from segmentation.scene import Scene

_BINS = 9
_LEAST_SLOPE = 2.0  # Of L* per pixel: above a JPEG's noise and a sky's shading.


def _bins(scene: Scene) -> Bins:
    from segmentation.features.pixel_kernels import edge_directions

    return Bins(edge_directions(np.pad(lab(scene)[0], 1, "edge"), _LEAST_SLOPE), _BINS)


EDGE_HISTOGRAM = Feature(_bins, histogram, region_histograms, size=_BINS, version=1, glue=area_weighted_mean)
