"""Where a region lies and how large it is, as fractions of the image (thesis 3.2)."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Feature, Floats, Glue, area_weighted_mean
from segmentation.features.pooling import hard_mask
from segmentation.regions import RegionMap
from segmentation.scene import Scene

Geometry = Callable[[RegionMap], Floats]


def _shared_geometry(scene: Scene) -> Geometry:
    """Measures each of the scene's maps once for all four features."""
    return cache(RegionMap.geometry)


def _geometry(weights: Floats) -> Floats:
    """A row of `RegionMap.geometry`, for soft weights."""
    mask = hard_mask(weights)
    x0, x1, x = _along(mask.any(axis=0), weights.sum(axis=0, dtype=np.float64))
    y0, y1, y = _along(mask.any(axis=1), weights.sum(axis=1, dtype=np.float64))
    return np.array([x0, y0, x1, y1, weights.mean(dtype=np.float64), x, y], np.float32)


def _along(inside: NDArray[np.bool_] | np.bool_, profile: NDArray[np.float64]) -> NDArray[np.float64]:
    first, last = np.flatnonzero(inside)[[0, -1]]
    centre = np.average(np.arange(len(profile)) + 0.5, weights=profile)
    return np.array([first, last + 1, centre]) / len(profile)


def _spatial(select: Callable[[Floats], Floats], size: int, glue: Glue | None) -> Feature:
    def pool(_: Geometry, weights: Floats) -> Floats:
        return select(_geometry(weights))

    def pool_regions(geometry: Geometry, region_map: RegionMap) -> Floats:
        return select(geometry(region_map)).copy()

    return Feature(_shared_geometry, pool, pool_regions, size=size, version=1, glue=glue)


def _glue_boxes(boxes: NDArray[np.floating], areas: NDArray[np.number]) -> Floats:
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)], dtype=np.float32)


def _glue_areas(fractions: NDArray[np.floating], areas: NDArray[np.number]) -> Floats:
    return fractions.sum(axis=0, dtype=np.float32)


BOUNDING_BOX = _spatial(lambda geometry: geometry[..., :4], 4, _glue_boxes)
EXTENT = _spatial(lambda geometry: geometry[..., 2:4] - geometry[..., :2], 2, None)
AREA = _spatial(lambda geometry: geometry[..., 4:5], 1, _glue_areas)
CENTROID = _spatial(lambda geometry: geometry[..., 5:], 2, area_weighted_mean)
