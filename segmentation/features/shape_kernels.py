"""Compiled measures of regions' shapes. Each takes labels and spans as in `RegionMap`.

One pass finds the runs of equal labels along the rows. Each region then reads those, and not the pixels.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.features.feature import Floats

Labels = NDArray[np.uint8]
Spans = NDArray[np.uint16]
Runs = NDArray[np.int32]  # Rows of y, first x, last x + 1 and leaf, in reading order.

_SHELL_SQUARES = (0.5, 1.0, 1.5)  # Over the mean squared radius. They divide a disc into equal areas.
_SAMPLES = 4096
_GOLDEN = (5**0.5 - 1) / 2
_STEPS_X, _STEPS_Y = (0, 1, 0, -1), (-1, 0, 1, 0)  # Up, right, down, left.


@njit(cache=True, nogil=True)
def _runs(labels: Labels) -> Runs:
    height, width = labels.shape
    runs, n = np.empty((labels.size, 4), np.int32), 0
    for y in range(height):
        start = 0
        for x in range(1, width + 1):
            if x == width or labels[y, x] != labels[y, start]:
                runs[n, 0], runs[n, 1], runs[n, 2], runs[n, 3] = y, start, x, labels[y, start]
                start, n = x, n + 1
    return runs[:n]


@njit(cache=True, nogil=True)
def _runs_of(runs: Runs, span: Spans) -> Runs:
    """A region's own runs, with those that meet joined into one."""
    own, n = np.empty_like(runs), 0
    first, stop = span[0], span[1]
    for i in range(len(runs)):
        if first <= runs[i, 3] < stop:
            if not (n and own[n - 1, 0] == runs[i, 0] and own[n - 1, 2] == runs[i, 1]):
                own[n, 0], own[n, 1], own[n, 3] = runs[i, 0], runs[i, 1], runs[i, 3]
                n += 1
            own[n - 1, 2] = runs[i, 2]
    return own[:n]


@njit(cache=True, nogil=True)
def extreme_points(labels: Labels, spans: Spans) -> Floats:
    """Where a region first and last touches its bounding box's top, bottom, left and right side."""
    runs, points = _runs(labels), np.empty((len(spans), 8), np.float32)
    for region in range(len(spans)):
        own = _runs_of(runs, spans[region])
        y, starts, stops = own[:, 0], own[:, 1], own[:, 2]
        x0, x1, y0, y1 = starts.min(), stops.max(), y[0], y[-1] + 1
        left, right = y[starts == x0], y[stops == x1]
        across = np.array([starts[0], stops[y == y0][-1], starts[y == y1 - 1][0], stops[-1]])
        points[region, :4] = (across - x0) / (x1 - x0)
        points[region, 4:] = (np.array([left[0], left[-1] + 1, right[0], right[-1] + 1]) - y0) / (y1 - y0)
    return points


@njit(cache=True, nogil=True)
def _spread(runs: Runs) -> tuple[int, float, float, float]:
    """The area, the centroid's x and y, and the mean squared distance from it, of pixels taken as squares."""
    area, sum_x, sum_y, squares = 0, 0.0, 0.0, 0.0
    for i in range(len(runs)):
        length, x, y = runs[i, 2] - runs[i, 1], (runs[i, 1] + runs[i, 2] - 1) / 2, float(runs[i, 0])
        area += length
        sum_x += length * x
        sum_y += length * y
        squares += length * (x * x + y * y + (length * length + 1) / 12)
    x, y = sum_x / area, sum_y / area
    return area, x, y, squares / area - x * x - y * y


