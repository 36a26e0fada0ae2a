"""One thread's best rows so far. For a large k, cutting a list back now and then is cheaper than a heap."""

import numpy as np
from numpy.typing import NDArray

from search.index.jit import kernel


@kernel
def precedes(distance: float, key: int, other_distance: float, other_key: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (key < other_key))


@kernel
def _swap(distances: NDArray, keys: NDArray, one: np.uint64, other: np.uint64) -> None:
    distances[one], distances[other] = distances[other], distances[one]
    keys[one], keys[other] = keys[other], keys[one]


@kernel
def select(distances: NDArray, keys: NDArray, count: int, k: int) -> None:
    """Of ``count`` entries, move the ``k`` least to the front, and their greatest last among them.

    This is quickselect. No two keys are equal, so equal distances do not slow it down.
    """
    first, last, chance = 0, count - 1, 1
    while first < last:
        chance = chance * 48271 % 2147483647
        _swap(distances, keys, np.uint64(first + chance % (last - first + 1)), np.uint64(last))
        distance, key, front = distances[last], keys[last], first
        for i in range(first, last):
            # Swapping every entry costs less than a branch that cannot be predicted.
            is_less = precedes(distances[np.uint64(i)], keys[np.uint64(i)], distance, key)
            _swap(distances, keys, np.uint64(i), np.uint64(front))
            front += is_less
        _swap(distances, keys, np.uint64(front), np.uint64(last))
        if front >= k - 1:
            last = front - 1
        if front <= k - 1:
            first = front + 1
