"""What kind of thing a region shows: the mean over its pixels of the encoder's final tokens.

Products use einsum because BLAS would start threads of its own, on other workers' cores.
"""

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Feature, Floats, area_weighted_mean
from segmentation.regions import RegionMap, nearest_cells
from segmentation.scene import Scene

_MODEL = "dinov2-small"
_LOOKS_REMOVED = 0.5
_CONTRAST_SCALE = 0.2  # The lead in cosine that makes a token count e times as much.


def _prepare(scene: Scene) -> Floats:
    """Unit tokens that stress what the last layer adds: more of a thing's kind, less of its looks."""
    tokens = scene.tokens(_MODEL)
    return _unit(_unit(tokens.last) - np.float32(_LOOKS_REMOVED) * _unit(tokens.penultimate))


def _pool_regions(grid: Floats, region_map: RegionMap) -> Floats:
    tokens = grid.reshape(-1, grid.shape[2])
    counts = region_map.count_cells(_token_of_pixel(grid, region_map.labels.shape), len(tokens))
    sums = region_map.sum_leaves(np.einsum("lt,td->ld", counts.astype(np.float32), tokens))
    return (sums / region_map.sum_leaves(counts.sum(axis=1, keepdims=True))).astype(np.float32)


def _pool(grid: Floats, weights: Floats) -> Floats:
    """The mean under the weights, leaning towards the thing that they were drawn around.

    A box always holds some background. That lies near its rim, and usually goes on outside it.
    """
    tokens = grid.reshape(-1, grid.shape[2])
    cells = _token_of_pixel(grid, weights.shape).ravel()

    def mean(pixel_weights: Floats, emphasis: Floats | float = 1.0) -> Floats:
        return area_weighted_mean(tokens, np.bincount(cells, pixel_weights.ravel(), len(tokens)) * emphasis)

    if weights.min() == 1:
        return mean(weights)
    lead = np.einsum("td,d->t", tokens, _unit(mean(weights)) - _unit(mean(1 - weights)))
    centrality = np.outer(_bell(weights.sum(axis=1)), _bell(weights.sum(axis=0)))
    return mean(weights * centrality, np.exp(lead / _CONTRAST_SCALE))


def _bell(profile: Floats) -> Floats:
    """A bell around the profile's centre of mass. Over a box it falls to 1/e at the rim."""
    positions = np.arange(len(profile))
    squares = (positions - np.average(positions, weights=profile)) ** 2
    return np.exp(-squares / (3 * np.average(squares, weights=profile) + 1)).astype(np.float32)


def _unit(vectors: NDArray[np.floating]) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _token_of_pixel(grid: Floats, shape: tuple[int, ...]) -> NDArray[np.intp]:
    rows, columns, _ = grid.shape
    return nearest_cells(shape[0], rows)[:, None] * columns + nearest_cells(shape[1], columns)


OBJECTS = Feature(
    _prepare,
    _pool,
    _pool_regions,
    size=384,
    version=1,
    dtype=np.float16,
    model=_MODEL,
    normalisation="whiten",
    glue=area_weighted_mean,
)
