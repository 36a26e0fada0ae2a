"""Felzenszwalb and Huttenlocher's graph method (thesis 3.1.3), as scikit-image has it."""

import math

from skimage.segmentation import felzenszwalb

from segmentation.regions import MAX_LEAVES, RegionMap
from segmentation.scene import Scene

_SCALE = 200
_SMOOTHING = 0.8
_DEFAULT_LEAVES = 16
_SMALLEST = 0.25  # Of the mean size of the wanted regions. Photos then come out near the wanted count.


def segment(scene: Scene, n_leaves: int | None) -> RegionMap:
    """Connected regions. The method has no count to set, so `n_leaves` only steers their size."""
    wanted = n_leaves or _DEFAULT_LEAVES
    n_pixels = scene.pixels.shape[0] * scene.pixels.shape[1]
    # No region is smaller than min_size, which caps their number.
    min_size = math.ceil(n_pixels * max(_SMALLEST / wanted, 1 / MAX_LEAVES))
    scale = _SCALE * _DEFAULT_LEAVES / wanted
    return RegionMap.flat(felzenszwalb(scene.pixels, scale, _SMOOTHING, min_size))
