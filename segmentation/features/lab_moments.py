"""Colour moments: the means of L*, a* and b*, then their covariances LL, La, Lb, aa, ab, bb (thesis 2.1.1).

A covariance is given as its signed square root. That is in the unit of the means and has no heavy tail.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Feature, Floats
from segmentation.features.pooling import LeafSums, lab, region_means, weighted_mean
from segmentation.regions import RegionMap
from segmentation.scene import Scene

_FIRST, _SECOND = np.triu_indices(3)


def _prepare(scene: Scene) -> LeafSums:
    from segmentation.features.pixel_kernels import moment_sums

    return partial(moment_sums, lab(scene))


def _centred(raw: NDArray[np.float64]) -> Floats:
    """The vectors, from the means of the channels and of their products."""
    covariances = raw[..., 3:] - raw[..., _FIRST] * raw[..., _SECOND]
    roots = np.sign(covariances) * np.sqrt(np.abs(covariances))
    return np.concatenate([raw[..., :3], roots], axis=-1, dtype=np.float32)


def _pool(leaf_sums: LeafSums, weights: Floats) -> Floats:
    return _centred(weighted_mean(leaf_sums, weights))


def _pool_regions(leaf_sums: LeafSums, region_map: RegionMap) -> Floats:
    return _centred(region_means(leaf_sums, region_map))


def _glue(vectors: NDArray[np.floating], areas: NDArray[np.number]) -> Floats:
    raw = vectors.astype(np.float64)
    raw[:, 3:] = raw[:, 3:] * np.abs(raw[:, 3:]) + raw[:, _FIRST] * raw[:, _SECOND]
    return _centred(np.average(raw, axis=0, weights=areas))


LAB_MOMENTS = Feature(_prepare, _pool, _pool_regions, size=9, version=1, normalisation="gauss", glue=_glue)