@njit(cache=True, nogil=True)
def shape_histograms(labels: Labels, spans: Spans) -> Floats:
    """A region's shares in 4 shells x 8 sectors around its centroid. Sectors run clockwise from +x."""
    runs, histograms = _runs(labels), np.zeros((len(spans), 32), np.float32)
    for region in range(len(spans)):
        own = _runs_of(runs, spans[region])
        area, centre_x, centre_y, mean_square = _spread(own)
        n_samples, run, passed = min(area, _SAMPLES), 0, 0
        for sample in range(n_samples):
            # One pixel from each equal stretch, jittered so as not to fall into step with the rows.
            jitter = sample * _GOLDEN - int(sample * _GOLDEN)
            pixel = int((sample + jitter) * (area / n_samples))
            while pixel >= passed + own[run, 2] - own[run, 1]:
                passed += own[run, 2] - own[run, 1]
                run += 1
            dx, dy = own[run, 1] + pixel - passed - centre_x, own[run, 0] - centre_y
            shell = 0
            for i in range(3):
                shell += dx * dx + dy * dy > _SHELL_SQUARES[i] * mean_square
            turned_quarter = (dx < 0) != (dy < 0)
            sector = 4 * (dy < 0) + 2 * turned_quarter + ((abs(dy) > abs(dx)) != turned_quarter)
            histograms[region, 8 * shell + sector] += 1
        histograms[region] /= n_samples
    return histograms


@njit(cache=True, nogil=True)
def contours(labels: Labels, spans: Spans, n_points: int) -> NDArray[np.complex128]:
    """Points x + iy, evenly spaced clockwise along the outer contour of each region's largest piece."""
    height, width = labels.shape
    padded = np.full((height + 2, width + 2), -1, np.int16)
    for y in range(height):
        for x in range(width):
            padded[y + 1, x + 1] = labels[y, x]
    traced = np.full(labels.shape, -1, np.int16)  # The last region to pass each pixel's left side.
    corners = np.empty(2 * padded.size, np.complex64)
    runs, points = _runs(labels), np.empty((len(spans), n_points), np.complex128)
    for region in range(len(spans)):
        own, most = _runs_of(runs, spans[region]), 0
        for i in range(len(own)):
            if traced[own[i, 0], own[i, 1]] != region:
                n, area = _trace(padded, spans[region], own[i, 1], own[i, 0], traced, region, corners)
                if area > most:
                    most = area
                    _resample(corners[:n], points[region])
    return points


@njit(cache=True, nogil=True)
def _trace(
    padded: NDArray[np.int16],
    span: Spans,
    start_x: int,
    start_y: int,
    traced: NDArray[np.int16],
    region: int,
    corners: NDArray[np.complex64],
) -> tuple[int, int]:
    """Walk along pixels' sides with the region to the right, from up the left side of the given pixel.

    Fills `corners`, and returns how many there are and the area enclosed, which is negative for a hole.
    """
    x, y, heading, n, area = start_x + 0, start_y + 1, 0, 0, 0
    while n == 0 or (x, y, heading) != (start_x + 0, start_y + 1, 0):
        corners[n] = complex(x, y)
        dx, dy = _STEPS_X[heading], _STEPS_Y[heading]
        x, y, n, area = x + dx, y + dy, n + 1, area + x * dy
        if heading == 0:
            traced[y, x] = region
        if span[0] <= padded[y + (dy - dx + 1) // 2, x + (dx + dy + 1) // 2] < span[1]:  # Ahead, to the left.
            heading = (heading + 3) & 3
        elif not span[0] <= padded[y + (dy + dx + 1) // 2, x + (dx - dy + 1) // 2] < span[1]:
            heading = (heading + 1) & 3
    return n, area


@njit(cache=True, nogil=True)
def _resample(corners: NDArray[np.complex64], points: NDArray[np.complex128]) -> None:
    """Fill `points` at equal distances along the closed path."""
    # A slanted line of pixels is a staircase, which is longer than the line. Chords cut its steps.
    stride = min(max(len(corners) // len(points), 1), 8)
    path = np.append(corners[::stride], corners[:1])
    lengths = np.abs(path[1:] - path[:-1]).astype(np.float64)
    spacing, chord, passed = lengths.sum() / len(points), 0, 0.0
    for i in range(len(points)):
        while i * spacing >= passed + lengths[chord]:
            passed += lengths[chord]
            chord += 1
        points[i] = path[chord] + (path[chord + 1] - path[chord]) * ((i * spacing - passed) / lengths[chord])
