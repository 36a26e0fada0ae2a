import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.segmentation.features.drawing import of_mask


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bounding_box", [0.1, 0.2, 0.6, 0.5]),
        ("extent", [0.5, 0.3]),
        ("area", [0.15]),
        ("centroid", [0.35, 0.35]),
    ],
)
def test_a_rectangle_is_measured_in_fractions_of_the_image(name, expected):
    mask = np.zeros((10, 20))
    mask[2:5, 2:12] = 1
    assert_allclose(of_mask(name, mask), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("bounding_box", [0, 0, 0.5, 1]), ("extent", [0.5, 1]), ("area", [0.5]), ("centroid", [0.3125, 0.5])],
)
def test_a_faint_pixel_counts_by_its_weight_but_stays_outside_the_box(name, expected):
    assert_allclose(of_mask(name, [[1, 0.75, 0, 0.25]]), expected, atol=1e-6)
