"""Smoothed grey images at halving sizes. Pixel (row, column) of level n lies at 2^n (row, column)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Grey = NDArray[np.float32]
Pyramid = tuple[Grey, Grey, Grey, Grey, Grey]


@njit(cache=True, nogil=True)
def smooth(image: Grey) -> Grey:
    """The binomial filter 1 4 6 4 1 along both axes, about a Gaussian of one pixel. The border repeats."""
    height, width = image.shape
    smoothed, line = np.empty_like(image), np.empty(width + 4, np.float32)
    four, six, norm = np.float32(4), np.float32(6), np.float32(1 / 256)
    for row in range(height):
        a, b, c = image[max(row - 2, 0)], image[max(row - 1, 0)], image[row]
        d, e, out = image[min(row + 1, height - 1)], image[min(row + 2, height - 1)], smoothed[row]
        for x in range(width):
            line[x + 2] = a[x] + e[x] + four * (b[x] + d[x]) + six * c[x]
        line[0] = line[1] = line[2]
        line[width + 3] = line[width + 2] = line[width + 1]
        for x in range(width):
            out[x] = (line[x] + line[x + 4] + four * (line[x + 1] + line[x + 3]) + six * line[x + 2]) * norm
    return smoothed


@njit(cache=True, nogil=True)
def pyramid(grey: Grey) -> Pyramid:
    first = smooth(grey)
    second = smooth(first[::2, ::2].copy())
    third = smooth(second[::2, ::2].copy())
    fourth = smooth(third[::2, ::2].copy())
    return first, second, third, fourth, smooth(fourth[::2, ::2].copy())


@njit(cache=True, nogil=True, inline="always")
def sample(image: Grey, x: float, y: float) -> float:
    """Bilinear. Outside the image, the nearest point of its border."""
    height, width = image.shape
    x, y = min(max(x, 0.0), width - 1.0), min(max(y, 0.0), height - 1.0)
    left, top = np.uint32(x), np.uint32(y)  # Unsigned, which spares the check for negative indices.
    right, bottom = np.uint32(min(left + 1, width - 1)), np.uint32(min(top + 1, height - 1))
    upper = image[top, left] + (x - left) * (image[top, right] - image[top, left])
    lower = image[bottom, left] + (x - left) * (image[bottom, right] - image[bottom, left])
    return upper + (y - top) * (lower - upper)
