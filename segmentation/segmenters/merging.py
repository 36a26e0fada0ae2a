"""Bottom-up merging of neighbouring regions (thesis 7.2)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(cache=True, nogil=True)
def neighbour_pairs(labels: NDArray[np.int32], n_labels: int) -> NDArray[np.intp]:
    """The (E, 2) pairs of labels that share an edge, lower label first, sorted."""
    height, width = labels.shape
    touch = np.zeros((n_labels, n_labels), np.bool_)
    for row in range(height):
        for column in range(width):
            label = labels[row, column]
            for other in (labels[max(row - 1, 0), column], labels[row, max(column - 1, 0)]):
                if other != label:
                    touch[min(label, other), max(label, other)] = True
    return np.ascontiguousarray(np.argwhere(touch))


@njit(cache=True, nogil=True)
def merge_order(
    vectors: NDArray[np.float32], sizes: NDArray[np.float32], pairs: NDArray[np.intp], power: float
) -> NDArray[np.intp]:
    """Merge the cheapest pair of neighbours until one region is left.

    Parameters
    ----------
    vectors : float32 ndarray of shape (N, D)
        A merged region gets the size-weighted mean of its parts' vectors.
    sizes : float32 ndarray of shape (N,)
    pairs : ndarray of shape (E, 2)
        The neighbours. They connect all regions.

    Returns
    -------
    merges : ndarray of shape (N - 1, 2)
        Row i holds the two regions that form region N + i.
    """
    n = len(vectors)
    vectors, sizes, pairs = vectors.copy(), sizes.copy(), pairs.copy()
    costs = np.empty(len(pairs))
    for pair in range(len(pairs)):
        costs[pair] = _cost(vectors, sizes, pairs[pair, 0], pairs[pair, 1], power)
    region_in = np.arange(n)  # A merged region takes over the row of its first part.
    last_met = np.full(n, -1)
    merges = np.empty((n - 1, 2), np.intp)
    n_pairs, cheapest = len(pairs), (np.argmin(costs) if n > 1 else 0)

    for step in range(n - 1):
        kept, gone = pairs[cheapest, 0], pairs[cheapest, 1]
        merges[step, 0], merges[step, 1] = region_in[kept], region_in[gone]
        region_in[kept] = n + step
        sizes[kept] += sizes[gone]
        share = sizes[gone] / sizes[kept]
        for k in range(vectors.shape[1]):
            vectors[kept, k] += share * (vectors[gone, k] - vectors[kept, k])

        # One pass drops pairs that are now inside or repeated, prices the changed ones, and finds the next.
        last_met[kept] = last_met[gone] = step
        n_left, least = 0, np.inf
        for pair in range(n_pairs):
            one, other, cost = pairs[pair, 0], pairs[pair, 1], costs[pair]
            if other == kept or other == gone:
                one, other = other, one
            if one == kept or one == gone:
                if last_met[other] == step:
                    continue
                last_met[other] = step
                one, cost = kept, _cost(vectors, sizes, kept, other, power)
            pairs[n_left, 0], pairs[n_left, 1], costs[n_left] = one, other, cost
            if cost < least:
                cheapest, least = n_left, cost
            n_left += 1
        n_pairs = n_left
    return merges


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _cost(
    vectors: NDArray[np.float32], sizes: NDArray[np.float32], one: int, other: int, power: float
) -> float:
    """Ward's cost with its size term damped, so that small things which stand out survive."""
    squared = np.float32(0)
    for k in range(vectors.shape[1]):
        squared += (vectors[one, k] - vectors[other, k]) ** 2
    return (sizes[one] * sizes[other] / (sizes[one] + sizes[other])) ** power * squared
