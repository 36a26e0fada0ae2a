"""The square that stands for a region of interest (Jigsaw 4.1)."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_INTEREST = 0.8  # The paper's least mean weight in a core area.
# A thin or scattered mask is that dense only in a speck, which says nothing of its size or place.
# So a core area must hold this share of what the largest square could hold...
_LEAST_SHARE = 0.25
_SPARSE_SHARE = 0.9  # ...or else it is the smallest square that holds this share.
_NEARLY = 1 - 1e-7  # Sums that differ by less are equal.


class Square(NamedTuple):
    """In pixels."""

    top: int
    left: int
    side: int

    def box(self, height: int, width: int) -> list[float]:
        top, left, side = self
        return [left / width, top / height, (left + side) / width, (top + side) / height]


def core_area(weights: NDArray[np.floating]) -> list[float]:
    """The core area of an (H, W) mask, as x0, y0, x1, y1 fractions."""
    return core_square(weights).box(*weights.shape)


def core_square(weights: NDArray[np.floating]) -> Square:
    """Shrink a square until its mean weight is 80% of the peak, and then for as long as it loses none."""
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise ValueError("a mask's weights must be finite and not negative")
    if not weights.any():
        raise ValueError("the mask selects no pixels")
    integral = np.pad(weights / weights.max(), (1, 0)).cumsum(axis=1, dtype=np.float64).cumsum(axis=0)

    def sums(side: int) -> NDArray[np.float64]:
        strips = integral[side:] - integral[:-side]
        return strips[:, side:] - strips[:, :-side]

    side = min(weights.shape)
    held = most = sums(side).max()
    while held < _INTEREST * side**2 * _NEARLY and held >= _LEAST_SHARE * most:
        # A smaller square holds no more than this one, so the sides in between would fail too.
        side = min(side - 1, math.isqrt(int(held / _INTEREST / _NEARLY)))
        held = sums(side).max()
    if held < _LEAST_SHARE * most:
        side, held = min(weights.shape), _SPARSE_SHARE * most
    side = bisect_left(range(side), held * _NEARLY, lo=1, key=lambda smaller: sums(smaller).max())

    found = sums(side)
    tops, lefts = np.nonzero(found >= found.max() * _NEARLY)
    centre_y, centre_x = (_centre(weights.sum(axis=axis, dtype=np.float64)) for axis in (1, 0))
    nearest = np.hypot(tops + side / 2 - centre_y, lefts + side / 2 - centre_x).argmin()
    return Square(int(tops[nearest]), int(lefts[nearest]), side)


def _centre(profile: NDArray[np.float64]) -> float:
    return float(np.average(np.arange(len(profile)) + 0.5, weights=profile))
