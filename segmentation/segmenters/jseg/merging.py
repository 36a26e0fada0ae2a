"""Merging of neighbouring regions whose histograms of colour classes are alike.

The paper merges under a Euclidean distance of 0.4, which leaves specks and cuts a sky into its bands.
Here small regions merge more readily, and classes of near colours count as partly the same.
"""

import numpy as np
from numpy.typing import NDArray

from segmentation.regions import MAX_LEAVES
from segmentation.segmenters.merging import boundaries, priced_merges

_SIZE_POWER = 0.7
_MAX_COST = 0.021
# A photo with fewer regions than a query pays a penalty, so counts are kept from falling far below this.
_USUAL_REGIONS = 12
_MAX_COST_BELOW_USUAL = 0.002
_BLUR = 20.0  # In L*u*v* units.


def merge(
    labels: NDArray[np.int32], classes: NDArray[np.uint8], colours: NDArray[np.float32], n_regions: int | None
) -> NDArray[np.intp]:
    """Merge down to `n_regions` or, without that, until a merge costs too much. Gives labels without gaps."""
    n = int(labels.max()) + 1
    counts = np.bincount((labels * len(colours) + classes).ravel(), minlength=n * len(colours)).reshape(n, -1)
    sizes = counts.sum(axis=1)
    histograms = counts / sizes[:, None] @ _blurring(colours)
    pairs, lengths = boundaries(labels, n)
    merges, costs = priced_merges(
        histograms, sizes / labels.size, pairs, lengths, np.ones(len(pairs)), _SIZE_POWER
    )
    made = max(n - n_regions, 0) if n_regions else _affordable(costs)
    hosts = np.arange(n + made)
    for step in reversed(range(made)):
        hosts[merges[step]] = hosts[n + step]
    return np.unique(hosts[:n], return_inverse=True)[1].take(labels)


def _affordable(costs: NDArray[np.float64]) -> int:
    """How many of the merges come before the first that costs too much."""
    n_left = np.arange(len(costs) + 1, 1, -1)
    limits = np.where(n_left > _USUAL_REGIONS, _MAX_COST, _MAX_COST_BELOW_USUAL)
    return int(np.append((costs > limits) & (n_left <= MAX_LEAVES), True).argmax())


def _blurring(colours: NDArray[np.float32]) -> NDArray[np.float64]:
    """The matrix after which Euclidean distance is the quadratic form of the colours' likeness."""
    squared = ((colours[:, None] - colours) ** 2).sum(axis=2, dtype=np.float64)
    values, axes = np.linalg.eigh(np.exp(-squared / (2 * _BLUR**2)))
    return axes * np.sqrt(values.clip(0))
