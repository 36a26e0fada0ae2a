"""Colour quantisation: weighted Lloyd iterations, then merging of near centres (Deng et al. 1999)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

_MAX_CLASSES = 16
_LEAST_DISTANCE = 12.0  # Between two centres, in L*u*v* units.
_SAMPLES = 4096
_ROUNDS = 3  # After each split.


def palette(luv: NDArray[np.float32], roughness: NDArray[np.float32]) -> NDArray[np.float32]:
    """The (C, 3) colours of the classes. Rough areas count less, as the eye sees less of their colours."""
    # A regular grid of samples could miss one colour of a regular texture.
    chosen = np.random.default_rng(0).integers(roughness.size, size=_SAMPLES)
    samples, rough = luv.reshape(3, -1).take(chosen, axis=1), roughness.take(chosen)
    weights = np.exp(-rough / (1 + rough.mean(dtype=np.float64)))
    return _merge_near(*_lloyd(samples, weights, _MAX_CLASSES)).astype(np.float32)


def class_map(luv: NDArray[np.float32], colours: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Each pixel's nearest colour, as (H, W) indices."""
    return _nearest(luv.reshape(3, -1), colours).reshape(luv.shape[1:])


def _merge_near(centres: NDArray[np.floating], masses: NDArray[np.floating]) -> NDArray[np.floating]:
    while True:
        distances = np.linalg.norm(centres[:, None] - centres, axis=2)
        np.fill_diagonal(distances, np.inf)
        kept, gone = pair = list(np.unravel_index(distances.argmin(), distances.shape))
        if distances[kept, gone] >= _LEAST_DISTANCE:
            return centres
        centres[kept] = np.average(centres[pair], axis=0, weights=masses[pair])
        masses[kept] += masses[gone]
        centres, masses = np.delete(centres, gone, axis=0), np.delete(masses, gone)


@njit(cache=True, nogil=True)
def _lloyd(
    samples: NDArray[np.float32], weights: NDArray[np.float64], n_classes: int
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Centres and their weights. Starts from one, and splits the most distorted along its widest axis."""
    centres = np.zeros((n_classes, 3), np.float32)
    sums = np.zeros((n_classes, 7))  # Weight, three first and three second moments.
    for n in range(1, n_classes + 1):
        for _ in range(_ROUNDS):
            sums[:] = 0
            for sample, nearest in enumerate(_nearest(samples, centres[:n])):
                sums[nearest, 0] += weights[sample]
                for axis in range(3):
                    weighted = weights[sample] * samples[axis, sample]
                    sums[nearest, 1 + axis] += weighted
                    sums[nearest, 4 + axis] += weighted * samples[axis, sample]
            masses = np.maximum(sums[:, :1], 1e-300)
            centres[:] = sums[:, 1:4] / masses
        if n < n_classes:
            scatter = np.maximum(sums[:, 4:] - sums[:, 1:4] ** 2 / masses, 0)
            worst = scatter.sum(axis=1).argmax()
            axis = scatter[worst].argmax()
            spread = np.sqrt(scatter[worst, axis] / masses[worst, 0])
            centres[n] = centres[worst]
            centres[n, axis] += spread / 2
            centres[worst, axis] -= spread / 2
    used = sums[:, 0] > 0
    return centres[used], sums[:, 0][used]


@njit(cache=True, nogil=True)
def _nearest(points: NDArray[np.float32], centres: NDArray[np.float32]) -> NDArray[np.uint8]:
    """For (3, N) points, the index of the nearest of (C, 3) centres."""
    nearest, least = np.zeros(points.shape[1], np.int32), np.full(points.shape[1], np.inf, np.float32)
    for centre in range(len(centres)):
        lightness, u, v = centres[centre]
        for k in range(points.shape[1]):
            distance = (points[0, k] - lightness) ** 2 + (points[1, k] - u) ** 2 + (points[2, k] - v) ** 2
            nearest[k] = centre if distance < least[k] else nearest[k]
            least[k] = min(least[k], distance)
    return nearest.astype(np.uint8)
