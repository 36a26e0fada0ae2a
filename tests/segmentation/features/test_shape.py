import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage.draw import polygon2mask

from segmentation.features.shape_kernels import contours
from tests.segmentation.features.drawing import of_mask

ELL = np.array([-2 - 2j, -2j, 1j, 2 + 1j, 2 + 2j, -2 + 2j])
SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
CIRCLE = np.exp(2j * np.pi * np.arange(90) / 90)


def drawn(corners, scale=40, degrees=0, at=150.5 + 150.5j):
    points = corners * scale * np.exp(1j * np.radians(degrees)) + at
    return polygon2mask((300, 320), np.column_stack([points.imag, points.real]))


def test_a_circle_is_the_first_harmonic():
    assert_allclose(of_mask("fourier", drawn(CIRCLE)), np.eye(16)[0], atol=0.01)


def test_a_square_has_every_fourth_harmonic_falling_as_its_square():
    harmonics = np.array([1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6, 7, -7, 8, -8])
    expected = (harmonics % 4 == 1) / harmonics**2
    assert_allclose(of_mask("fourier", drawn(SQUARE)), expected / np.linalg.norm(expected), atol=0.005)


@pytest.mark.parametrize("degrees", [0, 17, 45, 90, 200])
@pytest.mark.parametrize("scale", [15, 45])
def test_fourier_ignores_position_scale_and_rotation(scale, degrees):
    ell = of_mask("fourier", drawn(ELL))
    assert np.linalg.norm(of_mask("fourier", drawn(ELL, scale, degrees, 170.3 + 140.6j)) - ell) < 0.04
    assert np.linalg.norm(of_mask("fourier", drawn(SQUARE, scale, degrees)) - ell) > 0.3


def test_fourier_ignores_holes_and_smaller_pieces():
    mask = drawn(ELL) & ~drawn(CIRCLE, 10, at=110 + 150j)
    mask[:9, :9] = mask[-9:, -9:] = True
    assert_allclose(of_mask("fourier", mask), of_mask("fourier", drawn(ELL)))


@pytest.mark.parametrize("seed", range(20))
def test_a_contour_encloses_the_largest_piece_with_its_holes(seed):
    mask = np.random.default_rng(seed).random((9, 11)) < 0.45
    pieces, n = ndimage.label(mask, np.ones((3, 3)))
    expected = max(ndimage.binary_fill_holes(pieces == piece + 1).sum() for piece in range(n))
    points = contours(mask.astype(np.uint8), np.array([[1, 2]], np.uint16), 4096)[0]
    assert (points.conj() * np.roll(points, -1)).imag.sum() / 2 == pytest.approx(expected, abs=0.05)


def test_a_disc_fills_the_shape_histogram_evenly():
    assert_allclose(of_mask("shape_histogram", drawn(CIRCLE, 100)), 1 / 32, atol=0.01)


def test_the_shape_histogram_is_the_share_of_pixels_in_each_shell_and_sector():
    y, x = np.nonzero(drawn(ELL, degrees=20))
    points = x - x.mean() + 1j * (y - y.mean())
    squares = np.abs(points) ** 2
    shells = np.minimum(2 * squares // squares.mean(), 3)
    expected = np.bincount(
        (8 * shells + np.angle(points) // (np.pi / 4) % 8).astype(int), minlength=32
    ) / len(x)
    for mask in (drawn(ELL, degrees=20), drawn(ELL, 17, degrees=20, at=70 + 200j)):
        assert_allclose(of_mask("shape_histogram", mask), expected, atol=0.01)


def test_extreme_points_are_where_the_contour_touches_its_box():
    mask = [
        [0, 1, 0, 0, 0],
        [1, 1, 1, 0, 0],
        [1, 1, 1, 1, 1],
        [0, 0, 1, 1, 0],
    ]
    expected = [0.2, 0.4, 0.4, 0.8, 0.25, 0.75, 0.5, 0.75]
    assert_allclose(of_mask("extreme_points", mask), expected)
    assert_allclose(of_mask("extreme_points", np.pad(np.kron(mask, np.ones((3, 3))), (7, 2))), expected)


@pytest.mark.parametrize("name", ["fourier", "shape_histogram", "extreme_points"])
def test_a_soft_mask_has_the_shape_of_its_stronger_half(name):
    weights = np.where(drawn(ELL), 0.6, 0.4)
    weights[150, 110] = 1
    assert_allclose(of_mask(name, weights), of_mask(name, drawn(ELL)))
