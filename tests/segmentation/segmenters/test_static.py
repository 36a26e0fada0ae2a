import numpy as np
import pytest

from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS


@pytest.mark.parametrize("shape", [(200, 300), (300, 200)])
def test_static_regions_are_the_centre_then_the_corners_in_reading_order(shape):
    labels = SEGMENTERS["static"].segment(Scene(np.zeros((*shape, 3), np.uint8)), None).labels

    assert labels[shape[0] // 2, shape[1] // 2] == 0
    assert labels[[0, 0, -1, -1], [0, -1, 0, -1]].tolist() == [1, 2, 3, 4]
    ellipse = np.pi * 0.3**2
    areas = np.bincount(labels.ravel()) / labels.size
    assert areas == pytest.approx([ellipse, *[(1 - ellipse) / 4] * 4], abs=0.002)


def test_the_whole_image_is_one_region_however_many_are_wanted():
    pixels = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)
    assert SEGMENTERS["whole"].segment(Scene(pixels), 5).geometry().tolist() == [[0, 0, 1, 1, 1, 0.5, 0.5]]
