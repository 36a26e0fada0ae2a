import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

from segmentation.features import FEATURES
from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS, kmeans

COLOURS = np.array([(220, 0, 0), (0, 0, 220), (0, 200, 0), (250, 250, 250), (0, 0, 0)], np.uint8)


def bands(order):
    return Scene(np.tile(COLOURS[order].repeat(16, axis=0), (32, 1, 1)))


@pytest.mark.parametrize("k", [2, 3, 5])
def test_there_is_one_region_for_each_colour_even_when_it_lies_in_pieces(k):
    region_map = kmeans.segment(bands([*range(k)] * 2), None)
    assert region_map.n_leaves == k
    assert_array_equal(region_map.labels, np.tile(region_map.labels[0, : 16 * k : 16].repeat(16), (32, 2)))


def test_texture_parts_areas_of_the_same_mean_colour():
    pixels = np.zeros((32, 64, 3), np.uint8)
    pixels[::2, :32] = pixels[:, 32::2] = 255
    labels = kmeans.segment(Scene(pixels), None).labels
    assert_array_equal(labels != labels[0, 0], np.tile(np.arange(64) >= 32, (32, 1)))


@pytest.mark.parametrize("wanted", [1, 3, 40])
def test_a_photo_gets_the_wanted_count(wanted):
    assert kmeans.segment(Scene(data.chelsea()), wanted).n_leaves == wanted


def test_a_colour_between_two_regions_belongs_to_both():
    ramp = np.tile(np.linspace(60, 200, 131).astype(np.uint8)[:, None], (9, 1, 3))
    scene = Scene(ramp)
    region_map = kmeans.segment(scene, 2)
    shares = kmeans.memberships(scene, region_map)

    assert_allclose(shares.sum(axis=0), 1, atol=1e-6)
    assert_array_equal(shares.argmax(axis=0), region_map.labels)
    dark = shares[region_map.labels[0, 0], 0]
    assert dark[32] > 0.99 > 0.8 > dark[64] > 0.2 > 0.01 > dark[98]


def test_fuzzy_regions_pool_with_memberships_that_are_computed_once(monkeypatch):
    scene, fuzzy, feature = Scene(data.chelsea()), SEGMENTERS["kmeans-fuzzy"], FEATURES["colour_histogram"]
    region_map, real, calls = fuzzy.segment(scene, 3), kmeans.memberships, []
    monkeypatch.setattr(kmeans, "memberships", lambda *given: calls.append(given) or real(*given))

    soft = fuzzy.describe(scene, region_map, feature)
    fuzzy.describe(scene, region_map, FEATURES["lab_moments"])
    assert len(calls) == 1
    assert np.ptp(soft, axis=0).sum() < np.ptp(feature.describe(scene, region_map), axis=0).sum()
    assert len(fuzzy.describe(scene, fuzzy.segment(scene, 4), feature)) == 4
