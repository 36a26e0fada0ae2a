"""Harris corners with a direction, each described by the gradients around it."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.geometry.pyramid import Grey, sample, smooth

Points = NDArray[np.complex128]  # x + iy, so that a product turns and scales.

CELLS = 4  # Along each side of a descriptor,
CELL_SAMPLES = 3  # each of this many samples,
STEP_PX = 1.5  # which are this far apart.
SIZE = 4 * CELLS**2
_MARGIN_PX = 3
_DIRECTION_RADIUS_PX = 5
_FAINTEST = 0.15  # In squared grey levels a pixel: a corner below it is noise.


class Keypoints(NamedTuple):
    points: Points
    axes: Points  # Each one's direction, as long as a pixel of the image that it was described in.
    descriptors: NDArray[np.float32]


def joined(sets: list[Keypoints]) -> Keypoints:
    return Keypoints(*(np.concatenate(field) for field in zip(*sets, strict=True)))


@njit(cache=True, nogil=True, error_model="numpy")
def cornerness(image: Grey) -> Grey:
    """Half the harmonic mean of the structure tensor's eigenvalues."""
    height, width = image.shape
    xx, xy, yy = np.zeros_like(image), np.zeros_like(image), np.zeros_like(image)
    half = np.float32(0.5)
    for row in range(1, height - 1):
        above, here, below = image[row - 1], image[row], image[row + 1]
        for x in range(width - 2):
            dx, dy = half * (here[x + 2] - here[x]), half * (below[x + 1] - above[x + 1])
            xx[row, x + 1], xy[row, x + 1], yy[row, x + 1] = dx * dx, dx * dy, dy * dy
    a, b, c = smooth(xx).ravel(), smooth(xy).ravel(), smooth(yy).ravel()
    for i in range(a.size):
        a[i] = (a[i] * c[i] - b[i] * b[i]) / (a[i] + c[i] + np.float32(1e-3))
    return smooth(a.reshape(image.shape))


@njit(cache=True, nogil=True)
def corners(image: Grey) -> Points:
    """The peaks of `cornerness`, to a fraction of a pixel, the strongest first."""
    strength = cornerness(image)
    height, width = image.shape
    points, peaks, count = np.empty(image.size // 4, np.complex128), np.empty(image.size // 4), 0
    rivals = np.empty(width, np.float32)
    for y in range(_MARGIN_PX, height - _MARGIN_PX):
        above, here, below = strength[y - 1], strength[y], strength[y + 1]
        for x in range(width - 2):
            rivals[x + 1] = max(
                max(above[x], above[x + 1], above[x + 2], here[x]),
                max(below[x], below[x + 1], below[x + 2], here[x + 2], np.float32(_FAINTEST)),
            )
        for x in range(_MARGIN_PX, width - _MARGIN_PX):
            if here[x] > rivals[x]:
                dx = (here[x + 1] - here[x - 1]) / (4.0 * here[x] - 2.0 * here[x + 1] - 2.0 * here[x - 1])
                dy = (below[x] - above[x]) / (4.0 * here[x] - 2.0 * below[x] - 2.0 * above[x])
                points[count], peaks[count] = complex(x + dx, y + dy), -here[x]
                count += 1
    return points[np.argsort(peaks[:count])]


@njit(cache=True, nogil=True)
def _direction(image: Grey, point: complex) -> complex:
    """Of unit length, towards the brighter side."""
    height, width = image.shape
    radius, row, column = _DIRECTION_RADIUS_PX, int(point.imag + 0.5), int(point.real + 0.5)
    dx = dy = 0.0
    for y in range(max(row - radius, 1), min(row + radius + 1, height - 1)):
        for x in range(max(column - radius, 1), min(column + radius + 1, width - 1)):
            weight = max((radius + 0.5) ** 2 - (x - point.real) ** 2 - (y - point.imag) ** 2, 0.0)
            dx += weight * (image[y, x + 1] - image[y, x - 1])
            dy += weight * (image[y + 1, x] - image[y - 1, x])
    return complex(dx, dy) / np.hypot(dx, dy) if dx or dy else 1 + 0j


@njit(cache=True, nogil=True, error_model="numpy")
def describe(image: Grey, points: Points) -> tuple[Points, NDArray[np.float32]]:
    """Each point's direction, and its descriptor of unit length.

    That holds, for each cell of a grid turned to the direction, how much the brightness rises and how much
    it falls along either axis of the grid. The root keeps one strong edge from deciding.
    """
    side = CELLS * CELL_SAMPLES
    directions, descriptors = np.empty_like(points), np.zeros((len(points), SIZE), np.float32)
    patch = np.empty((side + 1, side + 1))
    for n, point in enumerate(points):
        directions[n] = _direction(image, point)
        step, sums = STEP_PX * directions[n], descriptors[n]
        for row in range(side + 1):
            at = point + step * complex(-side / 2, row - side / 2)
            for column in range(side + 1):
                patch[row, column] = sample(image, at.real, at.imag)
                at += step
        total = 1e-9
        for cell in range(CELLS**2):
            right = left = down = up = 0.0
            for i in range(CELL_SAMPLES):
                for j in range(CELL_SAMPLES):
                    y, x = cell // CELLS * CELL_SAMPLES + i, cell % CELLS * CELL_SAMPLES + j
                    falling, rising = patch[y + 1, x + 1] - patch[y, x], patch[y, x + 1] - patch[y + 1, x]
                    dx, dy = falling + rising, falling - rising
                    right, left = right + max(dx, 0.0), left + max(-dx, 0.0)
                    down, up = down + max(dy, 0.0), up + max(-dy, 0.0)
            sums[4 * cell], sums[4 * cell + 1], sums[4 * cell + 2], sums[4 * cell + 3] = right, left, down, up
            total += right + left + down + up
        for i in range(SIZE):
            sums[i] = np.sqrt(sums[i] * np.float32(1 / total))
    return directions, descriptors
