import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.color import rgb2lab

from segmentation.features import FEATURES
from tests.segmentation.features.drawing import of_image

RED, GREEN, BLUE, BLACK, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (0, 0, 0), (255, 255, 255)


def test_the_histogram_shares_the_weight_among_the_cells_of_the_colour_cube():
    expected = np.zeros(64)
    expected[[48, 3, 0b00_01_10]] = 0.5, 0.125, 0.375
    assert_allclose(of_image("colour_histogram", [[RED, BLUE, (63, 64, 191)]], [[4, 1, 3]]), expected)


@pytest.mark.parametrize("name", ["colour_histogram", "colour_set"])
def test_the_quadratic_form_puts_red_nearer_to_orange_than_to_blue(name):
    def distance_to_red(colour):
        difference = of_image(name, [[RED]]) - of_image(name, [[colour]])
        return difference @ FEATURES[name].quadratic_form @ difference

    assert 0 < distance_to_red((255, 100, 0)) < 0.8 * distance_to_red(BLUE)


def test_half_black_and_half_white_has_a_lightness_of_50_give_or_take_50():
    assert_allclose(of_image("lab_moments", [[BLACK, WHITE]]), [50, 0, 0, 50, 0, 0, 0, 0, 0], atol=0.05)


def test_a_large_flat_image_has_no_variance():
    moments = of_image("lab_moments", np.full((336, 448, 3), RED))
    assert_allclose(moments, [53.24, 80.09, 67.20, 0, 0, 0, 0, 0, 0], atol=0.1)


def test_moments_are_the_weighted_mean_and_covariance():
    rng = np.random.default_rng(3)
    pixels, weights = rng.integers(0, 256, (20, 30, 3), np.uint8), rng.random((20, 30))
    lab = rgb2lab(pixels).reshape(-1, 3)
    covariances = np.cov(lab.T, aweights=weights.ravel(), bias=True)[np.triu_indices(3)]
    moments = of_image("lab_moments", pixels, weights)
    assert_allclose(moments[:3], np.average(lab, axis=0, weights=weights.ravel()), atol=0.05)
    assert_allclose(moments[3:] * np.abs(moments[3:]), covariances, rtol=0.01)


@pytest.mark.parametrize(
    ("colour", "member"),
    [
        (RED, 8),
        ((255, 0, 16), 8),
        ((90, 0, 0), 6),
        ((255, 170, 170), 2),
        (GREEN, 6 * 9 + 8),
        (BLUE, 12 * 9 + 8),
        ((30, 0, 0), 162),
        ((150, 155, 160), 164),
        (WHITE, 165),
    ],
)
def test_a_flat_colour_is_a_set_of_one(colour, member):
    assert np.flatnonzero(of_image("colour_set", [[colour]])).tolist() == [member]


def test_a_colour_set_ignores_amounts_and_leaves_out_traces():
    members = of_image("colour_set", [[RED, GREEN, BLUE]], [[10, 3, 2]])
    assert np.flatnonzero(members).tolist() == [8, 62]
    assert members.sum() == 2
