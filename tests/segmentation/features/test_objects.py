import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage import data

from segmentation.features import FEATURES
from segmentation.regions import RegionMap, box_weights
from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS
from tests.segmentation.models import ENCODERS

OBJECTS = FEATURES["objects"]
CAT = Scene(data.chelsea()[40:264, 60:396], ENCODERS)  # Exactly 16 by 24 patches.
SHAPE = CAT.pixels.shape[:2]


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.fixture(scope="module")
def regions():
    return SEGMENTERS["tree"].segment(CAT, None)


@pytest.fixture(scope="module")
def token_per_pixel():
    return CAT.prepared(OBJECTS.prepare).repeat(14, axis=0).repeat(14, axis=1)


def test_a_region_is_the_mean_token_of_its_pixels(regions, token_per_pixel):
    vectors = OBJECTS.describe(CAT, regions)
    assert (vectors.dtype, vectors.shape) == (np.float32, (regions.n_regions, OBJECTS.size))
    for region, vector in enumerate(vectors):
        assert_allclose(vector, token_per_pixel[regions.mask([region])].mean(axis=0, dtype=float), atol=1e-5)


def test_stored_vectors_glue_into_the_vector_of_their_union(regions, token_per_pixel):
    chosen = [1, 4, 9]
    stored = OBJECTS.describe(CAT, regions).astype(OBJECTS.dtype)
    glued = OBJECTS.glue(stored[chosen], regions.geometry()[chosen, 4])
    assert_allclose(glued, token_per_pixel[regions.mask(chosen)].mean(axis=0, dtype=float), atol=2e-4)


def test_a_box_around_everything_is_the_root(regions):
    whole = OBJECTS.describe_part(CAT, box_weights([0, 0, 1, 1], SHAPE))
    assert_allclose(whole, OBJECTS.describe(CAT, regions)[-1], atol=1e-5)


def test_a_tiny_box_is_the_token_under_it(token_per_pixel):
    weights = box_weights([0.3, 0.7, 0.3 + 1e-12, 0.7 + 1e-12], SHAPE)
    assert_allclose(OBJECTS.describe_part(CAT, weights), token_per_pixel[156, 100], atol=1e-5)


def test_a_loose_box_leans_towards_the_thing_in_it():
    pixels = np.dstack([data.grass()[:224, :336]] * 3)
    pixels[56:168, 112:224] = CAT.pixels[::2, 56:280:2]
    scene = Scene(pixels, ENCODERS)
    tight, loose = (
        box_weights(box, SHAPE) for box in ([1 / 3, 0.25, 2 / 3, 0.75], [0.25, 0.125, 0.75, 0.875])
    )
    thing, plain = (OBJECTS.describe(scene, RegionMap.flat((w > 0.5).astype(int)))[1] for w in (tight, loose))
    assert cosine(OBJECTS.describe_part(scene, loose), thing) > cosine(plain, thing) + 0.03


def test_a_close_up_shows_more_of_a_small_thing():
    pixels = np.dstack([data.grass()[:300, :448]] * 3)
    pixels[120:148, 200:242] = CAT.pixels[::8, ::8]
    scene, box = Scene(pixels, ENCODERS), box_weights([200 / 448, 0.4, 242 / 448, 148 / 300], pixels.shape)
    cat = OBJECTS.describe_part(CAT, np.ones(SHAPE))
    in_place, closely = (cosine(OBJECTS.describe_part(scene, box, close), cat) for close in (False, True))
    assert closely > in_place + 0.02


def test_a_large_thing_needs_no_close_up():
    box = box_weights([0.2, 0.2, 0.7, 0.7], SHAPE)
    assert np.array_equal(OBJECTS.describe_part(CAT, box, closely=True), OBJECTS.describe_part(CAT, box))


def test_a_box_around_a_face_finds_the_other_face():
    woman = data.astronaut()[:448, :448]
    face = OBJECTS.describe_part(Scene(woman, ENCODERS), box_weights([0.37, 0.12, 0.63, 0.42], woman.shape))
    scene = Scene(np.dstack([data.camera()[:448, :448]] * 3), ENCODERS)
    regions = SEGMENTERS["tree"].segment(scene, None)
    best = np.argmax([cosine(face, vector) for vector in OBJECTS.describe(scene, regions)])
    area, x, y = regions.geometry()[best, 4:]
    assert area < 0.1
    assert_allclose([x, y], [0.48, 0.3], atol=0.1)  # The photographer's head.


def test_the_scale_of_a_mask_does_not_matter():
    weights = box_weights([0.2, 0.2, 0.6, 0.7], SHAPE)
    assert_allclose(OBJECTS.describe_part(CAT, weights * 255), OBJECTS.describe_part(CAT, weights), atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (7, 448), (448, 1), (64, 96)])
def test_flat_images_of_odd_shapes_give_finite_vectors(shape):
    scene = Scene(np.zeros((*shape, 3), np.uint8), ENCODERS)
    assert np.isfinite(OBJECTS.describe(scene, SEGMENTERS["tree"].segment(scene, None))).all()
    assert np.isfinite(OBJECTS.describe_part(scene, box_weights([0.1, 0.1, 0.4, 0.4], shape), True)).all()


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (np.zeros(SHAPE), "no pixels"),
        (np.full(SHAPE, np.nan), "finite"),
        (-np.ones(SHAPE), "not negative"),
        (np.ones((5, 5)), "shape"),
    ],
)
def test_a_useless_mask_is_refused(weights, cause):
    with pytest.raises(ValueError, match=cause):
        OBJECTS.describe_part(CAT, weights)
