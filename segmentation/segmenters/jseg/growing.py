"""Region growing: seeds take the pixels beside them, lowest J first, and so meet on the ridges."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

_LEVELS = 1024  # J is rounded to so many, which lets a list for each stand in for a heap.
_FREE, _FRAME = -1, -2


def grow(seeds: NDArray[np.int32], j: NDArray[np.float32]) -> NDArray[np.int32]:
    """Give every pixel labelled -1 to a seed. The regions are numbered anew, without gaps."""
    levels = (np.sqrt(j / (1 + j)) * (_LEVELS - 1)).astype(np.int16)
    framed = np.pad(seeds, 1, constant_values=_FRAME)
    _flood(framed.reshape(-1), np.pad(levels, 1).reshape(-1), framed.shape[1])
    labels = framed[1:-1, 1:-1].astype(np.intp)
    return (np.cumsum(np.bincount(labels.ravel()) > 0, dtype=np.int32) - 1).take(labels)


@njit(cache=True, nogil=True)
def _flood(labels: NDArray[np.int32], levels: NDArray[np.int16], width: int) -> None:
    # One first-in, first-out list for each level. Its head is stored past the pixels in `following`.
    n = len(labels)
    following = np.full(n + _LEVELS, -1, np.int32)
    last = np.arange(n, n + _LEVELS)
    for pixel in range(width, n - width):
        beside = (labels[pixel - width], labels[pixel - 1], labels[pixel + 1], labels[pixel + width])
        if labels[pixel] >= 0 and _FREE in beside:
            following[last[levels[pixel]]] = pixel
            last[levels[pixel]] = pixel
    for level in range(_LEVELS):
        pixel = following[n + level]
        while pixel >= 0:
            for other in (pixel - width, pixel - 1, pixel + 1, pixel + width):
                if labels[other] == _FREE:
                    labels[other] = labels[pixel]
                    turn = max(levels[other], level)
                    following[last[turn]] = other
                    last[turn] = other
            pixel = following[pixel]
