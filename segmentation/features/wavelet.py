"""Texture by the Haar wavelet on L* (thesis 2.1.2): the root of each detail band's mean energy."""

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Feature, Floats, area_weighted_mean
from segmentation.features.pooling import Grid, grid_mean, lab, region_grid_means
from segmentation.regions import RegionMap
from segmentation.scene import Scene

_LEVELS = 3


def _prepare(scene: Scene) -> Grid:
    from segmentation.features.pixel_kernels import haar_energies

    plane = lab(scene)[0]
    padded = np.pad(plane, [(0, -side % 2**_LEVELS) for side in plane.shape], "symmetric")
    rows, columns = ((side + 1) // 2 for side in plane.shape)
    return Grid(haar_energies(padded, rows, columns, _LEVELS), cell_px=2)


def _pool(energies: Grid, weights: Floats) -> Floats:
    return np.sqrt(grid_mean(energies, weights))


def _pool_regions(energies: Grid, region_map: RegionMap) -> Floats:
    return np.sqrt(region_grid_means(energies, region_map))


def _glue(vectors: NDArray[np.floating], areas: NDArray[np.number]) -> Floats:
    return np.sqrt(area_weighted_mean(vectors**2, areas))


WAVELET = Feature(
    _prepare, _pool, _pool_regions, size=3 * _LEVELS, version=1, normalisation="gauss", glue=_glue
)
