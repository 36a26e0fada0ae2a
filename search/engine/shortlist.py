"""Each thread's best rows so far. For a large k, cutting a list back now and then is cheaper than a heap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from search.index.jit import inlined_kernel, kernel

REGION_BITS = 16  # A row's key is its image's rank by id, then its region.
NEXT, THREAD = range(2)
LISTED, BOUNDED, MEASURED, _IS_CUT = range(4)
_TALLIES = 16  # No two threads write to one cache line.


class Shortlists(NamedTuple):
    k: int
    counters: NDArray[np.int64]
    tallies: NDArray[np.int64]  # (threads, _TALLIES)
    # (1,): no row beyond this is an answer. Whichever thread writes last, that holds, so it has no lock.
    farthest: NDArray[np.float64]
    # (threads, 2 k). Once a list has been cut back, its entry k - 1 is the one to beat.
    distances: NDArray[np.float64]
    keys: NDArray[np.int64]

    @classmethod
    def start(cls, k: int, threads: int) -> "Shortlists":
        counters, tallies = np.zeros(THREAD + 1, np.int64), np.zeros((threads, _TALLIES), np.int64)
        shape = threads, 2 * k
        return cls(k, counters, tallies, np.full(1, np.inf), np.empty(shape), np.empty(shape, np.int64))

    def best(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The distances and keys of the k best rows of all threads, in order."""
        counts = self.tallies[:, LISTED].tolist()
        distances, keys = (
            np.concatenate([its[:count] for its, count in zip(lists, counts, strict=True)])
            for lists in (self.distances, self.keys)
        )
        order = np.argsort(distances)
        if not np.diff(distances[order[: self.k + 1]]).all():  # Sorting by both is ten times slower.
            order = np.lexsort((keys, distances))
        return distances[order[: self.k]], keys[order[: self.k]]


@inlined_kernel
def threshold(lists: Shortlists) -> float:
    return lists.farthest[0]


@inlined_kernel
def may_enter(lists: Shortlists, thread: int, distance: float, key: int) -> bool:
    last = lists.k - 1
    return not lists.tallies[thread, _IS_CUT] or _precedes(
        distance, key, lists.distances[thread, last], lists.keys[thread, last]
    )


@inlined_kernel
def offer(lists: Shortlists, thread: int, distance: float, key: int) -> None:
    if may_enter(lists, thread, distance, key):
        place = lists.tallies[thread, LISTED]
        lists.distances[thread, place], lists.keys[thread, place] = distance, key
        lists.tallies[thread, LISTED] = place + 1
        if place + 1 == 2 * lists.k:
            cut_back(lists, thread)


@kernel
def cut_back(lists: Shortlists, thread: int) -> None:
    """Keep only a thread's k best rows, and lower the threshold to the last of them."""
    tally = lists.tallies[thread]
    if tally[LISTED] >= lists.k + tally[_IS_CUT]:
        select(lists.distances[thread], lists.keys[thread], tally[LISTED], lists.k)
        tally[LISTED], tally[_IS_CUT] = lists.k, 1
        lists.farthest[0] = min(lists.farthest[0], lists.distances[thread, lists.k - 1])


@kernel
def _precedes(distance: float, key: int, other_distance: float, other_key: int) -> bool:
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
            is_less = _precedes(distances[np.uint64(i)], keys[np.uint64(i)], distance, key)
            _swap(distances, keys, np.uint64(i), np.uint64(front))
            front += is_less
        _swap(distances, keys, np.uint64(front), np.uint64(last))
        if front >= k - 1:
            last = front - 1
        if front <= k - 1:
            first = front + 1
