"""The limit: no search that looks at every coarse code is faster than adding them up."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from search.engine.threads import THREADS
from search.index import DynRegFile
from search.index.segment import layout

_PIECE_WORDS = 1 << 20
_pool = ThreadPoolExecutor(THREADS)


def mapped(index: DynRegFile, section: str) -> Iterator[NDArray[np.uint8]]:
    """The bytes of one array in each segment."""
    for segment in index.snapshot().segments.values():
        rows, dim = segment.vectors.shape
        its = layout(dim, segment.vectors.dtype.name, len(segment), rows)[section]
        yield np.asarray(np.memmap(segment.path, mode="r")[its.offset : its.end])


@numba.njit(nogil=True)
def _sum(words: NDArray[np.uint64]) -> np.uint64:
    total = np.uint64(0)
    for n in range(len(words)):
        total += words[n]
    return total


def reading_the_codes(index: DynRegFile) -> Callable[[object], Any]:
    """A call that sums the coarse codes as 64-bit words, on threads that share out the work."""
    pieces = [
        piece
        for codes in mapped(index, "coarse")
        for piece in np.array_split(codes.view(np.uint64), max(len(codes) // 8 // _PIECE_WORDS, THREADS))
    ]

    def read(left: Iterator[NDArray[np.uint64]]) -> int:
        return sum(int(_sum(piece)) for piece in left)

    def read_all(_: object) -> int:
        left = iter(pieces)
        others = _pool.map(read, [left] * (THREADS - 1))
        return read(left) + sum(others)

    read_all(None)
    return read_all
