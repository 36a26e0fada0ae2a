"""Means over pixels of a (rows, columns, width) grid of the encoder's tokens.

Products use einsum because BLAS would start threads of its own, on other workers' cores.
"""

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Floats, area_weighted_mean
from segmentation.regions import RegionMap, nearest_cells

MODEL = "dinov2-small"


def region_means(grid: Floats, region_map: RegionMap) -> Floats:
    tokens = grid.reshape(-1, grid.shape[2])
    counts = region_map.count_cells(_token_of_pixel(grid, region_map.labels.shape), len(tokens))
    sums = region_map.sum_leaves(np.einsum("lt,td->ld", counts.astype(np.float32), tokens))
    return (sums / region_map.sum_leaves(counts.sum(axis=1, keepdims=True))).astype(np.float32)


def weighted_mean(grid: Floats, weights: Floats, emphasis: Floats | float = 1.0) -> Floats:
    """Under (H, W) weights of pixels, times a (rows, columns) emphasis of tokens."""
    tokens = grid.reshape(-1, grid.shape[2])
    cells = _token_of_pixel(grid, weights.shape).ravel()
    return area_weighted_mean(tokens, np.bincount(cells, weights.ravel(), len(tokens)) * np.ravel(emphasis))


def unit(vectors: NDArray[np.floating]) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _token_of_pixel(grid: Floats, shape: tuple[int, ...]) -> NDArray[np.intp]:
    rows, columns, _ = grid.shape
    return nearest_cells(shape[0], rows)[:, None] * columns + nearest_cells(shape[1], columns)
