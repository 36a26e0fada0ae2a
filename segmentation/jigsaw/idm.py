"""Ranking by the Image Distortion Model (Jigsaw 4.3, equation 2)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numba
import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.jigsaw.query import QueryMap, Roi
from segmentation.jigsaw.settings import MAX_RADIUS, map_size

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

_BATCH = 32  # Maps that a thread takes at a time.
_RUN = 128  # Blocks that are compared at a time.


class _Layout(NamedTuple):
    """A query map as flat planes, with rows as long as those of the patch that it is compared with.

    A displacement is then one offset into the patch, and the loops are long enough to be vectorised.
    """

    planes: Floats  # (size, a multiple of _RUN)
    weights: Floats  # They sum to 1, and are 0 in the padding.
    runs: Integers  # Where the runs that have any weight start.
    radius: int  # In blocks.
    top: int  # The patch: the query's blocks and `radius` more all round, from the window's corner.
    left: int
    height: int
    width: int


def rank(
    roi: Roi,
    maps: Sequence[Floats],
    which: NDArray[np.integer],
    boxes: NDArray[np.floating],
    radius: float,
    run_together: Callable[..., None],
) -> NDArray[np.float64]:
    """The distance from the region of interest to each window: box ``boxes[n]`` of ``maps[which[n]]``.

    ``sum(w * min(|q - b|)) / sum(w)`` over the query's blocks q, where b is any block within `radius` (a
    fraction of the window's side, rounded to blocks) of where q lands. The nearest block stands in for
    one beyond the map. Unlike equation 2, the divisor is the weights' sum and not their count.

    ``run_together(threads, work)`` calls `work` on up to that many threads. The calls share out the maps.
    """
    if not 0 <= radius <= MAX_RADIUS:
        raise ValueError(f"the radius must be from 0 to {MAX_RADIUS}, not {radius}")
    size = map_size(roi.settings.ranking)
    if any(fvm.shape[2:] != (size,) or not fvm.size for fvm in maps):
        raise ValueError(f"every map must have the shape (rows, columns, {size})")
    if not len(which):
        return np.empty(0)
    if which.min() < 0 or which.max() >= len(maps):
        raise ValueError(f"a window belongs to none of the {len(maps)} maps")

    shapes = np.array([fvm.shape[:2] for fvm in maps])
    starts = np.concatenate([[0], shapes.prod(axis=1).cumsum()])
    left, top, right, _ = np.rint(boxes * np.tile(shapes[which, ::-1], 2)).astype(np.int64).T
    windows = np.column_stack([starts[which] - starts[which - which % _BATCH], shapes[which], top, left])
    sides = right - left
    layouts = {side: _lay_out(roi.at(side), round(radius * side)) for side in np.unique(sides).tolist()}
    order = np.argsort(which, kind="stable")
    members = np.split(order, np.searchsorted(which[order], range(_BATCH, len(maps), _BATCH)))
    batches = iter(list(enumerate(members)))
    distances = np.empty(len(which))

    def work() -> None:
        for batch, rows in batches:
            blocks = np.concatenate(maps[batch * _BATCH : (batch + 1) * _BATCH], axis=None, dtype=np.float32)
            for side, layout in layouts.items():
                chosen = rows[sides[rows] == side]
                distances[chosen] = _distances(blocks, windows[chosen], *layout)

    run_together(min(numba.config.NUMBA_NUM_THREADS, len(members)), work)
    return distances


def landing(roi: Roi, box: Sequence[float]) -> list[float]:
    """Where the query photo's frame lies when its core area is on `box`. It may overhang the candidate."""
    core = np.reshape(roi.core, (2, 2))
    window = np.reshape(box, (2, 2)).astype(np.float64)
    scale = (window[1] - window[0]) / (core[1] - core[0])
    corner = window[0] - core[0] * scale
    return [*corner.tolist(), *(corner + scale).tolist()]


def _lay_out(query: QueryMap, radius: int) -> _Layout:
    rows, columns, size = query.fvm.shape
    height, width = rows + 2 * radius, columns + 2 * radius
    planes = np.dstack([query.fvm, query.weights / query.weights.sum(dtype=np.float64)]).transpose(2, 0, 1)
    flat = np.pad(planes, [(0, 0), (0, 0), (0, 2 * radius)]).reshape(size + 1, -1)
    flat = np.pad(flat, [(0, 0), (0, -rows * width % _RUN)]).astype(np.float32, order="C")
    runs = np.flatnonzero(flat[size].reshape(-1, _RUN).any(axis=1)) * _RUN
    return _Layout(
        flat[:size], flat[size], runs, radius, query.top - radius, query.left - radius, height, width
    )


@njit(cache=True, nogil=True)
def _distances(
    blocks: Floats,
    windows: Integers,
    planes: Floats,
    weights: Floats,
    runs: Integers,
    radius: int,
    top: int,
    left: int,
    height: int,
    width: int,
) -> NDArray[np.float64]:
    """`blocks` is maps end to end. A window is: its map's start, rows, columns; its top, left."""
    size = len(planes)
    patch = np.zeros((size, height * width + 2 * radius + _RUN), np.float32)
    squares, least = np.empty(_RUN, np.float32), np.empty(_RUN, np.float32)
    distances = np.zeros(len(windows))
    for n in range(len(windows)):
        start, rows, columns = windows[n, 0], windows[n, 1], windows[n, 2]
        for y in range(height):
            row = start + min(max(windows[n, 3] + top + y, 0), rows - 1) * columns
            for k in range(size):
                for x in range(width):
                    block = row + min(max(windows[n, 4] + left + x, 0), columns - 1)
                    patch[k, np.uintp(y * width + x)] = blocks[np.uintp(block * size + k)]
        for run in runs:
            least[:] = np.inf
            for dy in range(2 * radius + 1):
                for dx in range(2 * radius + 1):
                    _keep_least(planes, run, patch, run + dy * width + dx, squares, least)
            distances[n] += _weighted_roots(least, weights, run)
    return distances


@njit(cache=True, nogil=True, fastmath={"contract"}, inline="always")
def _keep_least(
    planes: Floats, run: int, patch: Floats, displaced: int, squares: Floats, least: Floats
) -> None:
    # Unsigned indices spare the test for negative ones, which would stop the loops being vectorised.
    for i in range(_RUN):
        squares[i] = 0
    for k in range(len(planes)):
        for i in range(_RUN):
            difference = planes[k, np.uintp(run + i)] - patch[k, np.uintp(displaced + i)]
            squares[i] += difference * difference
    for i in range(_RUN):
        least[i] = squares[i] if squares[i] < least[i] else least[i]


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _weighted_roots(squares: Floats, weights: Floats, run: int) -> np.float32:
    total = np.float32(0)
    for i in range(_RUN):
        total += weights[np.uintp(run + i)] * np.sqrt(squares[i])
    return total
