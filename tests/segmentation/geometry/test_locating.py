import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage.transform import AffineTransform, warp

from catalog import samples
from segmentation.geometry import alignment, keypoints
from segmentation.geometry.locating import Photo, locate, vote
from segmentation.geometry.pyramid import pyramid, smooth
from segmentation.geometry.thing import Thing
from segmentation.regions import box_weights

FACE = [0.3, 0.1, 0.6, 0.4]


def sample(name):
    with PIL.Image.open(samples.FOLDER / name) as photo:
        photo.thumbnail((448, 448))
        return np.asarray(photo.convert("L"))


def thing_in(grey, box):
    return Thing(grey, box_weights(box, grey.shape))


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape).astype(np.float32)


def plain_smooth(image):
    taps = np.array([1, 4, 6, 4, 1]) / 16
    return ndimage.correlate(image.astype(float), np.outer(taps, taps), mode="nearest")


def plain_sample(image, points):
    return ndimage.map_coordinates(image, [points.imag, points.real], float, order=1, mode="nearest")


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (31, 20)])
def test_smoothing_agrees_with_scipy(shape):
    assert_allclose(smooth(noise(*shape)), plain_smooth(noise(*shape)), rtol=1e-5)


def test_corners_are_the_peaks_of_the_structure_tensor():
    image = smooth(noise(50, 60))
    dy, dx = (np.pad(slope[1:-1, 1:-1], 1) for slope in np.gradient(image.astype(float)))
    tensors = np.moveaxis([[plain_smooth(a * b) for a in (dx, dy)] for b in (dx, dy)], (0, 1), (2, 3))
    strength = plain_smooth(1 / (1 / np.linalg.eigvalsh(tensors)).sum(axis=2))
    peaks = np.argwhere((strength == ndimage.maximum_filter(strength, 3))[3:-3, 3:-3]) + 3
    peaks = peaks[np.argsort(-strength[*peaks.T])]

    points = keypoints.corners(image)
    assert len(peaks) > 10
    assert_allclose(np.column_stack([points.imag, points.real]), peaks, atol=0.5)


def test_descriptors_agree_with_plain_sums_and_turn_with_the_image():
    image, point = smooth(noise(41, 41)), 14.3 + 22.1j
    [direction], [descriptor] = keypoints.describe(image, np.array([point]))
    steps = np.arange(-6, 7) * keypoints.STEP_PX
    patch = plain_sample(image, point + direction * (steps + 1j * steps[:, None]))
    dx, dy = np.diff(patch[1:] + patch[:-1], axis=1), np.diff(patch[:, 1:] + patch[:, :-1], axis=0)
    sums = np.dstack([dx, -dx, dy, -dy]).clip(0).reshape(4, 3, 4, 3, 4).sum(axis=(1, 3))
    assert_allclose(descriptor, np.sqrt(sums / sums.sum()).ravel(), atol=1e-3)

    [turned], [same] = keypoints.describe(np.rot90(image).copy(), np.array([40j - 1j * point]))
    assert turned == pytest.approx(-1j * direction)
    assert_allclose(same, descriptor, atol=1e-3)


def test_a_pattern_agrees_with_a_plain_warp():
    levels, steps = pyramid(noise(80, 90)), np.linspace(-1, 1, 21)
    pose = np.array([[25, 4, 60], [-6, 28, 40], [0.1, -0.05, 1]])  # Samples 2.7 px apart, some outside.
    x, y, w = np.tensordot(pose, [*np.meshgrid(steps, steps), np.ones((21, 21))], 1)
    patch = plain_sample(levels[1], (x + 1j * y) / w / 2)
    detail = patch - plain_smooth(plain_smooth(patch))
    expected = detail / np.sqrt(plain_smooth(plain_smooth(detail**2)) + 1)
    assert_allclose(alignment.pattern_at(levels, pose, steps, steps), expected, atol=1e-3)


def test_a_few_pairs_that_agree_outvote_many_that_do_not():
    sources, targets, turns = np.random.default_rng(0).normal(size=(3, 60, 2)) @ [1, 1j]
    targets, turns = 200 * targets, 40 * turns
    targets[:6], turns[:6] = (30 + 10j) * sources[:6] + 100j, 30 + 10j
    assert vote(sources, targets, turns, np.ones(60))[0] == pytest.approx((30 + 10j, 100j))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(angle=st.floats(-3.1, 3.1), scale=st.floats(0.5, 1.6), shear=st.floats(-0.15, 0.15))
def test_a_turned_relit_and_partly_covered_thing_is_located_on_another_background(angle, scale, shear):
    grey, background = sample("astronaut.png"), sample("coffee.png")
    weights = box_weights(FACE, grey.shape)
    moved = AffineTransform(translation=(-200, -110)) + AffineTransform(
        scale=scale, rotation=angle, shear=shear, translation=(230, 150)
    )
    shown = weights * (np.arange(448) < 160)[:, None]
    layer = warp(np.dstack([20 + 0.6 * grey, shown]), moved.inverse, output_shape=background.shape)
    photo = np.uint8(layer[..., 0] * layer[..., 1] + background * (1 - layer[..., 1]))

    location = locate(Thing(grey, weights), Photo(photo))
    corners = np.array([[150, 60], [250, 60], [200, 150]])
    assert location.certainty > 0.3
    landed = (corners + 0.5) @ location.affine[:, :2].T + location.affine[:, 2] - 0.5
    assert_allclose(landed, moved(corners), atol=3)


def test_a_thing_is_found_from_another_viewpoint_and_in_no_other_photo():
    engine = thing_in(sample("motorcycle_left.png"), [0.4, 0.45, 0.65, 0.75])
    assert locate(engine, Photo(sample("motorcycle_right.png"))).certainty > 0.5
    for name in ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "brick.png"):
        assert locate(engine, Photo(sample(name))) is None


@pytest.mark.parametrize("shape", [(1, 1), (1, 448), (448, 3), (9, 9), (200, 200)])
def test_what_is_plain_or_tiny_is_never_located_and_holds_nothing(shape):
    grey = np.uint8(noise(*shape) if min(shape) < 10 else np.full(shape, 90))
    assert locate(thing_in(grey, [0, 0, 1, 1]), Photo(grey)) is None
    assert locate(thing_in(sample("astronaut.png"), FACE), Photo(grey)) is None


@pytest.mark.parametrize("box", [[0.4, 0.2, 0.4001, 0.2001], [0.4, 0.2, 0.42, 0.22], [0, 0.999, 1, 1]])
def test_a_speck_would_match_by_chance_and_is_not_looked_for(box):
    grey = sample("astronaut.png")
    assert locate(thing_in(grey, box), Photo(grey)) is None
