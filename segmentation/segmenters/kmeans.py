"""k-means on the colour and wavelet energy of 4x4 blocks (thesis 3.1.1, 6.4). A region may lie in pieces."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.lab import lab_planes
from segmentation.regions import RegionMap
from segmentation.scene import Scene
from segmentation.segmenters.clustering import centres_of, cluster

_BLOCK = 4
_MOST_REGIONS = 12
_LEAST_GAIN = 12.0  # In squared Lab units.


def segment(scene: Scene, n_leaves: int | None) -> RegionMap:
    """`n_leaves` regions, or fewer if the image has too few different blocks."""
    blocks = scene.prepared(_blocks)
    labels = cluster(blocks.reshape(len(blocks), -1), n_leaves or 2, n_leaves or _MOST_REGIONS, _LEAST_GAIN)
    return RegionMap.flat(_to_pixels(labels.reshape(blocks.shape[1:]).astype(np.uint8), scene))


def memberships(scene: Scene, region_map: RegionMap) -> NDArray[np.float32]:
    """Each pixel's (L, H, W) share in each leaf, by its block's likeness to the leaf's centre (thesis 6.4).

    The shares are those of fuzzy c-means with an exponent of 1.5. A pixel's add up to one.
    """
    blocks = scene.prepared(_blocks)
    points = blocks.reshape(len(blocks), -1)
    labels = region_map.labels[::_BLOCK, ::_BLOCK].ravel().astype(np.int32)
    centres = centres_of(points, labels, region_map.n_leaves).astype(np.float32)
    # Adding one Lab unit, which nobody sees, keeps a block that is its leaf's centre finite.
    likeness = np.stack([(1 + ((points.T - centre) ** 2).sum(axis=1)) ** -2 for centre in centres])
    return _to_pixels((likeness / likeness.sum(axis=0)).reshape(-1, *blocks.shape[1:]), scene)


def _to_pixels(blocks: np.ndarray, scene: Scene) -> np.ndarray:
    """Spread (..., rows, columns) values of blocks over their pixels."""
    height, width = scene.pixels.shape[:2]
    return blocks.take(np.arange(width) // _BLOCK, axis=-1).take(np.arange(height) // _BLOCK, axis=-2)


def _blocks(scene: Scene) -> NDArray[np.float32]:
    """(6, rows, columns): mean L*, a* and b*, then the root mean square of L*'s three Haar detail bands."""
    return _describe_blocks(scene.prepared(lab_planes))


@njit(cache=True, nogil=True)
def _describe_blocks(lab: NDArray[np.float32]) -> NDArray[np.float32]:
    _, height, width = lab.shape
    blocks = np.zeros((6, -(-height // _BLOCK), -(-width // _BLOCK)), np.float32)
    for y in range(0, blocks.shape[1] * _BLOCK, 2):
        # A block that overhangs the image repeats its last pixels.
        top, bottom = min(y, height - 1), min(y + 1, height - 1)
        for x in range(0, blocks.shape[2] * _BLOCK, 2):
            left, right = min(x, width - 1), min(x + 1, width - 1)
            row, column = y // _BLOCK, x // _BLOCK
            for plane in (2, 1, 0):  # L* comes last, and stays for the bands.
                a, b = lab[plane, top, left], lab[plane, top, right]
                c, d = lab[plane, bottom, left], lab[plane, bottom, right]
                blocks[plane, row, column] += (a + b + c + d) / 4
            blocks[3, row, column] += ((a - b + c - d) / 2) ** 2
            blocks[4, row, column] += ((a + b - c - d) / 2) ** 2
            blocks[5, row, column] += ((a - b - c + d) / 2) ** 2
    blocks /= (_BLOCK // 2) ** 2
    blocks[3:] = np.sqrt(blocks[3:])
    return blocks
