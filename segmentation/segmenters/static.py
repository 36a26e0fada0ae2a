"""Static regions (thesis figure 3.1): an ellipse in the centre, then the four corners in reading order."""

import numpy as np

from segmentation.regions import RegionMap
from segmentation.scene import Scene

_RADIUS = 0.3  # Of the ellipse, as a fraction of each side.


def segment(scene: Scene, n_leaves: int | None) -> RegionMap:
    height, width = scene.pixels.shape[:2]
    y = (np.arange(height)[:, None] + 0.5) / height - 0.5
    x = (np.arange(width)[None, :] + 0.5) / width - 0.5
    labels = np.where(x**2 + y**2 <= _RADIUS**2, 0, 1 + 2 * (y > 0) + (x > 0))
    # An image only a pixel or two across lacks some of the five.
    return RegionMap.flat((np.cumsum(np.bincount(labels.ravel()) > 0) - 1).take(labels))
