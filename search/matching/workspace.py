"""The working memory of one thread's matchers."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray


class Workspace(NamedTuple):
    floats: NDArray[np.float64]  # (3, longer side)
    ints: NDArray[np.int64]  # (5, longer side)
    allowed: NDArray[np.float64]  # (parts, regions): the distances, infinite where a branch bans the pair.
    branches: NDArray[
        np.int64
    ]  # (parts * regions, 3): part, region, and whether that pair is kept or banned.


@register_jitable
def new_workspace(parts: int, regions: int) -> Workspace:
    """Room for matrices of up to ``parts`` by ``regions``."""
    side = max(parts, regions)
    return Workspace(
        np.empty((3, side), np.float64),
        np.empty((5, side), np.int64),
        np.empty((parts, regions), np.float64),
        np.empty((parts * regions, 3), np.int64),
    )
