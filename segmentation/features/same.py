"""This very thing, on any background: the encoder's middle tokens beside the colours.

The middle layer still says how a patch looks, and little about what surrounds it.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Feature, Floats, area_weighted_mean
from segmentation.features.pooling import Bins, histogram, region_histograms
from segmentation.features.tokens import region_means, unit, weighted_mean
from segmentation.regions import RegionMap
from segmentation.scene import Scene
from segmentation.sight import FINE, USUAL, Sight

_COLOURS = 64
# Where the four bins along each opponent colour meet. Most colours are close to grey and a little warm,
# so an even RGB cube would leave most of its bins empty.
_OPPONENT_EDGES = (-12, 6, 28)

Prepared = tuple[Floats, Bins]


def _prepare(sight: Sight, last: float, scene: Scene) -> Prepared:
    tokens = scene.tokens(*sight)
    grid = unit(tokens.middle)
    if last:
        grid = unit(grid + np.float32(last) * unit(tokens.last))
    return grid, Bins(_colour_bins(scene.pixels), _COLOURS)


def _colour_bins(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Each pixel's cell among 4 x 4 x 4 of brightness, red against green, and yellow against blue."""
    red, green, blue = pixels.transpose(2, 0, 1).astype(np.int16, order="C")
    bins = ((red + 2 * green + blue) >> 8).astype(np.uint8)
    for opponent in (red - green, ((red + green) >> 1) - blue):
        bins *= 4
        for edge in _OPPONENT_EDGES:
            bins += opponent > edge
    return bins


def _join(colour: float, tokens: Floats, histograms: Floats) -> Floats:
    """The root keeps a few large bins from deciding the distance (Hellinger's)."""
    return np.concatenate([tokens, colour * np.sqrt(histograms)], axis=-1)


def _pool_regions(colour: float, prepared: Prepared, region_map: RegionMap) -> Floats:
    grid, bins = prepared
    return _join(colour, region_means(grid, region_map), region_histograms(bins, region_map))


def _pool(colour: float, prepared: Prepared, weights: Floats) -> Floats:
    grid, bins = prepared
    return _join(colour, weighted_mean(grid, weights), histogram(bins, weights))


def _glue(colour: float, vectors: NDArray[np.floating], areas: NDArray[np.number]) -> Floats:
    tokens, roots = np.hsplit(np.asarray(vectors, np.float32), [-_COLOURS])
    return _join(colour, area_weighted_mean(tokens, areas), area_weighted_mean((roots / colour) ** 2, areas))


def same_feature(sight: Sight, *, last: float, colour: float) -> Feature:
    """`last` is the length of the last layer's share of a token, and `colour` that of the colours' part."""
    return Feature(
        partial(_prepare, sight, last),
        partial(_pool, colour),
        partial(_pool_regions, colour),
        size=sight.width + _COLOURS,
        version=2,
        dtype=np.float16,
        model=sight.model,
        fine=sight.fine,
        normalisation="whiten",
        glue=partial(_glue, colour),
        verifies=True,
    )


SAME = same_feature(USUAL, last=0, colour=0.6)
# A fine token sees only a stroke or two, and marks share their inks. The last layer knows the whole mark.
SAME_FINE = same_feature(FINE, last=0.8, colour=0.3)
