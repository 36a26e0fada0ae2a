"""What holds for every feature that needs no model."""

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

from segmentation.features import FEATURES
from segmentation.features.pooling import Grid, grid_mean
from segmentation.regions import RegionMap
from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS
from tests.segmentation.trees import trees

CLASSIC = [name for name, feature in FEATURES.items() if feature.model is None]


def noise(*shape):
    return Scene(np.random.default_rng(1).integers(0, 256, (*shape, 3), np.uint8))


def enlarged(region_map):
    """The same tree, with regions of more pixels than a shape samples, and edges that cut through cells."""
    return RegionMap(region_map.labels_at(45, 61), region_map.spans)


def assert_pools_agree(feature, scene, region_map):
    vectors = feature.describe(scene, region_map)
    parts = [feature.describe_part(scene, region_map.mask([r])) for r in range(region_map.n_regions)]
    assert vectors.shape == (region_map.n_regions, feature.size)
    assert vectors.dtype == parts[0].dtype == np.float32
    assert np.isfinite(vectors).all()
    assert_allclose(vectors, parts, atol=2e-4)


@pytest.mark.parametrize("name", CLASSIC)
@settings(max_examples=15, deadline=None, derandomize=True)
@given(tree=trees())
def test_a_region_has_the_vector_of_its_mask(name, tree):
    for region_map in (tree[0], enlarged(tree[0])):
        assert_pools_agree(FEATURES[name], noise(*region_map.labels.shape), region_map)


@pytest.mark.parametrize("name", CLASSIC)
def test_flat_tiny_and_thin_images_have_vectors(name):
    for shape in [(1, 1), (1, 300), (300, 1), (2, 2), (33, 47)]:
        for level in (0, 119, 255):
            scene = Scene(np.full((*shape, 3), level, np.uint8))
            for segmenter in ("whole", "static"):
                assert_pools_agree(FEATURES[name], scene, SEGMENTERS[segmenter].segment(scene, None))


@pytest.mark.parametrize("name", CLASSIC)
def test_each_of_256_single_pixels_has_a_vector(name):
    assert_pools_agree(FEATURES[name], noise(16, 16), RegionMap.flat(np.arange(256).reshape(16, 16)))


@pytest.mark.parametrize("name", [name for name in CLASSIC if FEATURES[name].glue])
@settings(max_examples=15, deadline=None, derandomize=True)
@given(tree=trees())
def test_glued_vectors_are_those_of_the_union(name, tree):
    feature, region_map, scene = FEATURES[name], enlarged(tree[0]), noise(45, 61)
    leaves = list(range(0, region_map.n_leaves, 2))
    stored = feature.describe(scene, region_map).astype(feature.dtype)
    glued = feature.glue(stored[leaves], np.bincount(region_map.labels.ravel())[leaves])
    assert_allclose(glued, feature.describe_part(scene, region_map.mask(leaves)), atol=1e-3)


@pytest.mark.parametrize("name", [name for name in CLASSIC if FEATURES[name].quadratic_form is not None])
def test_a_quadratic_form_is_a_metric(name):
    form = FEATURES[name].quadratic_form
    assert form.shape == (FEATURES[name].size,) * 2
    assert_allclose(form, form.T)
    assert np.linalg.eigvalsh(form).min() > 0.01


@pytest.mark.parametrize("cell_px", [1, 2, 4])
def test_a_grid_is_averaged_as_if_enlarged_to_the_pixels(cell_px):
    rng = np.random.default_rng(2)
    weights = rng.random((13, 18), np.float32)
    values = rng.random((-(-13 // cell_px), -(-18 // cell_px), 3), np.float32)
    per_pixel = values.repeat(cell_px, axis=0).repeat(cell_px, axis=1)[:13, :18]
    expected = np.average(per_pixel, axis=(0, 1), weights=weights)
    assert_allclose(grid_mean(Grid(values, cell_px), weights), expected, atol=1e-5)


def test_the_manual_lists_every_feature_with_its_size_and_normalisation(pytestconfig):
    lines = (pytestconfig.rootpath / "docs/features.md").read_text().splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("| `")]
    listed = {name.strip("`"): (int(size), normalisation) for name, size, _, normalisation in rows}
    assert listed == {name: (feature.size, feature.normalisation) for name, feature in FEATURES.items()}
