"""One thread's working memory."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from search.engine.differences import WeightedQuery, new_weighted_query
from search.engine.dots import TILE
from search.engine.euclidean import CodedQuery, new_coded_query
from search.engine.problem import Problem
from search.index.codes import GROUP_ROWS
from search.matching.bounds import LANES
from search.matching.workspace import Workspace, new_workspace

BLOCK_CELLS = 4096  # Distances that are bounded at once. As float32 they stay in the first-level cache.
_FEWEST_COLUMNS = 256  # Groups at a block's two ends are bounded twice, so it must hold many.
SPARE_COLUMNS = 2 * GROUP_ROWS + LANES


class Scratch(NamedTuple):
    coded: CodedQuery
    weighted: WeightedQuery
    centres: NDArray[np.int64]  # (features,): the address of the centre that those two are made for.
    block: NDArray[np.float32]  # Bounds on the matrices of many images, side by side. A row is a part.
    columns: NDArray[np.int64]  # (features,): where in its rows each feature's first image begins.
    matrix: NDArray[np.float64]  # One image's matrices.
    vector: NDArray[np.float64]
    operands: NDArray[np.float64]  # (operands + 4, images): distances, and four rows to combine them in.
    work: Workspace
    matched: NDArray[np.int64]  # After `measured_distance`: each part's region, or -1...
    matched_distances: NDArray[np.float64]  # ...and its distance to it.


@register_jitable
def new_scratch(problem: Problem) -> Scratch:
    parts, dim = problem.queries.shape
    features, regions = len(problem.features), problem.most_regions
    columns = (max(regions, BLOCK_CELLS // parts, _FEWEST_COLUMNS) // GROUP_ROWS + 1) * GROUP_ROWS
    return Scratch(
        new_coded_query(parts, dim),
        new_weighted_query(features, parts, dim),
        np.zeros(features, np.int64),
        np.empty((parts + TILE, columns + SPARE_COLUMNS), np.float32),
        np.empty(features, np.int64),
        np.empty((parts, regions), np.float64),
        np.empty(dim, np.float64),
        np.empty((len(problem.operands) + 4, columns), np.float64),
        new_workspace(problem.most_parts, regions),
        np.empty(parts, np.int64),
        np.empty(parts, np.float64),
    )
