import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.sparse.csgraph import connected_components
from skimage.segmentation import find_boundaries

from segmentation.regions import RegionMap, box_weights
from tests.segmentation.trees import trees

quick = settings(derandomize=True, deadline=None, max_examples=40)
STRIPES = RegionMap.from_merges(np.array([[0, 1, 2, 3]]), [(0, 1), (2, 3), (4, 5)])


@quick
@given(trees())
def test_leaves_come_first_then_inner_nodes_in_merge_order(tree):
    regions, inner = tree
    masks = [regions.labels == leaf for leaf in range(regions.n_leaves)] + inner
    assert regions.is_tree
    assert regions.n_regions == len(masks)
    for region, mask in enumerate(masks):
        assert mask.any()
        assert_array_equal(regions.mask([region]), mask)
        assert regions.region_of(np.unique(regions.labels[mask]).tolist()) == region


@quick
@given(trees())
def test_geometry_agrees_with_pixel_coordinates(tree):
    regions, _ = tree
    height, width = regions.labels.shape
    for region, geometry in enumerate(regions.geometry()):
        y, x = np.nonzero(regions.mask([region]))
        box = [x.min() / width, y.min() / height, (x.max() + 1) / width, (y.max() + 1) / height]
        rest = [len(x) / (width * height), (x.mean() + 0.5) / width, (y.mean() + 0.5) / height]
        assert_allclose(geometry, box + rest, atol=1e-6)


@quick
@given(trees(), st.data())
def test_groups_are_the_connected_components_of_touching(tree, data):
    regions, _ = tree
    chosen = data.draw(st.lists(st.integers(0, regions.n_regions - 1), min_size=1, max_size=5))
    unique = np.unique(chosen)
    masks = [regions.mask([region]) for region in unique]
    touch = np.array([[(ndimage.binary_dilation(a) & b).any() for a in masks] for b in masks])
    n, component = connected_components(touch)
    assert regions.touching_groups(chosen) == sorted(unique[component == k].tolist() for k in range(n))


@quick
@given(trees(), st.integers(1, 25))
def test_a_cut_undoes_the_last_merges(tree, n):
    regions, inner = tree
    expected = regions.labels.astype(int)
    for number, mask in enumerate(inner[: max(regions.n_leaves - n, 0)], 1000):
        expected[mask] = number
    cut = regions.cut(n)
    assert cut.n_regions == cut.n_leaves == min(n, regions.n_leaves)
    assert (
        len(set(zip(cut.labels.flat, expected.flat, strict=True))) == cut.n_leaves == len(np.unique(expected))
    )


@quick
@given(trees())
def test_edges_are_white_on_both_sides_of_a_boundary(tree):
    regions, _ = tree
    black = np.zeros((*regions.labels.shape, 3), np.uint8)
    assert_array_equal(regions.with_edges(black).min(axis=2) == 255, find_boundaries(regions.labels))
    assert not black.any()


def test_labels_scale_to_another_size():
    assert STRIPES.labels_at(2, 8).tolist() == [[0, 0, 1, 1, 2, 2, 3, 3]] * 2


@pytest.mark.parametrize("leaves", [[], [1, 2], [0, 3], [0, 1, 2], [9]])
def test_other_sets_of_leaves_are_no_region(leaves):
    assert STRIPES.region_of(leaves) is None


@pytest.mark.parametrize("region", [-1, 7])
def test_an_unknown_region_is_refused(region):
    with pytest.raises(ValueError, match=f"no region {region}"):
        STRIPES.mask([region])


def test_a_flat_map_holds_256_leaves_and_no_more():
    regions = RegionMap.flat(np.arange(256).reshape(16, 16))
    assert (regions.n_leaves, regions.n_regions, regions.is_tree) == (256, 256, False)
    assert regions.leaves_of([255]) == [255]
    with pytest.raises(ValueError, match="at most 256"):
        RegionMap.flat(np.arange(257)[None])


def test_box_weights_are_the_covered_share_of_each_pixel():
    assert_allclose(box_weights([0.125, 0, 0.75, 0.75], (2, 4)), [[0.5, 1, 1, 0], [0.25, 0.5, 0.5, 0]])


@settings(derandomize=True)
@given(st.floats(0, 1, exclude_max=True), st.floats(0, 1, exclude_max=True))
def test_the_tiniest_box_selects_its_pixel(x, y):
    weights = box_weights([x, y, np.nextafter(x, 1), np.nextafter(y, 1)], (30, 47))
    [[row, column]] = np.argwhere(weights)
    assert abs(column + 0.5 - 47 * x) <= 0.501
    assert abs(row + 0.5 - 30 * y) <= 0.501


@pytest.mark.parametrize("box", [[0.5, 0, 0.5, 1], [0.6, 0.6, 0.4, 0.4], [2, 2, 3, 3]])
def test_a_box_without_area_selects_nothing(box):
    assert not box_weights(box, (5, 5)).any()


@quick
@given(trees(), st.data())
def test_runs_spell_out_the_map_and_cross_no_cut(tree, data):
    regions, _ = tree
    width = regions.labels.shape[1]
    cuts = np.array(data.draw(st.lists(st.integers(0, width - 1), max_size=3)), np.intp)
    leaves, rows, columns, lengths = regions.runs(cuts)
    assert_array_equal(leaves.repeat(lengths), regions.labels.ravel())
    assert_array_equal(rows * width + columns, lengths.cumsum() - lengths)
    for cut in [*cuts, width]:
        assert not ((columns < cut) & (cut < columns + lengths)).any()
