"""VisualSEEk's colour set: which colours a region has, and not how much of them (thesis chapter 6).

HSV is quantised as by Smith and Chang: 18 hues x 3 saturations x 3 values, and then 4 greys.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from segmentation.features.feature import Feature, Floats
from segmentation.features.pooling import Bins, histogram, region_histograms
from segmentation.regions import RegionMap
from segmentation.scene import Scene

_HUES, _COLOURS, _GREYS = 18, 162, 4
_LEAST_SHARE = 0.25  # Of the commonest colour's pixels, so that no set is empty.


@cache
def _bin_of_colour() -> NDArray[np.uint8]:
    """The bin of each RGB colour of five bits a channel."""
    colours = (np.indices((32, 32, 32)).reshape(3, -1).T * 255 // 31).astype(np.uint8)
    hue, saturation, value = np.asarray(Image.fromarray(colours[None]).convert("HSV"), int)[0].T
    hue = np.rint(hue * _HUES / 255).astype(int) % _HUES  # Pure colours lie in the middle of their bins.
    # The lowest fifth of saturation or of value has no hue to speak of.
    saturation_step, value_step = (saturation - 52) // 68, (value - 52) // 68
    grey = (saturation_step < 0) | (value_step < 0)
    return np.where(grey, _COLOURS + value // 64, 9 * hue + 3 * saturation_step + value_step).astype(np.uint8)


def _bins(scene: Scene) -> Bins:
    levels = (scene.pixels >> 3).astype(np.uint16)
    colours = levels[..., 0] << 10 | levels[..., 1] << 5 | levels[..., 2]
    return Bins(_bin_of_colour().take(colours), _COLOURS + _GREYS)


def _members(shares: Floats) -> Floats:
    return (shares >= _LEAST_SHARE * shares.max(axis=-1, keepdims=True)).astype(np.float32)


def _pool(bins: Bins, weights: Floats) -> Floats:
    return _members(histogram(bins, weights))


def _pool_regions(bins: Bins, region_map: RegionMap) -> Floats:
    return _members(region_histograms(bins, region_map))


def _similarity() -> NDArray[np.float64]:
    """How alike each two bins are, by their distance in the HSV cone."""
    hue, saturation, value = np.indices((_HUES, 3, 3)).reshape(3, -1)
    height = (86 + 68 * value) / 255
    chroma = height * (86 + 68 * saturation) / 255 * np.exp(2j * np.pi * hue / _HUES)
    chroma, height = np.pad(chroma, (0, _GREYS)), np.append(height, (np.arange(_GREYS) + 0.5) / _GREYS)
    return np.exp(-3 * np.hypot(np.abs(chroma[:, None] - chroma), height[:, None] - height))


COLOUR_SET = Feature(
    _bins,
    _pool,
    _pool_regions,
    size=_COLOURS + _GREYS,
    version=1,
    dtype=np.float16,
    quadratic_form=_similarity(),
)
