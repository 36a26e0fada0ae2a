import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data
from skimage.color import rgb2luv
from skimage.measure import label

from segmentation.scene import Scene
from segmentation.segmenters.jseg import segment
from segmentation.segmenters.jseg.filtering import luv_planes, peer_group_filter
from segmentation.segmenters.jseg.growing import grow
from segmentation.segmenters.jseg.j_images import j_image
from segmentation.segmenters.jseg.quantising import class_map, palette
from segmentation.segmenters.jseg.seeds import valleys

COLOURS = np.array([[200, 40, 40], [40, 200, 40], [40, 40, 200], [200, 200, 40]], np.uint8)


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def assert_matches(labels, truth, share):
    shared = np.zeros((truth.max() + 1, labels.max() + 1))
    np.add.at(shared, (truth, labels), 1)
    assert sorted(shared.argmax(axis=1)) == list(range(shared.shape[1]))
    assert shared.max(axis=1).sum() / truth.size > share


def plain_j(window):
    def scatter(points):
        return ((points - points.mean(axis=0)) ** 2).sum()

    points = np.argwhere(np.hypot(*np.mgrid[-4:5, -4:5]) <= 4.5)
    classes = window[tuple(points.T)]
    within = sum(scatter(points[classes == own]) for own in set(classes))
    return (scatter(points) - within) / within


@pytest.mark.parametrize(("shape", "n_classes"), [((1, 1), 1), ((3, 70), 2), ((14, 11), 16), ((9, 9), 1)])
def test_j_image_agrees_with_the_definition(shape, n_classes):
    classes = np.random.default_rng(1).integers(0, n_classes, shape, np.uint8)
    classes[:, : shape[1] // 3] = 0
    windows = sliding_window_view(np.pad(classes, 4, mode="symmetric"), (9, 9))
    assert_allclose(j_image(classes), [[plain_j(window) for window in row] for row in windows], atol=1e-5)


def test_luv_agrees_with_scikit_image():
    pixels = noise(40, 40)
    pixels[0, :2] = [[0] * 3, [255] * 3]
    assert_allclose(luv_planes(Scene(pixels)).transpose(1, 2, 0), rgb2luv(pixels), atol=0.5)


def test_peer_groups_agree_with_fishers_criterion():
    luv = np.random.default_rng(2).uniform(0, 100, (3, 8, 20)).astype(np.float32)
    smooth, roughness = peer_group_filter(luv)
    for row, column in np.ndindex(6, 18):
        window = luv[:, row : row + 3, column : column + 3].reshape(3, 9).T
        distances = np.linalg.norm(window - window[4], axis=1)
        ranked = np.sort(distances)
        n = min(range(1, 9), key=lambda k: k * ranked[:k].var() + (9 - k) * ranked[k:].var())
        assert_allclose(smooth[:, row + 1, column + 1], window[distances.argsort()[:n]].mean(axis=0), 1e-5)
        assert roughness[row + 1, column + 1] == pytest.approx(ranked[n - 1], 1e-5)


def test_each_noisy_colour_becomes_one_class():
    truth = np.random.default_rng(3).integers(0, 4, (60, 60))
    luv = luv_planes(Scene(COLOURS[truth] + noise(60, 60) % 5))
    assert_matches(class_map(luv, palette(luv, np.zeros((60, 60), np.float32))), truth, 0.9999)


def test_large_valleys_grow_until_they_meet_on_the_ridge():
    j = np.tile(np.interp(np.arange(40), [0, 28, 39], [0, 1, 0]), (20, 1)).astype(np.float32)
    j[10, 24:26] = 0  # Too small for a seed.
    labels = grow(valleys(j, np.zeros(j.shape, np.int32)), j)
    assert labels.max() == 1
    assert (labels[:, :28] == 0).all()
    assert (labels[:, 29:] == 1).all()


@pytest.mark.parametrize("side", [100, 200, 448])
def test_textures_of_the_same_mean_colour_separate(side):
    truth = (np.hypot(*(np.mgrid[:side, :side] - side / 2)) < side / 3).astype(int)
    pairs = np.array([[[200, 40, 40], [40, 200, 200]], [[40, 40, 200], [200, 200, 40]]], np.uint8)
    pixels = pairs[truth, np.random.default_rng(4).integers(0, 2, truth.shape)]
    assert_matches(segment(Scene(pixels)).labels, truth, 0.98)


def test_boundaries_between_flat_colours_are_found_to_the_pixel():
    truth = 2 * (np.arange(299) > 110)[:, None] + (np.arange(448) > 301)
    assert_matches(segment(Scene(COLOURS[truth])).labels, truth, 0.993)


@pytest.mark.parametrize("shape", [(1, 1), (7, 448), (448, 1), (299, 448)])
def test_a_flat_colour_is_one_region_whatever_is_wanted(shape):
    assert segment(Scene(np.full((*shape, 3), 77, np.uint8)), 5).n_regions == 1


def test_noise_is_one_texture():
    assert segment(Scene(noise(299, 448))).n_regions == 1


def test_a_photo_has_a_few_regions_and_the_same_on_every_run():
    first, second = (segment(Scene(data.astronaut())) for _ in range(2))
    assert 5 <= first.n_regions <= 40
    assert_array_equal(first.labels, second.labels)


@pytest.mark.parametrize("n", [1, 7, 200])
def test_the_wanted_count_is_met(n):
    assert segment(Scene(data.astronaut()), n).n_regions == n


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from([1, 2, 7, 129, 448]), st.integers(1, 150), st.integers(1, 30), st.booleans())
def test_any_image_is_divided_into_connected_regions(height, width, block, turned):
    pixels = noise(height, width, block)[np.arange(height) // block][:, np.arange(width) // block]
    pixels = pixels.swapaxes(0, 1) if turned else pixels
    region_map = segment(Scene(pixels))
    assert region_map.labels.shape == pixels.shape[:2]
    assert label(region_map.labels, background=-1, connectivity=1).max() == region_map.n_regions
