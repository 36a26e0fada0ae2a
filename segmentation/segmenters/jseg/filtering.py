"""Peer-group filtering in CIE L*u*v*, which smooths noise and spares edges (Deng et al. 1999)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.lab import lab_planes
from segmentation.scene import Scene

_WHITE_X, _WHITE_Z = 0.9505, 1.089
_WHITE_U = 4 * _WHITE_X / (_WHITE_X + 15 + 3 * _WHITE_Z)
_WHITE_V = 9 / (_WHITE_X + 15 + 3 * _WHITE_Z)


def luv_planes(scene: Scene) -> NDArray[np.float32]:
    """L*, u* and v* as a (3, H, W) array."""
    return _lab_to_luv(scene.prepared(lab_planes))


def peer_group_filter(luv: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Replace each pixel by the mean of its peers: those of its 3x3 window that are near it in colour.

    Gives the (3, H, W) result, and the (H, W) roughness: the distance to each pixel's furthest peer.
    """
    return _filter(np.pad(luv, ((0, 0), (1, 1), (1, 1)), mode="edge"))


@njit(cache=True, nogil=True, error_model="numpy")
def _lab_to_luv(lab: NDArray[np.float32]) -> NDArray[np.float32]:
    luv = lab.copy()
    for row in range(lab.shape[1]):
        for column in range(lab.shape[2]):
            lightness = luv[0, row, column]
            root = (lightness + 16) * (1 / 116)
            x = _WHITE_X * _linear(root + luv[1, row, column] * (1 / 500))
            y = _linear(root)
            z = _WHITE_Z * _linear(root - luv[2, row, column] * (1 / 200))
            scale = 1 / max(x + 15 * y + 3 * z, 1e-6)
            luv[1, row, column] = 13 * lightness * (4 * x * scale - _WHITE_U)
            luv[2, row, column] = 13 * lightness * (9 * y * scale - _WHITE_V)
    return luv


@njit(cache=True, nogil=True)
def _linear(root: float) -> float:
    return root * root * root if root > 6 / 29 else (root - 4 / 29) * (108 / 841)


@njit(cache=True, nogil=True, error_model="numpy")
def _filter(padded: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    # Every inner loop runs along a row, so that it vectorises.
    height, width = padded.shape[1] - 2, padded.shape[2] - 2
    smooth, roughness = np.zeros((3, height, width), np.float32), np.empty((height, width), np.float32)
    distances, peers = np.empty((9, width), np.float32), np.empty(width, np.float32)
    for row in range(height):
        distances[:] = 0
        for k in range(9):
            for plane in range(3):
                own, other = padded[plane, row + 1, 1:], padded[plane, row + k // 3, k % 3 :]
                for column in range(width):
                    distances[k, column] += (own[column] - other[column]) ** 2
        np.sqrt(distances, distances)
        reach = roughness[row]
        _furthest_peers(distances.copy(), reach)
        peers[:] = 0
        for k in range(9):
            for column in range(width):
                peers[column] += np.float32(distances[k, column] <= reach[column])
        for plane in range(3):
            total = smooth[plane, row]
            for k in range(9):
                other = padded[plane, row + k // 3, k % 3 :]
                for column in range(width):
                    total[column] += other[column] * np.float32(distances[k, column] <= reach[column])
            total /= peers
    return smooth, roughness


@njit(cache=True, nogil=True, error_model="numpy")
def _furthest_peers(distances: NDArray[np.float32], reach: NDArray[np.float32]) -> None:
    """Sort each column of `distances` and split it by Fisher's criterion. `reach` ends the near part.

    The total scatter is the same for any split, so the best has the largest scatter between its parts.
    """
    n, width = distances.shape
    for end in range(1, n):
        for k in range(end, 0, -1):
            low, high = distances[k - 1], distances[k]
            for column in range(width):
                low[column], high[column] = min(low[column], high[column]), max(low[column], high[column])
    mean, near, best = np.zeros(width, np.float32), np.zeros(width, np.float32), np.zeros(width, np.float32)
    for k in range(n):
        for column in range(width):
            mean[column] += distances[k, column] * np.float32(1 / n)
    reach[:] = 0
    for k in range(n - 1):
        scale = np.float32(1 / ((k + 1) * (n - k - 1)))
        for column in range(width):
            near[column] += distances[k, column] - mean[column]
            between = near[column] * near[column] * scale
            if between > best[column]:
                best[column], reach[column] = between, distances[k, column]
