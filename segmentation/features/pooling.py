"""Three ways to pool: count pixels by bin, average a map, or measure an outline.

Each has a function for (H, W) weights and one for all the regions of a map. The kernels are imported
on first use, here and in the features, as numba takes a while to load.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Feature, Floats
from segmentation.regions import RegionMap
from segmentation.scene import Scene


class Bins(NamedTuple):
    of_pixel: NDArray[np.integer]  # (H, W)
    n_bins: int


class Grid(NamedTuple):
    """A vector for each square cell of an image. The last cells may reach past its edges."""

    values: Floats  # (rows, columns, size)
    cell_px: int


def histogram(bins: Bins, weights: Floats) -> Floats:
    counts = np.bincount(bins.of_pixel.ravel(), weights.ravel(), bins.n_bins)
    return (counts / counts.sum()).astype(np.float32)


def region_histograms(bins: Bins, region_map: RegionMap) -> Floats:
    counts = region_map.sum_leaves(region_map.count_cells(bins.of_pixel, bins.n_bins))
    return (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)


# From labels, weights and the number of leaves to each leaf's weighted sums, and lastly its weight.
LeafSums = Callable[[NDArray[np.uint8], Floats, int], NDArray[np.float64]]


def weighted_mean(leaf_sums: LeafSums, weights: Floats) -> NDArray[np.float64]:
    sums = leaf_sums(np.zeros(weights.shape, np.uint8), np.ascontiguousarray(weights), 1)[0]
    return sums[:-1] / sums[-1]


def region_means(leaf_sums: LeafSums, region_map: RegionMap) -> NDArray[np.float64]:
    labels = _labels(region_map)
    sums = region_map.sum_leaves(leaf_sums(labels, np.ones(labels.shape, np.float32), region_map.n_leaves))
    return sums[:, :-1] / sums[:, -1:]


def grid_mean(grid: Grid, weights: Floats) -> Floats:
    return weighted_mean(_grid_sums(grid), weights).astype(np.float32)


def region_grid_means(grid: Grid, region_map: RegionMap) -> Floats:
    return region_means(_grid_sums(grid), region_map).astype(np.float32)


def hard_mask(weights: Floats) -> NDArray[np.bool_]:
    """What a soft mask's outline encloses: the pixels with at least half of the greatest weight."""
    return weights >= weights.max() / 2


def shape_feature(
    measure: Callable[[NDArray[np.uint8], NDArray[np.uint16]], Floats], *, size: int, version: int
) -> Feature:
    """A feature that ignores the colours, from a function of labels and spans as in `RegionMap`."""

    def pool(_: None, weights: Floats) -> Floats:
        return measure(hard_mask(weights).astype(np.uint8, order="C"), np.array([[1, 2]], np.uint16))[0]

    def pool_regions(_: None, region_map: RegionMap) -> Floats:
        return measure(_labels(region_map), region_map.spans)

    return Feature(_nothing, pool, pool_regions, size=size, version=version)


def lab(scene: Scene) -> Floats:
    """The scene's one set of (3, H, W) Lab planes."""
    from segmentation.lab import lab_planes

    return scene.prepared(lab_planes)


def _grid_sums(grid: Grid) -> LeafSums:
    from segmentation.features.pixel_kernels import grid_sums

    return lambda labels, weights, n_leaves: grid_sums(*grid, labels, weights, n_leaves)


def _labels(region_map: RegionMap) -> NDArray[np.uint8]:
    return np.require(region_map.labels, requirements=["C", "W"])  # One layout, so kernels compile once.


def _nothing(scene: Scene) -> None:
    return None
