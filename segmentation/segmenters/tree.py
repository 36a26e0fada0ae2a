"""A tree of overlapping regions: superpixels merged on token and colour distance (thesis 7.1, 7.2)."""

import numpy as np
from numpy.typing import NDArray

from segmentation.lab import lab_planes
from segmentation.regions import MAX_LEAVES, RegionMap
from segmentation.scene import Scene
from segmentation.segmenters.merging import boundaries, merge_order
from segmentation.segmenters.superpixels import label_means, superpixels

MODEL = "dinov2-small"
_DEFAULT_LEAVES = 16
_SUPERPIXELS = 600
_COLOUR_WEIGHT = 0.008  # Per Lab unit, beside tokens of unit length.
_LEAST_CONTRAST = 2.0  # In Lab units, so that tokens still decide where colours are equal.


def segment(scene: Scene, n_leaves: int | None = None) -> RegionMap:
    """A tree with `n_leaves` connected leaves, or fewer if the image has too few pixels."""
    n_leaves = _DEFAULT_LEAVES if n_leaves is None else n_leaves
    if not 1 <= n_leaves <= MAX_LEAVES:
        raise ValueError(f"the number of regions must be 1 to {MAX_LEAVES}, not {n_leaves}")
    lab = scene.prepared(lab_planes)
    labels = superpixels(lab, _SUPERPIXELS)
    n = int(labels.max()) + 1
    means = label_means(lab, labels, n)
    colours, centroids, sizes = means[:, :3], (means[:, 3:5] + 0.5) / labels.shape, means[:, 5]

    tokens = _unit_tokens_at(scene.tokens(MODEL).last, centroids)
    vectors = np.hstack([tokens, _COLOUR_WEIGHT * colours])
    pairs, lengths = boundaries(labels, n)
    # Tokens blur a thing into its surroundings. Contrast keeps the boundary on its outline.
    contrasts = _LEAST_CONTRAST + np.linalg.norm(colours[pairs[:, 0]] - colours[pairs[:, 1]], axis=1)
    merges = merge_order(vectors, sizes, pairs, lengths, contrasts)
    return _top_of_tree(labels, merges, min(n_leaves, n))


def _unit_tokens_at(grid: NDArray[np.float32], points: NDArray[np.floating]) -> NDArray[np.float32]:
    """Tokens interpolated bilinearly at (N, 2) row and column fractions, then scaled to unit length."""
    last = np.array(grid.shape[:2]) - 1
    positions = np.clip(points * grid.shape[:2] - 0.5, 0, last)
    before = positions.astype(np.intp)
    (top, left), (bottom, right) = before.T, np.minimum(before + 1, last).T
    down, across = (positions - before).astype(np.float32).T
    corners = grid[[top, top, bottom, bottom], [left, right, left, right]]
    shares = [(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across]
    tokens = np.einsum("cn,cnd->nd", shares, corners)
    return tokens / np.linalg.norm(tokens, axis=1, keepdims=True)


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
