"""Bottom-up merging of neighbouring regions (thesis 7.2)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

SIZE_POWER = 0.4  # Ward's method has 1. Less lets small things that stand out survive.


@njit(cache=True, nogil=True)
def boundaries(labels: NDArray[np.int32], n_labels: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The sorted (E, 2) pairs of labels that share an edge, and how long it is in pixels."""
    height, width = labels.shape
    shared = np.zeros((n_labels, n_labels), np.int32)
    for row in range(height):
        for column in range(width):
            label = labels[row, column]
            for other in (labels[max(row - 1, 0), column], labels[row, max(column - 1, 0)]):
                if other != label:
                    shared[min(label, other), max(label, other)] += 1
    found = np.flatnonzero(shared)
    return np.column_stack((found // n_labels, found % n_labels)), shared.ravel()[found].astype(np.float64)


def merge_order(
    vectors: NDArray[np.floating],
    sizes: NDArray[np.floating],
    pairs: NDArray[np.intp],
    lengths: NDArray[np.floating],
    contrasts: NDArray[np.floating],
) -> NDArray[np.intp]:
    """Merge the cheapest pair of neighbours until one region is left.

    A pair costs ``(n1 * n2 / (n1 + n2)) ** SIZE_POWER * distance ** 2 * contrast``: the distance is
    between the regions' mean vectors, and the contrast is the mean along their common boundary.

    Parameters
    ----------
    vectors, sizes : ndarrays of shape (N, D) and (N,)
    pairs, lengths, contrasts : ndarrays of shape (E, 2), (E,) and (E,)
        The boundaries, each once. They connect all regions.

    Returns
    -------
    merges : ndarray of shape (N - 1, 2)
        Row i holds the two regions that form region N + i.
    """
    return priced_merges(vectors, sizes, pairs, lengths, contrasts, SIZE_POWER)[0]


def priced_merges(
    vectors: NDArray[np.floating],
    sizes: NDArray[np.floating],
    pairs: NDArray[np.intp],
    lengths: NDArray[np.floating],
    contrasts: NDArray[np.floating],
    size_power: float,
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """`merge_order` with another power of the size, and the (N - 1,) costs of its merges."""
    # The kernel works in place, on these copies.
    totals = np.column_stack([lengths, lengths * contrasts]).astype(np.float64)
    return _merge(
        vectors.astype(np.float32, order="C"), sizes.astype(np.float64), pairs.copy(), totals, size_power
    )


@njit(cache=True, nogil=True)
def _merge(
    vectors: NDArray[np.float32],
    sizes: NDArray[np.float64],
    pairs: NDArray[np.intp],
    totals: NDArray[np.float64],
    size_power: float,
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    n = len(vectors)
    costs = np.empty(len(pairs))
    for pair in range(len(pairs)):
        costs[pair] = _cost(vectors, sizes, pairs, totals, pair, size_power)
    region_in = np.arange(n)  # A merged region takes over the row of its first part.
    merges, paid = np.empty((n - 1, 2), np.intp), np.empty(n - 1)
    n_pairs = len(pairs)
    for step in range(n - 1):
        cheapest = np.argmin(costs[:n_pairs])
        kept, gone = pairs[cheapest, 0], pairs[cheapest, 1]
        merges[step, 0], merges[step, 1] = region_in[kept], region_in[gone]
        region_in[kept], paid[step] = n + step, costs[cheapest]
        sizes[kept] += sizes[gone]
        share = np.float32(sizes[gone] / sizes[kept])
        for k in range(vectors.shape[1]):
            vectors[kept, k] += share * (vectors[gone, k] - vectors[kept, k])
        n_pairs = _join_boundaries(pairs, totals, costs, n_pairs, kept, gone, n)
        for pair in range(n_pairs):
            if pairs[pair, 0] == kept:
                costs[pair] = _cost(vectors, sizes, pairs, totals, pair, size_power)
    return merges, paid


@njit(cache=True, nogil=True)
def _join_boundaries(
    pairs: NDArray[np.intp],
    totals: NDArray[np.float64],
    costs: NDArray[np.float64],
    n_pairs: int,
    kept: int,
    gone: int,
    n_regions: int,
) -> int:
    """Give `kept` one pair for each neighbour of either region, with itself first. Returns the new count."""
    pair_with = np.full(n_regions, -1, np.int32)
    pair = 0
    while pair < n_pairs:
        one, other = pairs[pair, 0], pairs[pair, 1]
        first_merged, second_merged = (one == kept) | (one == gone), (other == kept) | (other == gone)
        if not (first_merged or second_merged):
            pair += 1
            continue
        neighbour = other if first_merged else one
        if first_merged != second_merged:
            if pair_with[neighbour] < 0:
                pairs[pair, 0], pairs[pair, 1], pair_with[neighbour] = kept, neighbour, pair
                pair += 1
                continue
            for k in range(2):
                totals[pair_with[neighbour], k] += totals[pair, k]
        n_pairs -= 1  # This pair is inside the region or counted elsewhere, so the last takes its place.
        costs[pair] = costs[n_pairs]
        for k in range(2):
            pairs[pair, k], totals[pair, k] = pairs[n_pairs, k], totals[n_pairs, k]
    return n_pairs


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _cost(
    vectors: NDArray[np.float32],
    sizes: NDArray[np.float64],
    pairs: NDArray[np.intp],
    totals: NDArray[np.float64],
    pair: int,
    size_power: float,
) -> float:
    one, other = pairs[pair, 0], pairs[pair, 1]
    squared = np.float32(0)
    for k in range(vectors.shape[1]):
        squared += (vectors[one, k] - vectors[other, k]) ** 2
    size = sizes[one] * sizes[other] / (sizes[one] + sizes[other])
    return size**size_power * squared * totals[pair, 1] / totals[pair, 0]
