"""JSEG: regions of one colour texture (Deng and Manjunath 2001; thesis 3.1.2).

The paper's windows of 9, 17, 33 and 65 pixels sample every 1st, 2nd, 4th and 8th pixel. So each scale
is the smallest one on a class map thinned by that step, and its regions are found on that thinned map.
"""

import numpy as np

from segmentation.regions import RegionMap
from segmentation.scene import Scene
from segmentation.segmenters.jseg.filtering import luv_planes, peer_group_filter
from segmentation.segmenters.jseg.growing import grow
from segmentation.segmenters.jseg.j_images import j_image
from segmentation.segmenters.jseg.merging import merge
from segmentation.segmenters.jseg.quantising import class_map, palette
from segmentation.segmenters.jseg.seeds import valleys

_LEAST_AREAS = {8: 512**2, 4: 256**2, 2: 128**2, 1: 0}  # Of an image that is seen at this step.


def segment(scene: Scene, n_leaves: int | None = None) -> RegionMap:
    """A flat map. It has `n_leaves` regions if given, or fewer if the image has too few seeds."""
    luv, roughness = peer_group_filter(luv_planes(scene))
    colours = palette(luv, roughness)
    classes = class_map(luv, colours)

    steps = [step for step, area in _LEAST_AREAS.items() if classes.size >= area]
    labels = np.zeros(classes[:: 2 * steps[0], :: 2 * steps[0]].shape, np.int32)
    for step in steps:
        j = j_image(classes[::step, ::step])
        labels = labels.repeat(2, axis=0).repeat(2, axis=1)[: j.shape[0], : j.shape[1]]
        labels = grow(valleys(j, labels), j)
    return RegionMap.flat(merge(labels, classes, colours, n_leaves))
