"""What the threads of one phase share: the work left, the images kept, and the threshold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from search.index.jit import exchange, fetch_add, kernel

NEXT, KEPT, REFINED, UPPER_BOUNDS, MATCHINGS, _LOCK = range(6)


class Progress(NamedTuple):
    counters: NDArray[np.int64]
    # A max-heap of the k least distances, or upper bounds, so far. Its top is the threshold: no image
    # beyond it can be an answer. The top only ever falls, so it may be read without the lock.
    heap: NDArray[np.float64]
    positions: NDArray[np.int64]  # The images kept...
    values: NDArray[np.float64]  # ...and their distances, or their lower bounds.

    @classmethod
    def start(cls, k: int, images: int, threshold: float) -> "Progress":
        counters, heap = np.zeros(_LOCK + 1, np.int64), np.full(k, threshold)
        return cls(counters, heap, np.empty(images, np.int64), np.empty(images))

    def kept(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The positions and values of the kept images that the last threshold lets pass."""
        values = self.values[: self.counters[KEPT]]
        passing = (values <= self.heap[0]).nonzero()[0]
        return self.positions[passing], values[passing]


@kernel
def replace_top(heap: NDArray, value: float) -> None:
    """Put ``value``, which is less than a max-heap's top, in the heap instead of it."""
    place = 0
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap) and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] <= value:
            break
        heap[place], place = heap[child], child
    heap[place] = value


@kernel
def keep(progress: Progress, position: int, lower: float, upper: float) -> None:
    """Record an image whose distance lies from ``lower`` to ``upper``."""
    place = fetch_add(progress.counters, KEPT, 1)
    progress.positions[place], progress.values[place] = position, lower
    if upper < progress.heap[0]:
        while exchange(progress.counters, _LOCK, 1):
            pass
        if upper < progress.heap[0]:
            replace_top(progress.heap, upper)
        exchange(progress.counters, _LOCK, 0)
