import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage import data

from segmentation.features.same import SAME
from segmentation.regions import RegionMap, box_weights
from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS
from tests.segmentation.models import ENCODERS, MODEL

CAT = Scene(data.chelsea()[40:264, 60:396], ENCODERS)  # Exactly 16 by 24 patches.


def plain_vector(scene, mask):
    tokens = scene.tokens(MODEL).middle
    tokens = (tokens / np.linalg.norm(tokens, axis=2, keepdims=True)).repeat(14, axis=0).repeat(14, axis=1)
    red, green, blue = scene.pixels[mask].astype(float).T
    colours = np.column_stack([(red + 2 * green + blue) / 4, red - green, (red + green) // 2 - blue])
    opponent = [-256, -11.5, 6.5, 28.5, 256]
    counts, _ = np.histogramdd(colours, [[0, 64, 128, 192, 256], opponent, opponent])
    return np.concatenate(
        [tokens[mask].mean(axis=0, dtype=float), 0.6 * np.sqrt(counts.ravel() / mask.sum())]
    )


@pytest.fixture(scope="module")
def regions():
    return SEGMENTERS["tree"].segment(CAT, None)


def test_a_region_is_its_mean_token_and_the_root_of_its_histogram(regions):
    vectors = SAME.describe(CAT, regions)
    assert (vectors.dtype, vectors.shape) == (np.float32, (regions.n_regions, SAME.size))
    for region, vector in enumerate(vectors):
        assert_allclose(vector, plain_vector(CAT, regions.mask([region])), atol=1e-5)


def test_a_mask_over_any_colours_is_described_like_a_region():
    rng = np.random.default_rng(0)
    scene, mask = Scene(rng.integers(0, 256, (224, 336, 3), np.uint8), ENCODERS), rng.random((224, 336)) < 0.3
    assert_allclose(SAME.describe_part(scene, mask * 255.0), plain_vector(scene, mask), atol=1e-5)


def test_stored_vectors_glue_into_the_vector_of_their_union(regions):
    chosen = [1, 4, 9]
    stored = SAME.describe(CAT, regions).astype(SAME.dtype)
    glued = SAME.glue(stored[chosen], regions.geometry()[chosen, 4])
    assert_allclose(glued, plain_vector(CAT, regions.mask(chosen)), atol=3e-4)


def test_what_a_thing_is_counts_for_more_than_where_it_is():
    """In grey and by tokens alone, so that colour cannot help."""

    def tokens_of(thing, background, top, left):
        pixels, labels = background[:224, :336].copy(), np.zeros((224, 336), int)
        pixels[top : top + 84, left : left + 84], labels[top : top + 84, left : left + 84] = thing, 1
        return SAME.describe(Scene(np.dstack([pixels] * 3), ENCODERS), RegionMap.flat(labels))[1, :384]

    face, coins = data.astronaut()[40:208:2, 140:308:2, 1], data.coins()[100:268:2, 100:268:2]
    query = tokens_of(face, data.grass(), 5, 5)
    moved, other = tokens_of(face, data.brick(), 130, 240), tokens_of(coins, data.grass(), 5, 5)
    assert np.linalg.norm(query - moved) < np.linalg.norm(query - other)


@pytest.mark.parametrize("shape", [(1, 1), (7, 448), (448, 1)])
def test_flat_images_of_odd_shapes_give_finite_vectors(shape):
    scene = Scene(np.zeros((*shape, 3), np.uint8), ENCODERS)
    assert np.isfinite(SAME.describe(scene, SEGMENTERS["tree"].segment(scene, None))).all()
    assert np.isfinite(SAME.describe_part(scene, box_weights([0.1, 0.1, 0.4, 0.4], shape))).all()
