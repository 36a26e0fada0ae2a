import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from segmentation.jigsaw.blocks import feature_map
from segmentation.jigsaw.query import REACH, Roi
from segmentation.jigsaw.settings import Jigsaw
from segmentation.jigsaw.signatures import signatures
from segmentation.scene import Scene
from tests.segmentation.jigsaw.masks import MASKS, X, Y


def noise(height=200, width=300, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def test_a_whole_photo_has_the_numbers_that_it_was_indexed_with():
    scene, settings = Scene(noise(256, 384)), Jigsaw(signature=("lab", "contrast"), ranking=("hue",))
    vectors, boxes = signatures(feature_map(scene, settings.signature, 8), settings)

    roi = Roi(scene, np.ones((256, 384), np.float32), settings)

    assert_allclose(roi.core, boxes[4])
    assert_allclose(roi.signature, vectors[4], atol=1e-3)
    assert_allclose(roi.at(32).fvm, feature_map(scene, ["hue"], 8), atol=1e-3)
    assert (roi.at(16).fvm.shape, roi.at(16).top, roi.at(16).left) == ((16, 24, 2), 0, -4)
    assert roi.at(16) is roi.at(16)


def test_grey_values_are_weights():
    weights = np.where(X < 250, 0.5, 0.125).astype(np.float32)

    query = Roi(Scene(noise()), weights, Jigsaw()).at(16)

    assert_allclose(query.weights[:, [1, -2]], [[1, 0.25]] * 16)


@pytest.mark.parametrize("name", MASKS)
def test_awkward_masks_give_a_bounded_query_that_ignores_the_background(name):
    weights, pixels = MASKS[name], noise()
    elsewhere = np.where(weights[:, :, None] > 0, pixels, noise(seed=1))

    roi, other = (Roi(Scene(photo), weights, Jigsaw()) for photo in (pixels, elsewhere))

    assert np.isfinite(roi.signature).all()
    assert_array_equal(roi.signature, other.signature)
    assert_array_equal(roi.at(16).fvm, other.at(16).fvm)
    assert max(roi.at(16).weights.shape) <= (2 * REACH + 1) * 16
    assert roi.at(16).weights.sum() > 0


def test_a_rings_signature_has_the_rings_colour():
    pixels = np.where(MASKS["ring"][:, :, None], np.uint8([255, 0, 0]), np.uint8([0, 0, 255]))

    roi = Roi(Scene(pixels), MASKS["ring"], Jigsaw(signature=("rgb",)))

    assert_allclose(roi.signature, [100, 0, 0, 0, 0, 0] * 7, atol=0.1)


def test_blocks_lie_where_the_mask_is():
    pixels = np.dstack([Y, X // 2, 0 * X]).astype(np.uint8)
    weights = ((Y >= 40) & (Y < 104) & (X >= 100) & (X < 260)).astype(np.float32)
    roi = Roi(Scene(pixels), weights, Jigsaw(ranking=("rgb",)))

    query = roi.at(24)

    x0, y0, x1, _ = np.multiply(roi.core, [300, 200, 300, 200])
    rows, columns = np.nonzero(query.weights == 1)
    centres = (np.array([rows + query.top, columns + query.left]).T + 0.5) * (x1 - x0) / 24 + [y0, x0]
    assert_allclose(query.fvm[rows, columns, :2] * 2.55 * [1, 2] + [0.5, 1], centres, atol=1.5)
    assert query.weights.sum() * ((x1 - x0) / 24) ** 2 == pytest.approx(weights.sum(), rel=0.03)


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(ValueError, match="the mask's shape"):
        Roi(Scene(noise()), np.ones((3, 3), np.float32), Jigsaw())
