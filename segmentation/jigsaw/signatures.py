"""Sliding windows, and their seven-region signatures (Jigsaw 3.2, 3.3).

A signature runs region by region: the whole window, the falling and the rising diagonal, and the quadrants
in reading order. Each region has a mean and a deviation for each number of a block (equation 1).
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.jigsaw.settings import MAX_WINDOWS, Jigsaw

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

_PRIOR = 1e-6  # So much of the whole core area stands in for a region that the mask misses.


def signatures(fvm: Floats, settings: Jigsaw) -> tuple[Floats, Floats]:
    """Each window's signature (n, 14 * size), and its box (n, 4) as x0, y0, x1, y1 fractions."""
    rows, columns, _ = fvm.shape
    windows = _windows(rows, columns, settings)
    top, left, side = windows.T
    boxes = np.column_stack([left / columns, top / rows, (left + side) / columns, (top + side) / rows])
    sums = _region_sums(_moments(fvm, np.ones((rows, columns))), windows)
    return _statistics(sums), boxes.astype(np.float32)


def weighted_signature(fvm: Floats, weights: Floats) -> Floats:
    """The signature of a square map whose blocks count by their weights, which are not all zero."""
    sums = _region_sums(_moments(fvm, weights), np.array([[0, 0, len(fvm)]]))
    return _statistics(sums + _PRIOR * sums[:, :1])[0]


def _windows(rows: int, columns: int, settings: Jigsaw) -> NDArray[np.int64]:
    """Each window's top, left and side in blocks. The step widens if there would be too many."""
    if max(settings.sides) > min(rows, columns):
        raise ValueError(
            f"a map of {rows} x {columns} blocks has no room for a window of {max(settings.sides)}"
        )
    step = settings.step
    while (
        sum(len(_starts(rows, side, step)) * len(_starts(columns, side, step)) for side in settings.sides)
        > MAX_WINDOWS
    ):
        step += 1
    grids = (
        np.meshgrid(_starts(rows, side, step), _starts(columns, side, step), [side], indexing="ij")
        for side in settings.sides
    )
    return np.concatenate([_in_bands(np.stack(grid, axis=-1)) for grid in grids])


def _in_bands(grid: NDArray[np.int64]) -> NDArray[np.int64]:
    """Snake through bands of four rows. The index rules out 16 windows at once if they lie close together."""
    bands = [grid[top : top + 4].swapaxes(0, 1) for top in range(0, len(grid), 4)]
    return np.concatenate([band[:: (-1) ** n].reshape(-1, 3) for n, band in enumerate(bands)])


def _starts(length: int, side: int, step: int) -> list[int]:
    """The last window lies against the edge, so that every block is indexed."""
    return [*range(0, length - side, step), length - side]


def _moments(fvm: Floats, weights: NDArray[np.floating]) -> Doubles:
    values, weight = fvm.astype(np.float64), weights[:, :, None]
    return np.concatenate([weight, weight * values, weight * values * values], axis=-1)


def _statistics(sums: Doubles) -> Floats:
    mean, mean_square = np.split(sums[:, :, 1:] / sums[:, :, :1], 2, axis=-1)
    deviation = np.sqrt(np.maximum(mean_square - mean * mean, 0))
    return np.stack([mean, deviation], axis=-1, dtype=np.float32).reshape(len(sums), -1)


@njit(cache=True, nogil=True)
def _region_sums(values: Doubles, windows: NDArray[np.int64]) -> Doubles:
    """The sums of (rows, columns, k) values over each window's regions, as (n, 7, k)."""
    _, columns, size = values.shape
    upright, slanted = _integral_images(values)
    # The rising diagonal is the falling one in a mirror.
    mirror_upright, mirror_slanted = _integral_images(values[:, ::-1].copy())
    sums = np.empty((len(windows), 7, size))
    for n in range(len(windows)):
        top, left, side = windows[n, 0], windows[n, 1], windows[n, 2]
        ys, xs = (top, top + side // 2, top + side), (left, left + side // 2, left + side)
        for k in range(size):
            sums[n, 0, k] = _box(upright, ys[0], xs[0], ys[2], xs[2], k)
            sums[n, 1, k] = _band(upright, slanted, top, left, side, k)
            sums[n, 2, k] = _band(mirror_upright, mirror_slanted, top, columns - left - side, side, k)
            for i in range(2):
                for j in range(2):
                    sums[n, 3 + 2 * i + j, k] = _box(upright, ys[i], xs[j], ys[i + 1], xs[j + 1], k)
    return sums


@njit(cache=True, nogil=True)
def _integral_images(values: Doubles) -> tuple[Doubles, Doubles]:
    """Sums over the rows above [y, x], left of an upright line or of one that falls to it at 45 degrees."""
    rows, columns, size = values.shape
    upright = np.zeros((rows + 1, columns + 1, size))
    slanted = np.zeros((rows + 1, columns + 2, size))
    for y in range(rows):
        for k in range(size):
            run = 0.0
            for x in range(1, columns + 1):
                run += values[y, x - 1, k]
                upright[y + 1, x, k] = upright[y, x, k] + run
                slanted[y + 1, x + 1, k] = slanted[y, x, k] + run
    return upright, slanted


@njit(cache=True, nogil=True)
def _box(upright: Doubles, top: int, left: int, bottom: int, right: int, k: int) -> float:
    return (upright[bottom, right, k] - upright[top, right, k]) - (
        upright[bottom, left, k] - upright[top, left, k]
    )


@njit(cache=True, nogil=True)
def _band(upright: Doubles, slanted: Doubles, top: int, left: int, side: int, k: int) -> float:
    """The sum within an eighth of the side of the falling diagonal: all left of one edge, less the other."""
    reach, bottom, right = side // 8, top + side, left + side
    to_right_edge = slanted[bottom - reach, right + 1, k] - slanted[top, left + reach + 1, k]
    to_right_edge += upright[bottom, right, k] - upright[bottom - reach, right, k]
    to_left_edge = upright[top + reach, left, k] - upright[top, left, k]
    to_left_edge += slanted[bottom, right - reach, k] - slanted[top + reach, left, k]
    return to_right_edge - to_left_edge
