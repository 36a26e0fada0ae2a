"""Bounds for the metrics that dot products cannot give: L1, L-infinity and weighted L2.

Vector instructions decode the fine codes of 16 rows at once and take the norm of their differences
from the query. Decoding costs more than reading, so the coarse codes alone would be no faster.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from search.engine.dots import TILE
from search.engine.lanes import BYTES, FLOATS, I32, I64, WORDS, at, call, each, load_slice, prefetch, spread
from search.engine.metrics import L1, L2, LINF
from search.index.codes import (
    ERROR_L1,
    ERROR_L2,
    ERROR_MAX,
    GROUP_ROWS,
    LOW,
    PER_PLANE,
    SLICE_BYTES,
    SLICE_DIMS,
    STEP,
    row_scalars,
)
from search.index.jit import finite_kernel, kernel, pointer


def _multiply_add(builder: Any, first: Any, second: Any, addend: Any) -> Any:
    return call(builder, f"llvm.fmuladd.v{GROUP_ROWS}f32", FLOATS, first, second, addend)


def _absolute(builder: Any, values: Any) -> Any:
    return call(builder, f"llvm.fabs.v{GROUP_ROWS}f32", FLOATS, values)


def greater(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


# How each metric takes one more difference into its total.
ACCUMULATE = {
    L1: lambda builder, total, difference: builder.fadd(total, _absolute(builder, difference)),
    L2: lambda builder, total, difference: _multiply_add(builder, difference, difference, total),
    LINF: lambda builder, total, difference: greater(builder, total, _absolute(builder, difference)),
}


def _slice_levels(builder: Any, coarse: Any, fine: Any, piece: Any) -> list[Any]:
    """``16 * coarse + fine`` as floats, for each of a slice's dimensions."""
    levels = []
    for high, low in zip(load_slice(builder, coarse, piece), load_slice(builder, fine, piece), strict=True):
        words = builder.bitcast(builder.or_(builder.shl(high, each(BYTES, 4)), low), WORDS)
        for shift in range(0, 32, 8):
            level = builder.and_(builder.lshr(words, each(WORDS, shift)), each(WORDS, 255))
            levels.append(builder.sitofp(level, FLOATS))
    return levels


def _emit_norms(builder: Any, metric: int, parts: int, arguments: Any) -> None:
    coarse, fine, slices, low, step, weights, query, query_stride, out, out_stride = arguments
    low, step = (
        builder.load(builder.inttoptr(scalar, FLOATS.as_pointer()), align=4) for scalar in (low, step)
    )
    base, unit = (
        _multiply_add(builder, step, each(FLOATS, -0.5), low),
        builder.fmul(step, each(FLOATS, 1 / 16)),
    )
    # Two totals a part, so that one addition need not wait for the other.
    totals = [[cgutils.alloca_once_value(builder, FLOATS(None)) for _ in range(2)] for _ in range(parts)]
    with cgutils.for_range(builder, slices) as loop:

        def value_at(address: Any, d: int) -> Any:
            first = at(builder, address, loop.index, I64(4 * SLICE_DIMS), FLOATS.element)
            return spread(builder, builder.load(builder.gep(first, [I32(d)])))

        for d, level in enumerate(_slice_levels(builder, coarse, fine, loop.index)):
            value, weight = builder.fneg(_multiply_add(builder, level, unit, base)), value_at(weights, d)
            for part in range(parts):
                weighted = value_at(builder.add(query, builder.mul(I64(part), query_stride)), d)
                difference, total = _multiply_add(builder, weight, value, weighted), totals[part][d % 2]
                builder.store(ACCUMULATE[metric](builder, builder.load(total), difference), total)
    for part in range(parts):
        even, odd = (builder.load(total) for total in totals[part])
        both = greater(builder, even, odd) if metric == LINF else builder.fadd(even, odd)
        builder.store(both, at(builder, out, I64(part), out_stride, FLOATS), align=4)


def _group_norms(parts: int) -> Callable[..., None]:
    """An intrinsic for the norms (for L2, their squares) of one group's differences from ``parts`` parts.

    Its arguments are the metric and a tuple of addresses, strides in bytes and the number of slices.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for metric in ACCUMULATE:
            with builder.if_then(builder.icmp_signed("==", arguments[0], ir.Constant(I64, metric))):
                _emit_norms(builder, metric, parts, cgutils.unpack_tuple(builder, arguments[1]))

    @intrinsic
    def norms(context: Any, metric: Any, arguments: Any) -> Any:
        return types.void(types.int64, types.UniTuple(types.int64, 10)), generate

    return norms


_norms, _tile_norms = _group_norms(1), _group_norms(TILE)
_SUM, _LENGTH, _LARGEST, _REACH = range(4)


class WeightedQuery(NamedTuple):
    """The parts of all features, each less a segment's centre and times its dimension weights."""

    values: NDArray[np.float32]  # (parts + TILE, dim rounded up to whole slices)
    weights: NDArray[np.float32]  # (features, the same): zero past the feature's dimensions.
    # (features, 4): the weights' L1, L2 and L-infinity norms, and the parts' largest unweighted value.
    scalars: NDArray[np.float64]


