import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.segmentation.features.drawing import STRIPES_MIDDLE, greys, of_image, stripes


@pytest.mark.parametrize("name", ["gabor", "wavelet"])
def test_a_flat_colour_has_no_texture(name):
    assert_allclose(of_image(name, np.full((37, 50, 3), (200, 30, 90))), 0, atol=1e-3)


@pytest.mark.parametrize(("scale", "wavelength"), list(enumerate([5, 10, 20])))
@pytest.mark.parametrize("direction", range(6))
def test_the_gabor_filter_that_fits_a_wave_gives_the_root_of_its_amplitude(scale, wavelength, direction):
    vector = of_image("gabor", stripes(30 * direction, wavelength, amplitude=25), STRIPES_MIDDLE)
    assert vector[6 * scale + direction] == pytest.approx(5, rel=0.01)
    assert np.sort(vector)[-2] < 2.5


def test_gabor_texture_stays_where_it_is_in_the_image():
    pixels = greys(np.full((150, 201), 55))
    pixels[:, 100:] = stripes(0, 5, amplitude=25)[:, 100:]

    def amplitude(columns):
        weights = np.zeros((150, 201))
        weights[40:110, columns] = 1
        return of_image("gabor", pixels, weights)[0] ** 2

    assert amplitude(slice(0, 4)) < 0.1  # The opposite edge does not wrap around.
    assert amplitude(slice(96, 100)) == pytest.approx(7.5, abs=1)
    assert amplitude(slice(197, 201)) == pytest.approx(25, abs=0.5)


@pytest.mark.parametrize("level", range(3))
@pytest.mark.parametrize("band", range(3))
def test_stripes_and_checks_fill_one_wavelet_band(level, band):
    y, x = np.indices((32, 48)) >> level
    expected = np.zeros(9)
    expected[3 * level + band] = 50
    assert_allclose(of_image("wavelet", np.dstack([[y, x, y + x][band] % 2 * 255] * 3)), expected, atol=0.01)


def test_wavelet_energy_is_averaged_before_its_root_is_taken():
    pixels = np.zeros((8, 32, 3))
    pixels[::2, :8] = 255
    assert of_image("wavelet", pixels)[0] == pytest.approx(25, abs=0.01)


@pytest.mark.parametrize("direction", range(8))
def test_stripes_have_edges_in_one_direction(direction):
    vector = of_image("edge_histogram", stripes(22.5 * direction, 13, amplitude=40), STRIPES_MIDDLE)
    assert vector[direction] > 0.8
    assert vector[direction] + vector[8] > 0.99


def test_a_step_is_an_edge_two_pixels_wide_and_gentle_shading_is_none():
    step = greys(np.tile(np.repeat([30, 70], 10), (9, 1)))
    assert_allclose(of_image("edge_histogram", step), [0, 0, 0, 0, 0.1, 0, 0, 0, 0.9])
    assert of_image("edge_histogram", greys(np.tile(np.arange(20, 90), (9, 1))))[8] == 1
