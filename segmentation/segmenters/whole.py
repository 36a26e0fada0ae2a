"""No segmentation: the image is its one region."""

import numpy as np

from segmentation.regions import RegionMap
from segmentation.scene import Scene


def segment(scene: Scene, n_leaves: int | None) -> RegionMap:
    return RegionMap.flat(np.zeros(scene.pixels.shape[:2], np.uint8))
