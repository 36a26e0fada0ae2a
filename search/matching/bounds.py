"""Cheap bounds on the cost of the best matching (thesis 3.5.3)."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from search.index.jit import inlined_kernel, kernel
from search.matching.conditions import Conditions, compatible

LANES = 16


@intrinsic
def _least(typing_context: Any, address: Any, count: Any) -> Any:
    """The least of ``count`` (at most LANES count) non-negative float32s. It reads LANES of them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Non-negative floats are ordered like their bits, and integers have no NaN to slow a minimum.
        word = ir.IntType(32)
        words = ir.VectorType(word, LANES)
        values = builder.load(builder.inttoptr(arguments[0], words.as_pointer()), align=4)
        single = builder.insert_element(words(None), builder.trunc(arguments[1], word), word(0))
        inside = builder.icmp_signed(
            "<", words(list(range(LANES))), builder.shuffle_vector(single, single, words(None))
        )
        kept = builder.select(inside, values, words([0x7F000000] * LANES))
        name = f"llvm.vector.reduce.smin.v{LANES}i32"
        reduce = cgutils.get_or_insert_function(builder.module, ir.FunctionType(word, [words]), name)
        return builder.bitcast(builder.call(reduce, [kept]), ir.FloatType())

    return types.float32(types.int64, types.int64), generate


@inlined_kernel
def row_minimum(block: NDArray, part: int, first: int, regions: int) -> float:
    """The least of ``block[part, first : first + regions]``."""
    address = block.ctypes.data + part * block.strides[0] + 4 * first
    least = _least(address, regions)
    for done in range(LANES, regions, LANES):
        least = min(least, _least(address + 4 * done, regions - done))
    return least


@inlined_kernel
def minima_bound(block: NDArray, parts: int, first: int, regions: int) -> float:
    """A lower bound: each part takes its nearest region, or each region its nearest part if they are fewer.

    The matrix is ``block[:parts, first : first + regions]``. ``block`` holds many images' matrices side
    by side, as non-negative float32s, and has LANES columns to spare.
    """
    total = 0.0
    if parts <= regions:
        for part in range(parts):
            total += row_minimum(block, part, first, regions)
    else:
        for column in range(first, first + regions):
            least = block[0, np.uint64(column)]
            for part in range(1, parts):
                least = min(least, block[np.uint64(part), np.uint64(column)])
            total += least
    return total


@kernel
def reduction_bound(distances: NDArray, floats: NDArray) -> float:
    """A tighter lower bound: reduce along the shorter side, then add the least minima of the longer.

    Observation 3.2 lets us add all of those only when the matrix is square.
    """
    costs = distances.T if distances.shape[0] > distances.shape[1] else distances
    rows, columns = costs.shape
    minima = floats[0]
    for column in range(columns):
        minima[column] = np.inf
    total = 0.0
    for row in range(rows):
        least = np.inf
        for column in range(columns):
            least = min(least, costs[row, column])
        total += least
        for column in range(columns):
            minima[column] = min(minima[column], costs[row, column] - least)
    if rows == columns:
        for column in range(columns):
            total += minima[column]
        return total
    for _ in range(rows):
        nearest = 0
        for column in range(columns):
            nearest = column if minima[column] < minima[nearest] else nearest
        total += minima[nearest]
        minima[nearest] = np.inf
    return total


@kernel
def greedy_bound(distances: NDArray, conditions: Conditions, allowed: NDArray) -> float:
    """An upper bound: keep taking the cheapest pair that is compatible with those taken.

    It is infinite if that runs out of pairs.
    """
    parts, regions = distances.shape
    for part in range(parts):
        for region in range(regions):
            allowed[part, region] = distances[part, region]
    total, taken_part, taken_region = 0.0, -1, -1
    for _ in range(min(parts, regions)):
        least, best_part, best_region = np.inf, -1, -1
        for part in range(parts):
            for region in range(regions):
                if taken_part >= 0 and not compatible(conditions, part, region, taken_part, taken_region):
                    allowed[part, region] = np.inf
                if allowed[part, region] < least:
                    least, best_part, best_region = allowed[part, region], part, region
        total, taken_part, taken_region = total + least, best_part, best_region
    return total
