"""Merging of neighbouring regions whose histograms of colour classes are alike.

The paper merges under a Euclidean distance of 0.4, which leaves specks and cuts a sky into its bands.
Here small regions merge more readily, and classes of near colours count as partly the same.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.regions import MAX_LEAVES
from segmentation.segmenters.merging import boundaries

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
    pairs, _ = boundaries(labels, n)
    hosts = _merge_cheapest(histograms, sizes / labels.size, pairs, n_regions or 1, n_regions or MAX_LEAVES)
    return np.unique(hosts, return_inverse=True)[1].take(labels)


def _blurring(colours: NDArray[np.float32]) -> NDArray[np.float64]:
    """The matrix after which Euclidean distance is the quadratic form of the colours' likeness."""
    squared = ((colours[:, None] - colours) ** 2).sum(axis=2, dtype=np.float64)
    values, axes = np.linalg.eigh(np.exp(-squared / (2 * _BLUR**2)))
    return axes * np.sqrt(values.clip(0))


@njit(cache=True, nogil=True)
def _merge_cheapest(
    histograms: NDArray[np.float64],
    areas: NDArray[np.float64],
    pairs: NDArray[np.intp],
    fewest: int,
    most: int,
) -> NDArray[np.intp]:
    """For each region, the one that it ends up in. Overwrites its arguments."""
    hosts = np.arange(len(areas))
    costs = np.array([_cost(histograms, areas, one, other) for one, other in pairs])
    for n_left in range(len(areas), fewest, -1):
        cheapest = costs.argmin()
        limit = _MAX_COST if n_left > _USUAL_REGIONS else _MAX_COST_BELOW_USUAL
        if costs[cheapest] > limit and n_left <= most:
            break
        kept, gone = pairs[cheapest]
        areas[kept] += areas[gone]
        histograms[kept] += (histograms[gone] - histograms[kept]) * (areas[gone] / areas[kept])
        hosts[hosts == gone] = kept
        for pair in range(len(pairs)):
            one, other = hosts[pairs[pair, 0]], hosts[pairs[pair, 1]]
            if kept in (one, other):
                pairs[pair, 0], pairs[pair, 1] = one, other
                costs[pair] = np.inf if one == other else _cost(histograms, areas, one, other)
    return hosts


@njit(cache=True, nogil=True)
def _cost(histograms: NDArray[np.float64], areas: NDArray[np.float64], one: int, other: int) -> float:
    squared = 0.0
    for k in range(histograms.shape[1]):
        squared += (histograms[one, k] - histograms[other, k]) ** 2
    return (areas[one] * areas[other] / (areas[one] + areas[other])) ** _SIZE_POWER * squared
