"""k-means that needs no random start and finds k by itself (thesis 3.1.1)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

_ROUNDS = 10
_SETTLED = 0.005  # A round that lowers the distortion by a smaller share than this is the last.


def cluster(points: NDArray[np.float32], fewest: int, most: int, least_gain: float) -> NDArray[np.intp]:
    """Each of the (D, N) points' cluster, numbered without gaps.

    The widest cluster is split in two, again and again. Past `fewest` clusters, a split has to lower the
    distortion (the mean squared distance to the centre) by `least_gain`. Equal points are never parted.
    """
    points = np.ascontiguousarray(points, np.float32)
    labels, distortion = np.zeros(points.shape[1], np.int32), np.inf
    for k in range(2, min(most, len(labels)) + 1):
        trial = labels.copy()
        if not _split(points, trial, k - 1):
            break
        lowered = _lloyd(points, trial, k)
        if k > fewest and distortion - lowered < least_gain:
            break
        labels, distortion = trial, lowered
    return (np.cumsum(np.bincount(labels) > 0) - 1).take(labels)


@njit(cache=True, nogil=True)
def centres_of(points: NDArray[np.float32], labels: NDArray[np.int32], k: int) -> NDArray[np.float64]:
    """The (k, D) means. That of an empty cluster is infinite, so no point is near it."""
    sums, counts = np.zeros((k, len(points))), np.zeros(k)
    for point in range(len(labels)):
        own = np.uint32(labels[point])  # Unsigned indices need no wrap-around check.
        counts[own] += 1
        for axis in range(len(points)):
            sums[own, axis] += points[axis, point]
    for label in range(k):
        for axis in range(len(points)):
            sums[label, axis] = sums[label, axis] / counts[label] if counts[label] else np.inf
    return sums


@njit(cache=True, nogil=True)
def _split(points: NDArray[np.float32], labels: NDArray[np.int32], k: int) -> bool:
    """Cut where a cluster spreads most along an axis, giving one side the label k. False if none spreads."""
    centres, spreads = centres_of(points, labels, k), np.zeros((k, len(points)))
    for point in range(len(labels)):
        label = np.uint32(labels[point])
        for axis in range(len(points)):
            spreads[label, axis] += (points[axis, point] - centres[label, axis]) ** 2
    widest, axis = divmod(int(np.argmax(spreads)), len(points))
    for point in range(len(labels)):
        if labels[point] == widest and points[axis, point] > centres[widest, axis]:
            labels[point] = k
    return spreads[widest, axis] > 1e-6


@njit(cache=True, nogil=True)
def _lloyd(points: NDArray[np.float32], labels: NDArray[np.int32], k: int) -> float:
    """Move centres and points in turn, changing `labels` in place. Returns the distortion."""
    n = len(labels)
    squared, nearest = np.empty(n, np.float32), np.empty(n, np.float32)
    distortion = np.inf
    for _ in range(_ROUNDS):
        centres = centres_of(points, labels, k).astype(np.float32)
        nearest[:] = np.inf
        # Points are the inner loops, which lets them vectorise.
        for label in range(k):
            squared[:] = 0
            for axis in range(len(points)):
                values, centre = points[axis], centres[label, axis]
                for point in range(n):
                    squared[point] += (values[point] - centre) * (values[point] - centre)
            for point in range(n):
                labels[point] = label if squared[point] < nearest[point] else labels[point]
                nearest[point] = min(nearest[point], squared[point])
        previous, distortion = distortion, nearest.mean()
        if previous - distortion <= _SETTLED * distortion:
            break
    return distortion
