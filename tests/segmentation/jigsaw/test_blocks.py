import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.color import rgb2lab

from segmentation.jigsaw.blocks import feature_map
from segmentation.jigsaw.settings import BLOCK_FEATURE_NAMES, grid_shape, map_size
from segmentation.scene import Scene

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
BLACK, WHITE = (0, 0, 0), (255, 255, 255)
Y, X = np.indices((256, 256))


def stripes(*colours):
    return np.array(colours, np.uint8)[X % len(colours)]


def grey(levels):
    return np.dstack([levels] * 3).astype(np.uint8)


def middle(pixels, name):
    return feature_map(Scene(pixels), [name], 8)[16, 16]


def lab(*colours):
    return rgb2lab(np.array(colours, np.uint8)).ravel()


@pytest.mark.parametrize("size", [(1, 1), (1, 448), (300, 7), (37, 51)])
def test_any_shape_gives_finite_numbers_on_labs_scale(size):
    pixels = np.random.default_rng(0).choice(np.uint8([0, 255]), (*size, 3))

    fvm = feature_map(Scene(pixels), BLOCK_FEATURE_NAMES, 10)

    assert fvm.shape == (*grid_shape(*size, 10), map_size(BLOCK_FEATURE_NAMES))
    assert fvm.dtype == np.float32
    assert abs(fvm).max() < 110


def test_each_block_has_its_own_means_in_the_order_asked_for():
    pixels = np.random.default_rng(0).integers(0, 256, (256, 384, 3), np.uint8)
    planes = np.dstack([pixels / 2.55, rgb2lab(pixels), pixels @ [0.299, 0.587, 0.114] / 2.55])

    fvm = feature_map(Scene(pixels), ["rgb", "lab", "intensity"], 8)

    assert_allclose(fvm, planes.reshape(32, 8, 48, 8, 7).mean(axis=(1, 3)), atol=0.1)


@pytest.mark.parametrize(
    ("name", "colours", "expected"),
    [
        ("hue", [GREEN], [-25, 43.3]),
        ("hue", [(255, 43, 0), (255, 0, 43)], [49.2, 0]),  # 10 and 350 degrees average to red, not cyan.
        ("hue", [WHITE, BLACK], [0, 0]),
        ("hsv", [(51, 51, 102)], [-25, -43.3, 50, 40]),
        ("chromaticity", [(100, 60, 40), (50, 30, 20)], [50, 30]),
        ("chromaticity", [BLACK], [33.3, 33.3]),
        ("fuzzy_histogram", [BLACK, WHITE], [50, 0, 0, 0, 0, 0, 0, 50]),
        ("fuzzy_histogram", [(51, 51, 51)], [0, 60, 40, 0, 0, 0, 0, 0]),  # 1.4 bins up.
        ("contrast", [(90, 90, 90)], [0]),
        ("contrast", [BLACK, WHITE], [100]),
        ("contrast", [BLACK, BLACK, BLACK, WHITE], [200 * (3 / 16) ** 0.5 / (7 / 3) ** 0.25]),
        ("dominant1", [BLUE, RED, RED, GREEN], lab(RED)),
        ("dominant2", [GREEN, BLUE, BLUE, RED, RED, RED, RED, RED], lab(RED, BLUE)),
        ("dominant3", [GREEN, BLUE, BLUE, RED, RED, RED, RED, RED], lab(RED, BLUE, GREEN)),
        ("dominant4", [BLUE, RED, RED, RED], lab(RED, BLUE, RED, RED)),
        ("dominant1", [BLUE, RED, (235, 0, 0), GREEN], (lab(RED) + lab((235, 0, 0))) / 2),
    ],
)
def test_a_feature_of_striped_blocks(name, colours, expected):
    assert_allclose(middle(stripes(*colours), name), expected, atol=0.75)


def test_coarseness_grows_with_the_grain():
    rng = np.random.default_rng(0)
    grains = [grey(rng.integers(0, 256, (256, 256))[Y // size, X // size]) for size in (1, 4, 8, 16, 64)]

    means = [feature_map(Scene(pixels), ["coarseness"], 8).mean() for pixels in grains]

    assert np.diff(means).min() > 5
    assert middle(grey(X * 0), "coarseness") == 100


def test_coarseness_agrees_with_its_definition():
    levels = np.random.default_rng(0).integers(0, 256, (256, 256))[Y // 5, X // 5]

    def difference(y, x, half):
        def box(row, column):
            return levels[row - half : row + half, column - half : column + half].mean()

        return max(abs(box(y, x - half) - box(y, x + half)), abs(box(y - half, x) - box(y + half, x)))

    pixels = [(y, x) for y in range(128, 136) for x in range(128, 136)]
    best = [max((difference(y, x, 2**level), level) for level in range(5))[1] for y, x in pixels]

    assert_allclose(middle(grey(levels), "coarseness"), 25 * np.mean(best))


def test_directionality_is_high_for_lines_at_any_angle_only():
    for phase in (X, Y, X + Y, X - 2 * Y):
        assert middle(grey(128 + 100 * np.sin(phase / 2)), "directionality") > 99
    assert middle(grey(128 + 100 * np.sin(X * np.pi / 4) * np.sin(Y * np.pi / 4)), "directionality") < 1
    assert middle(grey(X * 0), "directionality") == 0
