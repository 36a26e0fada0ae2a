"""What holds for every segmenter that needs no model."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage import data

from segmentation.features import FEATURES
from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS

pytestmark = pytest.mark.parametrize("name", [name for name, one in SEGMENTERS.items() if not one.model])


def noise(height, width):
    return np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)


IMAGES = {
    "one pixel": noise(1, 1),
    "tiny": noise(3, 2),
    "flat": np.full((70, 90, 3), (10, 200, 30), np.uint8),
    "row": noise(1, 448),
    "column": noise(448, 1),
    "strip": noise(7, 448),
    "noise": noise(101, 131),
    "photo": data.chelsea()[::3, ::3],
}


@pytest.mark.parametrize("n_leaves", [None, 1, 256])
@pytest.mark.parametrize("pixels", IMAGES.values(), ids=IMAGES)
def test_any_image_gets_a_full_map_and_the_same_one_again(name, pixels, n_leaves):
    segmenter, scene = SEGMENTERS[name], Scene(pixels)
    region_map = segmenter.segment(scene, n_leaves)

    assert region_map.labels.shape == pixels.shape[:2]
    assert np.unique(region_map.labels).tolist() == list(range(region_map.n_leaves))
    assert_array_equal(segmenter.segment(Scene(pixels.copy()), n_leaves).labels, region_map.labels)
    histograms = segmenter.describe(scene, region_map, FEATURES["colour_histogram"])
    assert histograms.sum(axis=1) == pytest.approx(np.ones(region_map.n_regions), abs=1e-5)


def test_a_flat_colour_is_one_region_unless_the_regions_are_static(name):
    segmenter = SEGMENTERS[name]
    assert segmenter.segment(Scene(IMAGES["flat"]), None).n_leaves == (segmenter.static_regions or 1)


@pytest.mark.parametrize("n_leaves", [0, 257])
def test_an_impossible_count_is_refused(name, n_leaves):
    with pytest.raises(ValueError, match="must be 1 to 256"):
        SEGMENTERS[name].segment(Scene(IMAGES["flat"]), n_leaves)
