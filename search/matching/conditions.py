"""What a matching must obey: limits on single pairs, and non-overlap and relations between two pairs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from search.index.entry import GEOMETRY_COLUMNS
from search.index.jit import inlined_kernel, kernel

MOST_RELATED_PARTS = 8
NEAR_GAP = 0.1
TOLERANCE = 1e-6  # Geometry is float32, so values that are equal on paper may differ by almost this.
LIMITED_COLUMNS = 5  # Of a region's geometry: its box and its area.

_LEFT, _RIGHT, _ABOVE, _BELOW, _INSIDE, _AROUND, _NEAR = (1 << bit for bit in range(7))
# The bit that each asks of the first part against the second, and of the second against the first.
RELATIONS = {
    "left_of": (_LEFT, _RIGHT),
    "right_of": (_RIGHT, _LEFT),
    "above": (_ABOVE, _BELOW),
    "below": (_BELOW, _ABOVE),
    "inside": (_INSIDE, _AROUND),
    "near": (_NEAR, _NEAR),
}


class Conditions(NamedTuple):
    """One image's regions, as flat arrays or pointers, and what is asked of them."""

    spans: NDArray[np.uint16]
    geometry: NDArray[np.float32]
    relations: NDArray[np.int64]  # [part, other part]: bits of RELATIONS. It has no rows if there are none.


@inlined_kernel
def apart(spans: NDArray, region: int, other: int) -> bool:
    return (spans[2 * region + 1] <= spans[2 * other]) | (spans[2 * other + 1] <= spans[2 * region])


@inlined_kernel
def _box(geometry: NDArray, region: int) -> tuple[np.float64, np.float64, np.float64, np.float64]:
    at = region * GEOMETRY_COLUMNS
    x0, y0, x1, y1 = geometry[at], geometry[at + 1], geometry[at + 2], geometry[at + 3]
    return np.float64(x0), np.float64(y0), np.float64(x1), np.float64(y1)


@inlined_kernel
def holds(bits: int, geometry: NDArray, region: int, other: int) -> bool:
    # Only the tests of bits are branches, because they alone can be predicted.
    x0, y0, x1, y1 = _box(geometry, region)
    u0, v0, u1, v1 = _box(geometry, other)
    met = np.bool_(True)
    if bits & _INSIDE:
        met &= _all_within(u0 - x0, v0 - y0, x1 - u1, y1 - v1, TOLERANCE)
    if bits & _AROUND:
        met &= _all_within(x0 - u0, y0 - v0, u1 - x1, v1 - y1, TOLERANCE)
    if bits & _NEAR:
        met &= _all_within(x0 - u1, u0 - x1, y0 - v1, v0 - y1, NEAR_GAP + TOLERANCE)
    if bits & _LEFT:
        met &= (u0 + u1) - (x0 + x1) > 2 * TOLERANCE
    if bits & _RIGHT:
        met &= (x0 + x1) - (u0 + u1) > 2 * TOLERANCE
    if bits & _ABOVE:
        met &= (v0 + v1) - (y0 + y1) > 2 * TOLERANCE
    if bits & _BELOW:
        met &= (y0 + y1) - (v0 + v1) > 2 * TOLERANCE
    return bool(met)


@inlined_kernel
def _all_within(a: float, b: float, c: float, d: float, most: float) -> bool:
    return (a <= most) & (b <= most) & (c <= most) & (d <= most)


@inlined_kernel
def compatible(conditions: Conditions, part: int, region: int, other_part: int, other_region: int) -> bool:
    """Whether two pairs may stand in one matching: their regions are apart and lie as their parts must."""
    if part == other_part or not apart(conditions.spans, region, other_region):
        return False
    return len(conditions.relations) == 0 or holds(
        conditions.relations[part, other_part], conditions.geometry, region, other_region
    )


@kernel
def has_partner(conditions: Conditions, bits: int, region: int, others: NDArray, count: int) -> bool:
    """Whether one of the regions ``others[:count]`` is apart from ``region`` and lies as ``bits`` ask."""
    for i in range(count):
        if apart(conditions.spans, region, others[i]) & holds(bits, conditions.geometry, region, others[i]):
            return True
    return False


@inlined_kernel
def admits(limits: NDArray, part: int, geometry: NDArray, region: int) -> bool:
    """``limits[part]`` has the least and the greatest value of each of the LIMITED_COLUMNS."""
    within = True
    for column in range(LIMITED_COLUMNS):
        value = geometry[region * GEOMETRY_COLUMNS + column]
        within &= (limits[part, 0, column] <= value) & (value <= limits[part, 1, column])
    return within


@kernel
def ban_beyond_limits(costs: NDArray, limits: NDArray, geometry: NDArray) -> bool:
    """Make the pairs beyond the limits infinite. False if that leaves a part without a region."""
    for part in range(len(costs)):
        admitted = 0
        for region in range(costs.shape[1]):
            if admits(limits, part, geometry, region):
                admitted += 1
            else:
                costs[part, region] = np.inf
        if not admitted:
            return False
    return True
