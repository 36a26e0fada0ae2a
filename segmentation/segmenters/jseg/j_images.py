"""J-images: how far the colour classes lie apart around each pixel. High on a boundary, low in a texture."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

_RADIUS = 4
_OFFSETS = np.arange(-_RADIUS, _RADIUS + 1)
_HALF_WIDTHS = np.sqrt((_RADIUS + 0.5) ** 2 - _OFFSETS**2).astype(np.intp)  # Of each row of the round window.


def j_image(classes: NDArray[np.uint8]) -> NDArray[np.float32]:
    """``J = (S_T - S_W) / S_W`` in a round window about each pixel, with the image mirrored at its edges.

    S_T is the scatter of the pixels' positions about their mean, and S_W about the mean of their own class.
    """
    padded = np.pad(np.ascontiguousarray(classes), _RADIUS, mode="symmetric")
    return _j_image(padded, int(classes.max()) + 1, _HALF_WIDTHS)


@njit(cache=True, nogil=True, error_model="numpy")
def _j_image(padded: NDArray[np.uint8], n_classes: int, half_widths: NDArray[np.intp]) -> NDArray[np.float32]:
    """With positions counted from the window's centre, ``S_T - S_W = sum_c |sum of positions|^2 / n_c``."""
    height, width = padded.shape[0] - 2 * _RADIUS, padded.shape[1] - 2 * _RADIUS
    total = 0
    for k, half in enumerate(half_widths):
        total += 2 * (2 * half + 1) * (k - _RADIUS) ** 2
    between = np.zeros((height, width), np.float32)
    # A class's count and sums all fit a byte, so a vector instruction handles many windows at once.
    sums = np.empty((3, width), np.int8)
    for row in range(height):
        rows = padded[row : row + 2 * _RADIUS + 1]
        for own in range(n_classes):
            _window_sums(rows, np.uint8(own), half_widths, sums)
            for column in range(width):
                n, y, x = (
                    np.float32(sums[0, column]),
                    np.float32(sums[1, column]),
                    np.float32(sums[2, column]),
                )
                between[row, column] += (y * y + x * x) / max(n, np.float32(1))
    between /= np.maximum(np.float32(total) - between, np.float32(1))
    return between


@njit(cache=True, nogil=True)
def _window_sums(
    rows: NDArray[np.uint8], own: np.uint8, half_widths: NDArray[np.intp], sums: NDArray[np.int8]
) -> None:
    """For the windows along one row: how many pixels have the class, and their summed row and column."""
    sums[:] = 0
    for k, half in enumerate(half_widths):
        line = rows[k]
        for column in range(sums.shape[1]):
            n, x = 0, 0
            for offset in range(-_RADIUS, _RADIUS + 1):
                member = (line[column + _RADIUS + offset] == own) & (abs(offset) <= half)
                n += member
                x += member * offset
            sums[0, column] += n
            sums[1, column] += n * (k - _RADIUS)
            sums[2, column] += x
