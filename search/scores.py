"""Correspondence functions (thesis 2.2): from a distance, in units of the mean distance, to a score."""

import math
from collections.abc import Callable
from typing import NamedTuple


class Correspondence(NamedTuple):
    score: Callable[[float], float]  # Falls from 1 at a distance of 0.
    distance: Callable[[float], float]  # Its inverse, for scores above 0.


CORRESPONDENCES = {
    "gaussian": Correspondence(lambda d: math.exp(-d * d), lambda s: math.sqrt(-math.log(s))),
    "exponential": Correspondence(lambda d: math.exp(-d), lambda s: -math.log(s)),
    "reciprocal": Correspondence(lambda d: 1 / (1 + d), lambda s: 1 / s - 1),
    "linear": Correspondence(lambda d: max(1 - d / 2, 0.0), lambda s: 2 * (1 - s)),
}
