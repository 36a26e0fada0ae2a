"""A tree of overlapping regions: superpixels merged on token and colour distance (thesis 7.1, 7.2)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.lab import lab_planes
from segmentation.regions import RegionMap
from segmentation.scene import Scene
from segmentation.segmenters.merging import boundaries, merge_order
from segmentation.segmenters.superpixels import label_means, superpixels
from segmentation.sight import Sight

_SUPERPIXELS = 600
_FINE_SUPERPIXELS = 2400
_COLOUR_WEIGHT = 0.008  # Per Lab unit, beside tokens of unit length.
_LEAST_CONTRAST = 2.0  # In Lab units, so that tokens still decide where colours are equal.


def segment(scene: Scene, n_leaves: int, sight: Sight) -> RegionMap:
    """A tree with `n_leaves` connected leaves, or fewer if the image has too few pixels."""
    lab = scene.prepared(lab_planes)
    labels = superpixels(lab, _FINE_SUPERPIXELS if sight.fine else _SUPERPIXELS)
    n = int(labels.max()) + 1
    means = label_means(lab, labels, n)
    colours, centroids, sizes = means[:, :3], (means[:, 3:5] + 0.5) / labels.shape, means[:, 5]

    tokens = _unit_tokens_at(scene.tokens(*sight).last, centroids)
    vectors = np.hstack([tokens, _COLOUR_WEIGHT * colours])
    pairs, lengths = boundaries(labels, n)
    # Tokens blur a thing into its surroundings. Contrast keeps the boundary on its outline.
    contrasts = _LEAST_CONTRAST + np.linalg.norm(colours[pairs[:, 0]] - colours[pairs[:, 1]], axis=1)
    merges = merge_order(vectors, sizes, pairs, lengths, contrasts)
    return _top_of_tree(labels, merges, min(n_leaves, n))


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _unit_tokens_at(grid: NDArray[np.float32], points: NDArray[np.floating]) -> NDArray[np.float32]:
    """Tokens interpolated bilinearly at (N, 2) row and column fractions, then scaled to unit length."""
    rows, columns, width = grid.shape
    tokens = np.zeros((len(points), width), np.float32)
    for point in range(len(points)):
        token = tokens[point]
        y, x = points[point, 0] * rows - 0.5, points[point, 1] * columns - 0.5
        # Past the outermost centres the shares add up to less than one, which the scaling undoes.
        for row in range(int(y), min(int(y) + 2, rows)):
            for column in range(int(x), min(int(x) + 2, columns)):
                share = np.float32(max(0, 1 - abs(y - row)) * max(0, 1 - abs(x - column)))
                for k in range(width):
                    token[k] += share * grid[row, column, k]
        token /= np.sqrt((token * token).sum())
    return tokens


def _top_of_tree(labels: NDArray[np.int32], merges: NDArray[np.intp], n_leaves: int) -> RegionMap:
    """Keep the last ``n_leaves - 1`` merges. The regions that they start from become the leaves."""
    n = len(merges) + 1
    n_below = n - n_leaves
    leaves = np.setdiff1d(np.arange(n + n_below), merges[:n_below])
    numbers = np.empty(2 * n - 1, np.intp)
    numbers[leaves] = np.arange(n_leaves)
    numbers[n + n_below :] = np.arange(n_leaves, 2 * n_leaves - 1)
    for node, (left, right) in reversed(list(enumerate(merges[:n_below].tolist(), n))):
        numbers[left] = numbers[right] = numbers[node]
    return RegionMap.from_merges(numbers.take(labels), numbers[merges[n_below:]].tolist())
