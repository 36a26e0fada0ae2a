"""Codes: each vector in four bits a dimension, four more that refine them, and the error of both.

With ``coarse`` and ``fine`` in 0..15, a vector's two reconstructions are

    centre + low + step * coarse
    centre + low + step * (coarse + (fine - 8) / 16)

The true distance to a query lies within the reconstruction error of the distance to either.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from search.index.jit import entry_point, finite_kernel, kernel, pointer

# Codes are interleaved so that one 64-byte load holds a slice of 8 dimensions for a group of 16 rows.
GROUP_ROWS = 16
SLICE_DIMS = 8
SLICE_BYTES = GROUP_ROWS * SLICE_DIMS // 2

# Each row has these scalars. The four from SQUARED_NORM on describe the coarse reconstruction, and
# come again, PER_PLANE further on, for the fine one.
LOW, STEP, SQUARED_NORM, ERROR_L1, ERROR_L2, ERROR_MAX = range(6)
PER_PLANE = 4
ERROR_ALONG = 10  # The dot product of the coarse reconstruction with what it misses of the vector.
SCALARS = 11

# Bounds are computed in float32 and int32. Inside these limits neither overflows.
MAX_DIM = 16384
MAX_MAGNITUDE = 1e15


def check_values(values: NDArray[np.floating], what: str, limit: float = MAX_MAGNITUDE) -> None:
    """Raise ValueError unless every value is a number of at most ``limit`` in magnitude."""
    largest = float(np.abs(values).max())
    if not np.isfinite(largest):
        raise ValueError(f"{what} must not contain NaN or infinity")
    if largest > limit:
        raise ValueError(f"{what} must stay within ±{limit:g}, but reach {largest:g}")


@kernel
def row_scalars(segment: Any, which: int, row: int) -> Any:
    """A pointer to one of the scalars of a SEGMENT's rows, from ``row`` on."""
    return pointer(segment.scalars + 4 * (which * segment.padded_rows + row), np.float32)


@finite_kernel
def _quantise(vector: NDArray, levels: NDArray, scalars: NDArray) -> None:
    """Round a centred vector to its coarse and fine levels, ``levels[0]`` and ``levels[1]``."""
    least = greatest = vector[0]
    for d in range(len(vector)):
        least = vector[d] if vector[d] < least else least
        greatest = vector[d] if vector[d] > greatest else greatest
    scalars[LOW] = least
    scalars[STEP] = max((greatest - least) / 15, 1e-30)
    low, per_step = np.float64(scalars[LOW]), 1 / np.float64(scalars[STEP])
    for d in range(len(vector)):
        scaled = (vector[d] - low) * per_step
        coarse = min(max(np.rint(scaled), 0.0), 15.0)
        levels[0, d] = np.int32(coarse)
        levels[1, d] = np.int32(min(max(np.rint((scaled - coarse) * 16) + 8, 0.0), 15.0))


@finite_kernel
def _measure(vector: NDArray, levels: NDArray, plane: int, scalars: NDArray) -> None:
    """Record the squared norm and the errors of the coarse (0) or the fine (1) reconstruction."""
    low, step = np.float64(scalars[LOW]), np.float64(scalars[STEP])
    squared_norm = total = squares = largest = along = 0.0
    for d in range(len(vector)):
        value = low + step * (levels[0, d] + plane * (levels[1, d] - 8.0) / 16)
        error = abs(vector[d] - value)
        squared_norm += value * value
        along += value * (vector[d] - value)
        total += error
        squares += error * error
        largest = error if error > largest else largest
    upwards = 1 + 2.0**-20  # Storing as float32 must not round an error down.
    scalars[SQUARED_NORM + plane * PER_PLANE] = squared_norm
    scalars[ERROR_L1 + plane * PER_PLANE] = total * upwards
    scalars[ERROR_L2 + plane * PER_PLANE] = np.sqrt(squares) * upwards
    scalars[ERROR_MAX + plane * PER_PLANE] = largest * upwards
    if plane == 0:
        scalars[ERROR_ALONG] = along


@entry_point
def encode(vectors: NDArray, centre: NDArray, planes: NDArray, scalars: NDArray) -> None:
    """Fill ``planes`` and ``scalars`` with the codes of ``vectors``.

    Parameters
    ----------
    vectors : float32 ndarray of shape (rows, dim)
    centre : float32 ndarray of shape (dim,)
    planes : uint8 ndarray of shape (2, groups, slices, GROUP_ROWS, 4)
        Byte j holds dimension j of its slice in the low half and dimension j + 4 in the high half.
    scalars : float32 ndarray of shape (SCALARS, rows or more)
    """
    rows, dim = vectors.shape
    centred = np.empty(dim, np.float64)
    levels = np.zeros((2, planes.shape[2] * SLICE_DIMS), np.uint8)
    for row in range(rows):
        for d in range(dim):
            centred[d] = np.float64(vectors[row, d]) - centre[d]
        _quantise(centred, levels, scalars[:, row])
        for plane in range(2):
            _measure(centred, levels, plane, scalars[:, row])
            for piece in range(planes.shape[2]):
                for j in range(4):
                    d = piece * SLICE_DIMS + j
                    byte = levels[plane, d] | (levels[plane, d + 4] << 4)
                    planes[plane, row // GROUP_ROWS, piece, row % GROUP_ROWS, j] = byte
