import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data

from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS
from segmentation.segmenters.tree import _unit_tokens_at
from tests.segmentation.models import ENCODERS

segment = SEGMENTERS["tree"].segment
CAT = Scene(data.chelsea()[:, :448], ENCODERS)


@pytest.mark.parametrize(("wanted", "n_leaves"), [(None, 16), (1, 1), (2, 2), (256, 256)])
def test_it_gives_a_tree_of_connected_regions(wanted, n_leaves):
    regions = segment(CAT, wanted)
    assert regions.is_tree
    assert (regions.n_leaves, regions.n_regions) == (n_leaves, 2 * n_leaves - 1)
    assert (regions.labels.dtype, regions.labels.shape) == (np.uint8, CAT.pixels.shape[:2])
    assert {ndimage.label(regions.mask([region]))[1] for region in range(regions.n_regions)} == {1}


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (4, 3)])
def test_tokens_are_interpolated_as_scipy_does(shape):
    rng = np.random.default_rng(0)
    grid, points = rng.random((*shape, 6), np.float32), rng.random((50, 2))
    positions = (points * shape - 0.5).T
    expected = np.array([ndimage.map_coordinates(p.T, positions, order=1, mode="nearest") for p in grid.T])
    assert_allclose(_unit_tokens_at(grid, points).T, expected / np.linalg.norm(expected, axis=0), atol=1e-6)


def test_every_run_gives_the_same_tree():
    first, second = segment(CAT, None), segment(Scene(CAT.pixels.copy(), ENCODERS), None)
    assert_array_equal(first.labels, second.labels)
    assert_array_equal(first.spans, second.spans)


def test_fewer_leaves_are_a_cut_of_the_same_tree():
    assert_array_equal(segment(CAT, 40).cut(5).labels, segment(CAT, 5).labels)


def test_a_thing_on_a_textured_ground_is_one_region():
    rows, columns = np.mgrid[:300, :448]
    thing = np.hypot(rows - 140, columns - 290) < 85
    ground = (data.grass()[:300, :448, None] * [0.4, 0.8, 0.3]).astype(np.uint8)
    face = np.roll(CAT.pixels, 60, axis=1)
    regions = segment(Scene(np.where(thing[..., None], face, ground), ENCODERS), None)
    masks = [regions.mask([region]) for region in range(regions.n_regions)]
    assert max((mask & thing).sum() / (mask | thing).sum() for mask in masks) > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 3), (7, 448), (448, 1), (300, 448)])
@pytest.mark.parametrize("spread", [1, 256], ids=["flat", "noise"])
def test_odd_images_get_a_tree(shape, spread):
    pixels = np.random.default_rng(0).integers(0, spread, (*shape, 3), np.uint8)
    regions = segment(Scene(pixels, ENCODERS), None)
    assert regions.is_tree
    assert len(np.unique(regions.labels)) == regions.n_leaves == min(16, shape[0] * shape[1])


@pytest.mark.parametrize("wanted", [0, -1, 257])
def test_an_impossible_number_of_leaves_is_refused(wanted):
    with pytest.raises(ValueError, match="1 to 256"):
        segment(CAT, wanted)
