import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from segmentation.jigsaw.settings import MAX_WINDOWS, Jigsaw, grid_shape
from segmentation.jigsaw.signatures import signatures, weighted_signature
from tests.segmentation.jigsaw import plain


def random_map(*shape):
    return np.random.default_rng(0).uniform(-100, 100, shape).astype(np.float32)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(2, 32), st.integers(0, 6), st.integers(0, 6), st.integers(1, 4), st.integers(1, 3))
def test_they_agree_with_plain_numpy(side, more_rows, more_columns, step, size):
    fvm = random_map(side + more_rows, side + more_columns, size)

    vectors, boxes = signatures(fvm, Jigsaw(windows=(8 * side,), step=step))

    for vector, box in zip(vectors, boxes, strict=True):
        top, left, found = plain.in_blocks(box, fvm)
        assert found == side
        assert_allclose(vector, plain.signature(fvm[top : top + side, left : left + side]), atol=1e-3)
    assert len(np.unique(boxes, axis=0)) == len(boxes)
    assert boxes[0, :2].tolist() == [0, 0]
    assert [1, 1] in boxes[:, 2:].tolist()


@pytest.mark.parametrize(("step", "count"), [(1, 17 + 9 * 25 + 17 * 33), (2, 9 + 5 * 13 + 9 * 17)])
def test_the_papers_photo_has_this_many_windows(step, count):
    vectors, boxes = signatures(random_map(32, 48, 3), Jigsaw(step=step))

    assert (vectors.shape, boxes.shape) == ((count, 42), (count, 4))
    assert vectors.dtype == boxes.dtype == np.float32


def test_a_long_strip_has_a_bounded_number_of_windows():
    fvm = random_map(*grid_shape(1, 448, block=4), 1)

    vectors, _ = signatures(fvm, Jigsaw(block=4, windows=(8, 16, 32), step=1))

    assert MAX_WINDOWS / 4 < len(vectors) <= MAX_WINDOWS


def test_a_map_smaller_than_a_window_is_refused():
    with pytest.raises(ValueError, match="no room for a window of 32"):
        signatures(random_map(16, 48, 3), Jigsaw())


def test_blocks_count_by_their_weights():
    fvm, weights = random_map(16, 16, 3), abs(random_map(16, 16)) / 100

    assert_allclose(weighted_signature(fvm, weights), plain.signature(fvm, weights), atol=1e-2)


def test_a_region_with_no_weight_takes_the_whole_windows_numbers():
    weights = np.ones((16, 16), np.float32)
    weights[8:, 8:] = 0

    regions = weighted_signature(random_map(16, 16, 3), weights).reshape(7, 6)

    assert_allclose(regions[6], regions[0], atol=1e-2)
