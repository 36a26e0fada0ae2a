"""What kind of thing a region shows: the mean over its pixels of the encoder's final tokens."""

from collections.abc import Callable
from functools import partial

import numpy as np

from segmentation.encoder import Tokens
from segmentation.features.feature import Feature, Floats, area_weighted_mean
from segmentation.features.tokens import region_means, unit, weighted_mean
from segmentation.scene import Scene
from segmentation.sight import LARGE, USUAL, Sight

_LOOKS_REMOVED = 0.5
_CONTRAST_SCALE = 0.2  # The lead in cosine that makes a token count e times as much.
_CLOSE_UP_TOKENS = 144
_CLOSE_UP_MARGIN = 0.35  # Around the part's box, as a share of its mean side.
_CLOSE_UP_WEIGHT = 1.5  # For the smallest part, beside its tokens in the whole photo. It falls to 0...
_CLOSE_UP_AREA = 0.12  # ...for a box of this share of the photo, which has about as many tokens there.


def _prepare(sight: Sight, scene: Scene) -> Floats:
    return _kinds(scene.tokens(*sight))


def _kinds(tokens: Tokens) -> Floats:
    """Unit tokens that stress what the last layer adds: more of a thing's kind, less of its looks."""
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


def _pool_closely(model: str, prepare: Callable[[Scene], Floats], scene: Scene, weights: Floats) -> Floats:
    """A small thing has few tokens in its photo, so those of a close-up join them."""
    in_place = _pool(scene.prepared(prepare), weights)
    rows, columns = (np.flatnonzero(weights.any(axis=axis)) for axis in (1, 0))
    area = int((rows[-1] + 1 - rows[0]) * (columns[-1] + 1 - columns[0]))
    share = _CLOSE_UP_WEIGHT * (1 - area / weights.size / _CLOSE_UP_AREA)
    if share <= 0:
        return in_place
    margin = round(_CLOSE_UP_MARGIN * area**0.5)
    crop = tuple(slice(max(span[0] - margin, 0), span[-1] + 1 + margin) for span in (rows, columns))
    close_up = _pool(_kinds(scene.encode(model, scene.pixels[crop], _CLOSE_UP_TOKENS)), weights[crop])
    return area_weighted_mean(np.array([in_place, close_up]), np.array([1, share]))


def _towards_centre(weights: Floats) -> Floats:
    return weights * np.outer(_bell(weights.sum(axis=1)), _bell(weights.sum(axis=0)))


def _bell(profile: Floats) -> Floats:
    """A bell around the profile's centre of mass. Over a box it falls to 1/e at the rim."""
    positions = np.arange(len(profile))
    squares = (positions - np.average(positions, weights=profile)) ** 2
    return np.exp(-squares / (3 * np.average(squares, weights=profile) + 1)).astype(np.float32)


def objects_feature(sight: Sight) -> Feature:
    prepare = partial(_prepare, sight)
    return Feature(
        prepare,
        _pool,
        region_means,
        size=sight.width,
        version=2,
        dtype=np.float16,
        model=sight.model,
        fine=sight.fine,
        normalisation="whiten",
        finds_kinds=True,
        pool_closely=partial(_pool_closely, sight.model, prepare),
        glue=area_weighted_mean,
    )


OBJECTS = objects_feature(USUAL)
OBJECTS_LARGE = objects_feature(LARGE)
