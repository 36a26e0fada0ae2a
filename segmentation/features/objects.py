"""What kind of thing a region shows: the mean over its pixels of the encoder's final tokens."""

from functools import partial

import numpy as np

from segmentation.features.feature import Feature, Floats, area_weighted_mean
from segmentation.features.tokens import region_means, unit, weighted_mean
from segmentation.scene import Scene
from segmentation.sight import LARGE, USUAL, Sight

_LOOKS_REMOVED = 0.5
_CONTRAST_SCALE = 0.2  # The lead in cosine that makes a token count e times as much.


def _prepare(sight: Sight, scene: Scene) -> Floats:
    """Unit tokens that stress what the last layer adds: more of a thing's kind, less of its looks."""
    tokens = scene.tokens(*sight)
    return unit(unit(tokens.last) - np.float32(_LOOKS_REMOVED) * unit(tokens.penultimate))


def _pool(grid: Floats, weights: Floats) -> Floats:
    """The mean under the weights, leaning towards the thing that they were drawn around.

    A box always holds some background. That lies near its rim, and usually goes on outside it.
    """
    inside = weighted_mean(grid, weights)
    if weights.min() == 1:
        return inside
    lead = np.einsum("rcd,d->rc", grid, unit(inside) - unit(weighted_mean(grid, 1 - weights)))
    return weighted_mean(grid, _towards_centre(weights), np.exp(lead / _CONTRAST_SCALE))


def _towards_centre(weights: Floats) -> Floats:
    return weights * np.outer(_bell(weights.sum(axis=1)), _bell(weights.sum(axis=0)))


def _bell(profile: Floats) -> Floats:
    """A bell around the profile's centre of mass. Over a box it falls to 1/e at the rim."""
    positions = np.arange(len(profile))
    squares = (positions - np.average(positions, weights=profile)) ** 2
    return np.exp(-squares / (3 * np.average(squares, weights=profile) + 1)).astype(np.float32)


def objects_feature(sight: Sight) -> Feature:
    return Feature(
        partial(_prepare, sight),
        _pool,
        region_means,
        size=sight.width,
        version=2,
        dtype=np.float16,
        model=sight.model,
        fine=sight.fine,
        normalisation="whiten",
        smooths_drawn_parts=True,
        glue=area_weighted_mean,
    )


OBJECTS = objects_feature(USUAL)
OBJECTS_LARGE = objects_feature(LARGE)
