import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.lib.stride_tricks import sliding_window_view

from segmentation.jigsaw.core_area import core_area, core_square
from tests.segmentation.jigsaw.masks import MASKS, X, Y


def test_the_whole_photo_has_its_middle_square():
    assert core_area(np.ones((200, 400))) == [0.25, 0, 0.75, 1]
    assert core_area(np.ones((1, 1))) == [0, 0, 1, 1]
    assert core_square(np.ones((401, 1))) == (200, 0, 1)


@pytest.mark.parametrize("strength", [1, 0.01, 255])
def test_a_square_is_its_own_core_area_at_any_strength(strength):
    weights = np.zeros((200, 300), np.float32)
    weights[20:70, 210:260] = strength

    assert core_square(weights) == (20, 210, 50)


def test_a_disc_gets_the_largest_square_that_is_four_fifths_full():
    top, left, side = core_square(MASKS["disc"])

    assert 0.8 <= MASKS["disc"][top : top + side, left : left + side].mean() < 0.815
    assert (top + side / 2, left + side / 2) == pytest.approx((100, 150), abs=1)


def test_a_stray_dab_does_not_move_it():
    weights = MASKS["disc"].copy()
    weights[:4, :4] = 1

    assert core_square(weights) == core_square(MASKS["disc"])


@pytest.mark.parametrize(
    ("name", "least", "most"), [("ring", 135, 146), ("line", 90, 90), ("scattered", 160, 200)]
)
def test_a_sparse_mask_gets_a_square_around_most_of_it(name, least, most):
    assert least <= core_square(MASKS[name]).side <= most


def test_one_pixel_is_a_core_area():
    assert core_square(MASKS["pixel"]) == (199, 0, 1)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    arrays(
        np.float32, array_shapes(min_dims=2, max_dims=2, max_side=14), elements=st.sampled_from([0, 0.25, 1])
    ).filter(np.any)
)
def test_it_agrees_with_trying_every_square(weights):
    scaled = weights.astype(float) / weights.max()
    sides = range(1, min(weights.shape) + 1)
    held = {side: sliding_window_view(scaled, (side, side)).sum(axis=(2, 3)).max() for side in sides}
    wanted = max(held[side] for side in sides if 5 * held[side] >= 4 * side**2)
    if wanted < held[sides[-1]] / 4:
        wanted = 0.9 * held[sides[-1]]

    top, left, side = core_square(weights)

    assert side == min(side for side in sides if held[side] >= wanted)
    assert scaled[top : top + side, left : left + side].sum() == held[side]


@pytest.mark.parametrize(
    ("weights", "message"),
    [(0.0 * X, "the mask selects no pixels"), (np.nan * X, "finite"), (1.0 * X - Y, "not negative")],
)
def test_a_mask_that_means_nothing_is_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        core_area(weights)