@register_jitable
def new_weighted_query(features: int, parts: int, dim: int) -> WeightedQuery:
    return WeightedQuery(
        np.zeros((parts + TILE, dim + SLICE_DIMS), np.float32),
        np.zeros((features, dim + SLICE_DIMS), np.float32),
        np.zeros((features, 4), np.float64),
    )


@kernel
def weigh_query(
    segment: Any, feature: Any, number: int, queries: NDArray, weights: NDArray, weighted: WeightedQuery
) -> None:
    """Make the parts of the feature of that ``number`` ready for ``difference_bounds`` on this segment."""
    centre = pointer(segment.centre, np.float32)
    total = squares = largest = reach = 0.0
    for d in range(segment.dim):
        weight = weighted.weights[number, d] = weights[d]
        total, squares, largest = total + weight, squares + weight * weight, max(largest, weight)
        for part in range(feature.first_part, feature.first_part + feature.parts):
            weighted.values[part, d] = weight * (queries[part, d] - centre[d])
            reach = max(reach, abs(queries[part, d] - centre[d]))
    scalars = weighted.scalars[number]
    scalars[_SUM], scalars[_LENGTH], scalars[_LARGEST], scalars[_REACH] = (
        total,
        np.sqrt(squares),
        largest,
        reach,
    )


@kernel
def _own_error(metric: int) -> int:
    return ERROR_L1 if metric == L1 else ERROR_L2 if metric == L2 else ERROR_MAX


@finite_kernel
def _widen(
    segment: Any, metric: int, scalars: NDArray, row: int, rows: int, side: float, out: NDArray
) -> None:
    """Turn one part's norms into bounds, in place, by the triangle inequality.

    The stored errors are unweighted. Hoelder's inequality pairs each with a norm of the weights.
    """
    low, step = row_scalars(segment, LOW, row), row_scalars(segment, STEP, row)
    error_max = row_scalars(segment, ERROR_MAX + PER_PLANE, row)
    error = row_scalars(segment, _own_error(metric) + PER_PLANE, row)
    norm = scalars[_SUM if metric == L1 else _LENGTH if metric == L2 else _LARGEST]
    per_error, per_max = np.float32(scalars[_LARGEST] * (1 + 2.0**-20)), np.float32(norm * (1 + 2.0**-20))
    # float32 rounds each difference by a share of its operands, and the total by a share of itself.
    per_size, margin = np.float32(norm * 2.0**-20), np.float32(1 + side * (segment.dim + 16) * 2.0**-23)
    constant, sign = np.float32(per_size * scalars[_REACH] + 1e-17), np.float32(side)
    if metric == L2:
        for i in range(rows):
            out[i] = np.sqrt(out[i])
    for i in range(rows):
        one, other = per_error * error[i], per_max * error_max[i]
        rounding = constant + per_size * (abs(low[i]) + np.float32(16) * step[i])
        bound = margin * out[i] + sign * ((one if one < other else other) + rounding)
        out[i] = bound if bound > np.float32(0) else np.float32(0)


@kernel
def prefetch_codes(segment: Any, metric: int, row: int, rows: int) -> None:
    """Start to fetch what ``difference_bounds`` will read for these rows."""
    group_bytes = (segment.dim + SLICE_DIMS - 1) // SLICE_DIMS * SLICE_BYTES
    first, stop = row // GROUP_ROWS, (row + rows + GROUP_ROWS - 1) // GROUP_ROWS
    for which in (LOW, STEP, _own_error(metric) + PER_PLANE, ERROR_MAX + PER_PLANE):
        prefetch(segment.scalars + 4 * (which * segment.padded_rows + row), 4 * rows)
    for plane in (segment.coarse, segment.fine):
        prefetch(plane + first * group_bytes, (stop - first) * group_bytes)


@kernel
def difference_bounds(
    segment: Any,
    feature: Any,
    number: int,
    weighted: WeightedQuery,
    row: int,
    rows: int,
    side: float,
    block: NDArray,
) -> None:
    """Bound the distances from a feature's parts to whole groups of rows, into their rows of ``block``."""
    slices = (segment.dim + SLICE_DIMS - 1) // SLICE_DIMS
    query_stride, out_stride = weighted.values.strides[0], block.strides[0]
    weights, stop = np.int64(weighted.weights[number].ctypes.data), feature.first_part + feature.parts
    for column in range(0, rows, GROUP_ROWS):
        offset = (row + column) // GROUP_ROWS * slices * SLICE_BYTES
        low = segment.scalars + 4 * (LOW * segment.padded_rows + row + column)
        step = segment.scalars + 4 * (STEP * segment.padded_rows + row + column)
        group = (segment.coarse + offset, segment.fine + offset, slices, low, step, weights)
        part = feature.first_part
        while part < stop:
            query = np.int64(weighted.values.ctypes.data) + part * query_stride
            to = np.int64(block.ctypes.data) + part * out_stride + 4 * column
            arguments = (*group, query, query_stride, to, out_stride)
            if stop - part >= 2:
                _tile_norms(feature.metric, arguments)
                part += TILE
            else:
                _norms(feature.metric, arguments)
                part += 1
    for part in range(feature.first_part, stop):
        _widen(segment, feature.metric, weighted.scalars[number], row, rows, side, block[part])
