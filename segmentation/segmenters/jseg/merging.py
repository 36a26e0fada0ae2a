"""Merging of neighbouring regions whose histograms of colour classes are alike."""

import numpy as np
from numpy.typing import NDArray

from segmentation.regions import MAX_LEAVES
from segmentation.segmenters.merging import SIZE_POWER, boundaries, merge_order

_MAX_COST = 0.03
_BLUR = 15.0


def merge(
    labels: NDArray[np.int32],
    classes: NDArray[np.uint8],
    colours: NDArray[np.float32],
    j: NDArray[np.float32],
    n_regions: int | None,
) -> NDArray[np.intp]:
    """Merge down to `n_regions` or, without that, until a merge costs too much. Gives labels without gaps."""
    n = int(labels.max()) + 1
    counts = np.bincount((labels * len(colours) + classes).ravel(), minlength=n * len(colours)).reshape(n, -1)
    areas = counts.sum(axis=1) / labels.size
    histograms = counts / counts.sum(axis=1, keepdims=True)
    likeness = np.exp(-((colours[:, None] - colours) ** 2).sum(axis=2) / (2 * _BLUR**2))
    values, axes = np.linalg.eigh(likeness)
    histograms = histograms @ (axes * np.sqrt(values.clip(0)))
    pairs, lengths = boundaries(labels, n)
    merges = merge_order(histograms, areas, pairs, lengths, _contrasts(labels, j, pairs, lengths))
    n_merges = _n_cheap(histograms, areas, merges) if n_regions is None else n - n_regions
    merges = merges[: max(n_merges, n - MAX_LEAVES, 0)]

    roots = np.arange(n + len(merges))
    for node, (left, right) in reversed(list(enumerate(merges.tolist(), n))):
        roots[left] = roots[right] = roots[node]
    return np.unique(roots[:n], return_inverse=True)[1].take(labels)


def _contrasts(
    labels: NDArray[np.int32], j: NDArray[np.float32], pairs: NDArray[np.intp], lengths: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The mean J along each boundary."""
    n, totals = int(labels.max()) + 1, np.zeros(len(pairs))
    for regions, values in ((labels, j), (labels.T, j.T)):
        edge = np.nonzero(regions[:-1] != regions[1:])
        one, other = regions[:-1][edge], regions[1:][edge]
        pair = np.searchsorted(pairs @ [n, 1], np.minimum(one, other) * n + np.maximum(one, other))
        totals += np.bincount(pair, values[edge], len(pairs))
    return totals / lengths


def _n_cheap(histograms: NDArray[np.float64], areas: NDArray[np.float64], merges: NDArray[np.intp]) -> int:
    """How many of the merges come before the first that costs too much."""
    means, sizes = list(histograms), areas.tolist()
    for step, (left, right) in enumerate(merges.tolist()):
        size, gap = sizes[left] + sizes[right], means[right] - means[left]
        if (sizes[left] * sizes[right] / size) ** SIZE_POWER * (gap @ gap) > _MAX_COST:
            return step
        means.append(means[left] + gap * (sizes[right] / size))
        sizes.append(size)
    return len(merges)
