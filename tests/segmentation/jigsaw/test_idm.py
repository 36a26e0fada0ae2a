import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image, ImageDraw
from skimage import data

from search.engine.threads import run_together
from segmentation.jigsaw.blocks import feature_map
from segmentation.jigsaw.idm import landing, rank
from segmentation.jigsaw.query import Roi
from segmentation.jigsaw.settings import Jigsaw
from segmentation.jigsaw.signatures import signatures
from segmentation.scene import Scene
from tests.segmentation.jigsaw import plain
from tests.segmentation.jigsaw.masks import MASKS

FIRST, WINDOW = np.array([0]), np.array([[0.0, 0, 1, 1]])


def noise(height, width):
    return Scene(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def whole(scene):
    return Roi(scene, np.ones(scene.pixels.shape[:2], np.float32), Jigsaw())


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.sampled_from(list(MASKS)),
    st.sampled_from([0, 0.04, 0.1, 0.25]),
    st.sampled_from([("intensity",), ("lab",), ("hsv", "contrast")]),
    st.integers(1, 80),
)
def test_it_agrees_with_plain_numpy(name, radius, features, n_maps):
    rng = np.random.default_rng(n_maps)
    roi = Roi(noise(200, 300), MASKS[name], Jigsaw(windows=(104, 40), ranking=features))
    size = roi.at(5).fvm.shape[2]
    maps = [rng.uniform(0, 100, (*rng.integers(13, 30, 2), size)).astype(np.float32) for _ in range(n_maps)]
    which = rng.integers(0, n_maps, 12)
    boxes = np.array([rng.choice(signatures(maps[n], roi.settings)[1]) for n in which])

    distances = rank(roi, maps, which, boxes, radius, run_together)

    for distance, n, box in zip(distances, which, boxes, strict=True):
        top, left, side = plain.in_blocks(box, maps[n])
        expected = plain.idm(roi.at(side), maps[n], top, left, round(radius * side))
        assert distance == pytest.approx(expected, rel=1e-5)


def test_the_radius_forgives_a_shift_of_that_much():
    roi = whole(noise(256, 256))
    shifted = np.pad(roi.at(32).fvm, [(2, 2), (2, 2), (0, 0)])
    box = np.array([[0, 0, 32 / 36, 32 / 36]])

    none, one, two = (rank(roi, [shifted], FIRST, box, radius, run_together)[0] for radius in (0, 0.04, 0.06))

    assert none > one > two == 0


def test_the_comparison_reaches_beyond_the_window():
    roi = whole(noise(256, 384))
    changed = roi.at(32).fvm.copy()
    changed[:, :8, 0] += 30

    distances = rank(roi, [roi.at(32).fvm, changed], np.arange(2), np.array([roi.core] * 2), 0, run_together)

    assert_allclose(distances, [0, 30 * 8 / 48], atol=1e-4)


@pytest.mark.parametrize("size", [(1, 1), (1, 448), (448, 3)])
def test_dots_and_strips_are_queries_and_candidates(size):
    scene = Scene(np.full((*size, 3), (200, 30, 30), np.uint8))
    maps = [feature_map(photo, ["lab"], 8) for photo in (scene, noise(*size))]
    boxes = signatures(maps[0], Jigsaw())[1][[0, -1]]

    same, other = rank(whole(scene), maps, np.arange(2), boxes, 0.04, run_together)

    assert same < 1e-3 < other


def test_no_windows_have_no_distances():
    assert rank(whole(noise(8, 8)), [], FIRST[:0], WINDOW[:0], 0.04, run_together).shape == (0,)


@pytest.mark.parametrize(
    ("size", "which", "box", "radius", "message"),
    [
        (3, FIRST, WINDOW, 0.3, "radius must be from 0 to 0.25"),
        (3, FIRST, WINDOW, np.nan, "radius must be"),
        (2, FIRST, WINDOW, 0, r"shape \(rows, columns, 3\)"),
        (3, FIRST + 1, WINDOW, 0, "none of the 1 maps"),
        (3, FIRST, WINDOW / 4, 0, "no window is 8 blocks wide"),
    ],
)
def test_what_does_not_fit_is_refused(size, which, box, radius, message):
    with pytest.raises(ValueError, match=message):
        rank(whole(noise(8, 8)), [np.zeros((32, 32, size), np.float32)], which, box, radius, run_together)


def test_the_frame_lands_around_the_window():
    assert_allclose(landing(whole(noise(100, 200)), [0.1, 0.2, 0.5, 0.8]), [-0.1, 0.2, 0.7, 0.8])


@pytest.mark.parametrize(("scale", "x", "y"), [(0.75, 190, 70), (1.3, 23, 10)])
def test_a_pasted_object_is_found_first_and_where_it_is(scale, x, y):
    size, jigsaw = (384, 256), Jigsaw()
    names = ["chelsea", "rocket", "coffee", "astronaut", "hubble_deep_field", "immunohistochemistry"]
    source, *others = (Image.fromarray(getattr(data, name)()).resize(size) for name in names)
    outline = Image.new("L", (180, 180))
    ImageDraw.Draw(outline).polygon([(0, 10), (90, 40), (179, 0), (165, 130), (90, 179), (10, 140)], 255)
    mask = Image.new("L", size)
    mask.paste(outline, (120, 60))
    scaled = (round(180 * scale),) * 2
    target = others[0].copy()
    target.paste(source.crop((120, 60, 300, 240)).resize(scaled), (x, y), outline.resize(scaled))
    # The same colours in other places must not do.
    photos = [*others, source.rotate(180), source.transpose(Image.Transpose.TRANSPOSE), target]
    maps = [feature_map(Scene(np.array(photo)), jigsaw.signature, jigsaw.block) for photo in photos]
    vectors, boxes = map(np.concatenate, zip(*(signatures(fvm, jigsaw) for fvm in maps), strict=True))
    which = np.repeat(range(len(maps)), len(vectors) // len(maps))

    roi = Roi(Scene(np.array(source)), np.array(mask, np.float32), jigsaw)
    near = np.argsort(abs(vectors - roi.signature).sum(axis=1))[:500]
    best = near[rank(roi, maps, which[near], boxes[near], 0.04, run_together).argmin()]

    assert len(set(which[near])) > 3
    assert photos[which[best]] is target
    x0, y0, x1, y1 = landing(roi, boxes[best])
    centre = (384 * x0 + 210 * (x1 - x0), 256 * y0 + 150 * (y1 - y0))
    assert centre == pytest.approx((x + 90 * scale, y + 90 * scale), abs=12)
    assert x1 - x0 == pytest.approx(scale, rel=0.2)
