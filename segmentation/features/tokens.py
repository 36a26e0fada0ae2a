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
    counts = region_map.count_cells(token_of_pixel(grid, region_map.labels.shape), len(tokens))
    sums = region_map.sum_leaves(np.einsum("lt,td->ld", counts.astype(np.float32), tokens))
    return (sums / region_map.sum_leaves(counts.sum(axis=1, keepdims=True))).astype(np.float32)


def weighted_mean(grid: Floats, weights: Floats) -> Floats:
    tokens = grid.reshape(-1, grid.shape[2])
    cells = token_of_pixel(grid, weights.shape).ravel()
    return area_weighted_mean(tokens, np.bincount(cells, weights.ravel(), len(tokens)))


def towards_centre(weights: Floats) -> Floats:
    """The weights under a bell around their centre of mass. Over a box it falls to 1/e at the rim."""
    return weights * np.outer(_bell(weights.sum(axis=1)), _bell(weights.sum(axis=0)))


def _bell(profile: Floats) -> Floats:
    positions = np.arange(len(profile))
    squares = (positions - np.average(positions, weights=profile)) ** 2
    return np.exp(-squares / (3 * np.average(squares, weights=profile) + 1)).astype(np.float32)


def unit(vectors: NDArray[np.floating]) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def token_of_pixel(grid: Floats, shape: tuple[int, ...]) -> NDArray[np.intp]:
    rows, columns, _ = grid.shape
    return nearest_cells(shape[0], rows)[:, None] * columns + nearest_cells(shape[1], columns)
