"""Fits and applies the statistics that turn stored vectors into the ones that are compared."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# The identity counts as this many images, so that a collection of ten photos works.
PRIOR_IMAGES = 20
NEAR_DUPLICATE_COSINE = 0.95


@dataclass(frozen=True, eq=False)
class Normalisation:
    mean: Floats
    matrix: Floats
    unit_length: bool
    mean_distance: float  # Between random regions: the scale of scores, and the price of an unmatched part.

    def apply(self, vectors: Floats) -> Floats:
        """(n, size) stored vectors to (n, size) comparable ones."""
        result = (vectors - self.mean) @ self.matrix
        if self.unit_length:
            result /= np.maximum(np.linalg.norm(result, axis=1, keepdims=True), 1e-12)
        return result


def without_near_duplicates(images: Iterable[Floats], limit: int) -> tuple[list[Floats], int]:
    """Up to `limit` images' (regions, size) vectors, no two much alike, and how many were looked at.

    A burst or a time-lapse would otherwise teach the statistics that its one scene is the world.
    """
    kept: list[Floats] = []
    looked_at = 0
    for vectors in images:
        looked_at += 1
        direction = vectors.mean(axis=0)
        direction /= max(float(np.linalg.norm(direction)), 1e-12)
        if not kept:
            directions = np.empty((limit, len(direction)), np.float32)
        elif (directions[: len(kept)] @ direction).max() > NEAR_DUPLICATE_COSINE:
            continue
        directions[len(kept)] = direction
        kept.append(vectors)
        if len(kept) == limit:
            break
    return kept, looked_at


def fit(images: list[Floats]) -> Normalisation:
    """Whitening: centre, divide the principal axes by eigenvalue^0.25, and scale to unit length.

    Full whitening (^0.5) amplifies noise and retrieves worse.
    """
    vectors = np.concatenate(images)
    trust = len(images) / (len(images) + PRIOR_IMAGES)
    mean = vectors.mean(axis=0, dtype=np.float64)
    centred = vectors - mean.astype(np.float32)
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(vectors))
    variances = trust * variances.clip(0) / max(variances.mean(), 1e-30) + (1 - trust)
    # Turning back to the original axes changes no distance, and spreads the variance evenly for the codes.
    matrix = (axes * variances**-0.25) @ axes.T
    fitted = Normalisation((trust * mean).astype(np.float32), matrix.astype(np.float32), True, 0.0)

    first, second = (
        fitted.apply(vectors[i]) for i in np.random.default_rng(0).integers(len(vectors), size=(2, 2000))
    )
    measured = float(np.linalg.norm(first - second, axis=1).mean())
    return replace(fitted, mean_distance=trust * measured + (1 - trust) * 2**0.5)
