"""Means over pixels of a (rows, columns, width) grid of the encoder's tokens.

Products use einsum because BLAS would start threads of its own, on other workers' cores.
"""

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Floats, area_weighted_mean
from segmentation.regions import RegionMap, nearest_cells


def region_means(grid: Floats, region_map: RegionMap) -> Floats:
    tokens = grid.reshape(-1, grid.shape[2])
    row_of, column_of = map(nearest_cells, region_map.labels.shape, grid.shape[:2])
    leaves, rows, columns, lengths = region_map.runs(cuts=np.flatnonzero(np.diff(column_of)) + 1)
    pairs = leaves * len(tokens) + row_of[rows] * grid.shape[1] + column_of[columns]
    counts = np.bincount(pairs, lengths, region_map.n_leaves * len(tokens)).reshape(-1, len(tokens))
    sums = region_map.sum_leaves(np.einsum("lt,td->ld", counts.astype(np.float32), tokens))
    return (sums / region_map.sum_leaves(counts.sum(axis=1, keepdims=True))).astype(np.float32)


def weighted_mean(grid: Floats, weights: Floats, emphasis: Floats | float = 1.0) -> Floats:
    """Under (H, W) weights of pixels, times a (rows, columns) emphasis of tokens."""
    tokens = grid.reshape(-1, grid.shape[2])
    row_of, column_of = map(nearest_cells, weights.shape, grid.shape[:2])
    cells = (row_of[:, None] * grid.shape[1] + column_of).ravel()
    return area_weighted_mean(tokens, np.bincount(cells, weights.ravel(), len(tokens)) * np.ravel(emphasis))


def unit(vectors: NDArray[np.floating]) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
