"""Fits and applies the statistics that turn stored vectors into the ones that are compared."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from search.neighbours import neighbour_pairs

Floats = NDArray[np.float32]
Fit = Callable[[Floats, int], tuple[NDArray[Any], NDArray[Any]]]

# Whitening counts the identity as this many images, so that a collection of ten photos works.
PRIOR_IMAGES = 20
RANDOM_PAIRS = 512
LEAST_IMAGES_FOR_NEIGHBOURS = 100  # With fewer, a region's nearest ones are seldom of its kind.
_NORMS = {"l1": 1, "l2": 2, "linf": np.inf}


@dataclass(frozen=True, eq=False)
class Normalisation:
    mean: Floats
    matrix: Floats
    unit_length: bool
    static_regions: int  # If not 0, an image's regions are joined into one vector.
    # Both describe the collection as the index holds it.
    deviations: Floats  # Of each dimension. A constant one has 0.
    differences: Floats  # (pairs, dim), between random vectors.

    def apply(self, vectors: Floats) -> Floats:
        """One image's (regions, size) stored vectors, as the index holds them."""
        result = (vectors - self.mean) @ self.matrix
        if self.unit_length:
            result = _unit(result)
        if self.static_regions:
            # An image too small to have them all repeats those that it has.
            return np.resize(result, (1, self.static_regions * result.shape[1]))
        return result

    def mean_distance(self, metric: str = "l2", dim_weights: NDArray[Any] | None = None) -> float:
        """Between random regions: the scale of scores, and the price of a part that is left unmatched."""
        differences = self.differences if dim_weights is None else self.differences * dim_weights
        return float(np.linalg.norm(differences, _NORMS[metric], axis=1).mean()) or 1.0


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-12))


def reciprocal(deviations: NDArray[Any]) -> NDArray[Any]:
    """Gauss normalisation's factors. A constant dimension contributes nothing."""
    return np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)


def _deviations(vectors: Floats) -> NDArray[Any]:
    deviations = vectors.std(axis=0, dtype=np.float64)
    return np.where(deviations > 1e-6 * np.abs(vectors).max(axis=0), deviations, 0)  # Less is rounding.


def _identity(vectors: Floats, images: int) -> tuple[NDArray[Any], NDArray[Any]]:
    return np.zeros(vectors.shape[1]), np.eye(vectors.shape[1])


def _gauss(vectors: Floats, images: int) -> tuple[NDArray[Any], NDArray[Any]]:
    return vectors.mean(axis=0, dtype=np.float64), np.diag(reciprocal(_deviations(vectors)))


def _trust(images: int) -> float:
    return images / (images + PRIOR_IMAGES)


def _covariance_power(vectors: Floats, images: int, power: float, floor: float = 0.0) -> NDArray[Any]:
    """The covariance, scaled to a mean variance of 1 and shrunk towards the identity, to some power."""
    centred = vectors - vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(vectors))
    variances = _trust(images) * variances.clip(0) / max(variances.mean(), 1e-30) + (1 - _trust(images))
    # Turning back to the original axes changes no distance, and spreads the variance evenly for the codes.
    return (axes * (variances + floor) ** power) @ axes.T


def _whitening(vectors: Floats, images: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Divide the principal axes by eigenvalue^0.25. Full whitening amplifies noise and retrieves worse."""
    return _trust(images) * vectors.mean(axis=0, dtype=np.float64), _covariance_power(vectors, images, -0.25)


def _neighbour_whitening(rows: Floats, counts: list[int]) -> NDArray[Any]:
    """Shrinks the axes along which neighbours differ, as in pose or light, and stretches what they share."""
    one, other = (rows[places] for places in neighbour_pairs(rows, counts))
    shrinking = _covariance_power(one - other, len(counts), -0.5, floor=0.6).astype(np.float32)
    return shrinking @ _covariance_power((one + other) @ shrinking, len(counts), 0.12, floor=0.05)


FITS: dict[str, Fit] = {"none": _identity, "gauss": _gauss, "whiten": _whitening}


def fit(
    images: list[Floats],
    kind: str,
    *,
    then: NDArray[Any] | None = None,
    static_regions: int = 0,
    by_neighbours: bool = False,
) -> Normalisation:
    """Fit one of `FITS` to images' (regions, size) vectors. `then` is a further matrix to multiply by."""
    vectors = np.concatenate(images)
    mean, matrix = FITS[kind](vectors, len(images))
    if by_neighbours and len(images) >= LEAST_IMAGES_FOR_NEIGHBOURS:
        whitened = _unit((vectors - mean.astype(np.float32)) @ matrix.astype(np.float32))
        matrix = matrix @ _neighbour_whitening(whitened, [len(image) for image in images])
    matrix = matrix if then is None else matrix @ then
    nothing = np.empty(0, np.float32)
    fitted = Normalisation(
        mean.astype(np.float32),
        matrix.astype(np.float32),
        kind == "whiten",
        static_regions,
        nothing,
        nothing,
    )
    rows = np.concatenate([fitted.apply(image) for image in images])
    rng = np.random.default_rng(0)
    first = rng.integers(len(rows), size=RANDOM_PAIRS)
    second = (first + rng.integers(1, max(len(rows), 2), size=RANDOM_PAIRS)) % len(rows)
    return replace(
        fitted,
        deviations=_deviations(rows).astype(np.float32),
        differences=rows[first] - rows[second],
    )
