"""Extents: the least and the greatest value of each dimension among a group's rows.

An image's neighbouring windows are alike, so their extent is small, and rules them all out at once.
"""

import math

import numpy as np
from numpy.typing import NDArray

from search.index.codes import GROUP_ROWS

# Extents are interleaved like codes: one 64-byte load holds a dimension for a block of 16 groups.
BLOCK_GROUPS = 16
# With fewer rows an image, groups mix images, and their extents would rule out little.
_FEWEST_ROWS_AN_IMAGE = 4 * GROUP_ROWS


def extent_blocks(images: int, rows: int) -> int:
    """How many blocks of extents a segment has: for all its rows, or none."""
    return math.ceil(rows / (GROUP_ROWS * BLOCK_GROUPS)) if rows >= _FEWEST_ROWS_AN_IMAGE * images else 0


def extents(vectors: NDArray[np.float32], centre: NDArray[np.float32]) -> NDArray[np.uint32]:
    """(groups, dim) words: how far a group reaches above the centre, and in the low half how far below."""
    starts, origin = np.arange(0, len(vectors), GROUP_ROWS), centre.astype(np.float64)
    above, below = (
        np.maximum.reduceat(vectors, starts) - origin,
        origin - np.minimum.reduceat(vectors, starts),
    )
    return (_rounded_up(above) << 16 | _rounded_up(below)).astype(np.uint32)


def _rounded_up(values: NDArray[np.float64]) -> NDArray[np.integer]:
    """The bits of a bfloat16, the upper half of a float32, that is no less than each value."""
    singles = np.nextafter(values.astype(np.float32), np.float32(np.inf))
    return (singles.view(np.uint32) + (singles > 0) * np.uint32(0xFFFF)) >> 16
