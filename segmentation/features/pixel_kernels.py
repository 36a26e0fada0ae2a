"""Compiled passes over an image's pixels, for the colour and texture features."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.features.feature import Floats

# Where directions 22.5 degrees apart meet, in the first quadrant.
_TANGENTS = tuple(np.tan(np.radians([11.25, 33.75, 56.25, 78.75])).astype(np.float32))


@njit(cache=True, nogil=True)
def grid_sums(
    values: Floats, cell_px: int, labels: NDArray[np.uint8], weights: Floats, n_leaves: int
) -> NDArray[np.float64]:
    """Per leaf, the weighted sum of its pixels' cells of a `Grid`, and then of the weights."""
    height, width = labels.shape
    rows, columns, size = values.shape
    sums = np.zeros((n_leaves, size + 1))
    for row in range(rows):
        for column in range(columns):
            # Most cells lie in one leaf, so a cell's vector is only added when the leaf changes.
            leaf, weight = labels[row * cell_px, column * cell_px], 0.0
            for y in range(row * cell_px, min((row + 1) * cell_px, height)):
                for x in range(column * cell_px, min((column + 1) * cell_px, width)):
                    if labels[y, x] != leaf:
                        for i in range(size):
                            sums[leaf, i] += weight * values[row, column, i]
                        sums[leaf, size] += weight
                        leaf, weight = labels[y, x], 0.0
                    weight += weights[y, x]
            for i in range(size):
                sums[leaf, i] += weight * values[row, column, i]
            sums[leaf, size] += weight
    return sums


@njit(cache=True, nogil=True)
def moment_sums(
    lab: Floats, labels: NDArray[np.uint8], weights: Floats, n_leaves: int
) -> NDArray[np.float64]:
    """Per leaf, the weighted sums of L, a, b, LL, La, Lb, aa, ab, bb and 1."""
    sums = np.zeros((n_leaves, 10))
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            leaf, weight = labels[y, x], np.float64(weights[y, x])
            light, a, b = lab[0, y, x], lab[1, y, x], lab[2, y, x]
            sums[leaf, 0] += weight * light
            sums[leaf, 1] += weight * a
            sums[leaf, 2] += weight * b
            sums[leaf, 3] += weight * light * light
            sums[leaf, 4] += weight * light * a
            sums[leaf, 5] += weight * light * b
            sums[leaf, 6] += weight * a * a
            sums[leaf, 7] += weight * a * b
            sums[leaf, 8] += weight * b * b
            sums[leaf, 9] += weight
    return sums


@njit(cache=True, nogil=True)
def edge_directions(padded: Floats, least_slope: float) -> NDArray[np.uint8]:
    """For a plane with a border of one pixel: each edge's direction in steps of 22.5 degrees, or 8 for none.

    Directions turn anticlockwise from a horizontal edge. The gradient is Scharr's, whose angle is truest.
    """
    bins = np.empty((padded.shape[0] - 2, padded.shape[1] - 2), np.uint8)
    side, middle, least = np.float32(3 / 32), np.float32(10 / 32), np.float32(least_slope**2)
    for y in range(bins.shape[0]):
        above, row, below = padded[y], padded[y + 1], padded[y + 2]
        for x in range(bins.shape[1]):
            falling, rising = below[x + 2] - above[x], above[x + 2] - below[x]
            dx = side * (falling + rising) + middle * (row[x + 2] - row[x])
            dy = side * (falling - rising) + middle * (below[x + 1] - above[x + 1])
            steps = 0
            for i in range(4):
                steps += abs(dx) > _TANGENTS[i] * abs(dy)
            direction = steps if dx * dy > 0 else (8 - steps) & 7
            bins[y, x] = direction if dx * dx + dy * dy >= least else 8
    return bins


@njit(cache=True, nogil=True)
def haar_energies(padded: Floats, rows: int, columns: int, n_levels: int) -> Floats:
    """The squared details of a plane whose sides divide by ``2 ** n_levels``, for cells of 2x2 pixels.

    Level by level from the finest: horizontal, vertical and diagonal. Stripes of +-1 have an energy of 1.
    """
    energies = np.empty((rows, columns, 3 * n_levels), np.float32)
    plane = padded
    for level in range(n_levels):
        means = np.empty((plane.shape[0] // 2, plane.shape[1] // 2), np.float32)
        for y in range(means.shape[0]):
            for x in range(means.shape[1]):
                a, b = plane[2 * y, 2 * x], plane[2 * y, 2 * x + 1]
                c, d = plane[2 * y + 1, 2 * x], plane[2 * y + 1, 2 * x + 1]
                means[y, x] = (a + b + c + d) / 4
                for row in range(y << level, min((y + 1) << level, rows)):
                    for column in range(x << level, min((x + 1) << level, columns)):
                        energies[row, column, 3 * level] = ((a + b) - (c + d)) ** 2 / 16
                        energies[row, column, 3 * level + 1] = ((a + c) - (b + d)) ** 2 / 16
                        energies[row, column, 3 * level + 2] = ((a + d) - (b + c)) ** 2 / 16
        plane = means
    return energies
