"""The working memory of one thread's matchers."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray


class Workspace(NamedTuple):
    floats: NDArray[np.float64]  # (3, longer side)
    ints: NDArray[np.int64]  # (5, longer side)
    allowed: NDArray[np.float64]  # (parts, regions): the distances, infinite where a branch bans the pair.
    banned_at: NDArray[np.int64]  # (parts, regions): the depth of that branch.
    branches: NDArray[np.int64]  # (parts * regions, 5): each branch bans a pair or more.
    significances: NDArray[np.float64]  # (2, longer side): the caller fills them in before each use of IRM.
    weighted: NDArray[np.float64]  # (parts, regions): the distances under the parts' weights and limits.


@register_jitable
def new_workspace(parts: int, regions: int) -> Workspace:
    """Room for matrices of up to ``parts`` by ``regions``."""
    side = max(parts, regions)
    return Workspace(
        np.empty((3, side), np.float64),
        np.empty((5, side), np.int64),
        np.empty((parts, regions), np.float64),
        np.empty((parts, regions), np.int64),
        np.empty((parts * regions, 5), np.int64),
        np.empty((2, side), np.float64),
        np.empty((parts, regions), np.float64),
    )
