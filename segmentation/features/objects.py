"""What kind of thing a region shows: the mean of the last layer's tokens over its pixels.

Products use einsum because BLAS would start threads of its own, on other workers' cores.
"""

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Feature, Floats, area_weighted_mean
from segmentation.regions import RegionMap, nearest_cells
from segmentation.scene import Scene

_MODEL = "dinov2-small"


def _unit_tokens(scene: Scene) -> Floats:
    grid = scene.tokens(_MODEL).last
    return grid / np.linalg.norm(grid, axis=2, keepdims=True)


def _pool_regions(grid: Floats, region_map: RegionMap) -> Floats:
    tokens = grid.reshape(-1, grid.shape[2])
    counts = region_map.count_cells(_token_of_pixel(grid, region_map.labels.shape), len(tokens))
    sums = region_map.sum_leaves(np.einsum("lt,td->ld", counts.astype(np.float32), tokens))
    return (sums / region_map.sum_leaves(counts.sum(axis=1, keepdims=True))).astype(np.float32)


def _pool(grid: Floats, weights: Floats) -> Floats:
    """The mean under the weights, leaning towards tokens that are more like the inside than the outside.

    A box always holds some background, and that background usually goes on outside it.
    """
    tokens = grid.reshape(-1, grid.shape[2])
    cells = _token_of_pixel(grid, weights.shape).ravel()
    inside = np.bincount(cells, weights.ravel(), len(tokens))
    outside = np.bincount(cells, 1 - weights.ravel(), len(tokens))
    if outside.any():
        contrast = _direction(area_weighted_mean(tokens, inside)) - _direction(
            area_weighted_mean(tokens, outside)
        )
        inside = inside / (1 + np.exp(-np.einsum("td,d->t", tokens, contrast) / 0.1))
    return area_weighted_mean(tokens, inside)


def _direction(vector: Floats) -> Floats:
    return vector / np.linalg.norm(vector)


def _token_of_pixel(grid: Floats, shape: tuple[int, ...]) -> NDArray[np.intp]:
    rows, columns, _ = grid.shape
    return nearest_cells(shape[0], rows)[:, None] * columns + nearest_cells(shape[1], columns)


OBJECTS = Feature(
    _unit_tokens,
    _pool,
    _pool_regions,
    size=384,
    version=1,
    dtype=np.float16,
    model=_MODEL,
    normalisation="whiten",
    glue=area_weighted_mean,
)
