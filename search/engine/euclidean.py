"""Bounds on Euclidean distances, from integer dot products with the codes."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from search.engine.dots import TILE, coarse_dots, coarse_tile_dots, fine_dots, fine_tile_dots
from search.engine.lanes import PREFETCH_BYTES, prefetch
from search.index.codes import (
    ERROR_ALONG,
    ERROR_L2,
    GROUP_ROWS,
    LOW,
    PER_PLANE,
    SLICE_BYTES,
    SLICE_DIMS,
    SQUARED_NORM,
    STEP,
    row_scalars,
)
from search.index.jit import finite_kernel, inlined_kernel, kernel, pointer
from search.matching.bounds import row_minimum
from search.matching.matchers import LOWER

_SCALE, _SUM, _SQUARED_NORM, _ERROR, _TRUE_SQUARED_NORM = range(5)
# Dot products become bounds after this many rows, so that memory is never left idle for long.
_STRIDE = 8 * GROUP_ROWS
_MOST_TIGHTENED = 0.35  # Past this share of the groups, scanning all fine codes is quicker than picking some.


class CodedQuery(NamedTuple):
    """The parts of all features, each less a segment's centre and rounded to ``scale * levels``."""

    levels: NDArray[np.int8]  # (parts + TILE, dim rounded up to whole slices)
    # (parts, 5): scale; the rounded vector's sum, squared norm and error; the squared norm before rounding.
    scalars: NDArray[np.float64]


@register_jitable
def new_coded_query(parts: int, dim: int) -> CodedQuery:
    levels = np.zeros((parts + TILE, dim + SLICE_DIMS), np.int8)
    return CodedQuery(levels, np.empty((parts, 5), np.float64))


@finite_kernel
def _code_part(vector: NDArray, segment: Any, levels: NDArray, scalars: NDArray) -> None:
    centre = pointer(segment.centre, np.float32)
    largest = 1e-30
    for d in range(segment.dim):
        magnitude = abs(vector[d] - centre[d])
        largest = magnitude if magnitude > largest else largest
    scale, per_scale = largest / 127, 127 / largest
    total = squared_norm = squared_error = true_squared_norm = 0.0
    for d in range(segment.dim):
        centred = vector[d] - centre[d]
        level = np.rint(centred * per_scale)
        levels[d] = np.int32(level)
        total += scale * level
        squared_norm += (scale * level) ** 2
        squared_error += (centred - scale * level) ** 2
        true_squared_norm += centred * centred
    scalars[_TRUE_SQUARED_NORM] = true_squared_norm
    scalars[_SCALE], scalars[_SUM], scalars[_SQUARED_NORM] = scale, total, squared_norm
    # The margins cover rounding to float32, and squares too small for it.
    scalars[_ERROR] = np.sqrt(squared_error) * (1 + 2.0**-20) + 1e-17


@kernel
def _fill_dots(
    segment: Any, levels: NDArray, parts: int, row: int, rows: int, fine: bool, ahead: int, out: NDArray
) -> None:
    """Write the dot products of ``levels[:parts]`` with the codes of whole groups into ``out``, as int32s."""
    slices = (segment.dim + SLICE_DIMS - 1) // SLICE_DIMS
    query_stride, out_stride = levels.strides[0], out.strides[0]
    for column in range(0, rows, GROUP_ROWS):
        offset = (row + column) // GROUP_ROWS * slices * SLICE_BYTES
        high, low = segment.coarse + offset, segment.fine + offset
        part = 0
        while part < parts:
            query = np.int64(levels.ctypes.data) + part * query_stride
            to = np.int64(out.ctypes.data) + part * out_stride + 4 * column
            tile = parts - part >= TILE - 1
            if tile and fine:
                fine_tile_dots(high, low, ahead, slices, query, query_stride, to, out_stride)
            elif tile:
                coarse_tile_dots(high, low, ahead, slices, query, query_stride, to, out_stride)
            elif fine:
                fine_dots(high, low, ahead, slices, query, query_stride, to, out_stride)
            else:
                coarse_dots(high, low, ahead, slices, query, query_stride, to, out_stride)
            part += TILE if tile else 1


@kernel
def _rounding(segment: Any) -> float:
    """How far float32 may be off in a squared distance, as a share of the two squared norms.

    The square is a difference of a few terms that are up to sqrt(dim) times as large as those.
    """
    return 2.0**-19 * (1 + np.sqrt(segment.dim))


@finite_kernel
def _fine_bounds(segment: Any, query: NDArray, row: int, rows: int, side: float, out: NDArray) -> None:
    """Turn one part's dot products with the fine codes into bounds, in place, by the triangle inequality."""
    low, step = row_scalars(segment, LOW, row), row_scalars(segment, STEP, row)
    squared_norm = row_scalars(segment, SQUARED_NORM + PER_PLANE, row)
    error = row_scalars(segment, ERROR_L2 + PER_PLANE, row)
    margin = 1 + side * _rounding(segment)
    per_norm, constant = np.float32(margin), np.float32(margin * query[_SQUARED_NORM])
    per_low, per_step = np.float32(-2 * query[_SUM]), np.float32(query[_SUM])
    per_dot = np.float32(-2 * query[_SCALE] / 16)
    sign, query_error = np.float32(side), np.float32(query[_ERROR])
    typical = np.float32(0)
    for i in range(GROUP_ROWS):
        typical = squared_norm[i] if squared_norm[i] > typical else typical
    if query[_ERROR] ** 2 < typical < query[_SQUARED_NORM] / 4:
        # A query far outside the collection has an error e that dwarfs the gaps between distances. But
        # only its product with the code c is unknown, and 2 |e| |c| <= |e| (t + |c|^2 / t) for any t.
        t, slack = np.sqrt(np.float64(typical)), side * 1.001 * query[_ERROR]
        per_norm, query_error = np.float32(margin + slack / t), np.float32(1e-17)
        constant = np.float32(margin * query[_TRUE_SQUARED_NORM] + slack * t)
    for i in range(rows):
        dot = np.float32(np.float32(out[i]).view(np.int32))
        square = (
            constant + per_norm * squared_norm[i] + per_low * low[i] + step[i] * (per_dot * dot + per_step)
        )
        out[i] = _not_negative(np.sqrt(_not_negative(square)) + sign * (error[i] + query_error))


@finite_kernel
def _coarse_bounds(segment: Any, query: NDArray, row: int, rows: int, side: float, out: NDArray) -> None:
    """The same for the coarse codes, whose error is large enough to be worth a sharper argument.

    With x = c + r, the only unknown in |q - x|^2 is q.r. Write q = share * c + rest: c.r is stored, and
    |rest.r| <= |rest| |r|. The triangle inequality would have |q - c| in place of the shorter |rest|.
    """
    low, step = row_scalars(segment, LOW, row), row_scalars(segment, STEP, row)
    squared_norm, error = row_scalars(segment, SQUARED_NORM, row), row_scalars(segment, ERROR_L2, row)
    along, rounding = row_scalars(segment, ERROR_ALONG, row), _rounding(segment)
    per_norm, constant = (
        np.float32(1 + side * rounding),
        np.float32((1 + side * rounding) * query[_SQUARED_NORM]),
    )
    whole = np.float32((1 + rounding) * query[_SQUARED_NORM] + 1e-34)
    per_low, per_dot = np.float32(query[_SUM]), np.float32(query[_SCALE])
    sign, query_error, two = np.float32(side), np.float32(query[_ERROR]), np.float32(2)
    for i in range(rows):
        dot = per_low * low[i] + step[i] * (per_dot * np.float32(np.float32(out[i]).view(np.int32)))
        share = dot / (squared_norm[i] + np.float32(1e-24))
        unknown = error[i] * np.sqrt(_not_negative(whole - share * dot))
        norms = constant + per_norm * (squared_norm[i] + error[i] * error[i])
        square = norms + two * (along[i] - share * along[i] - dot + sign * unknown)
        out[i] = _not_negative(np.sqrt(_not_negative(square)) + sign * query_error)


@finite_kernel
def _not_negative(value: np.float32) -> np.float32:
    return value if value > np.float32(0) else np.float32(0)


@kernel
def code_query(segment: Any, feature: Any, queries: NDArray, coded: CodedQuery) -> None:
    """Make a feature's parts ready for ``euclidean_bounds`` on this segment."""
    for part in range(feature.first_part, feature.first_part + feature.parts):
        _code_part(queries[part], segment, coded.levels[part], coded.scalars[part])


@kernel
def euclidean_bounds(
    segment: Any,
    feature: Any,
    coded: CodedQuery,
    row: int,
    rows: int,
    fine: bool,
    side: float,
    block: NDArray,
) -> None:
    """Bound the distances from a feature's parts to whole groups of rows, into their rows of ``block``."""
    first = feature.first_part
    for column in range(0, rows, _STRIDE):
        start, count = row + column, min(_STRIDE, rows - column)
        _prefetch_scalars(segment, start, count, fine)
        levels, ahead = coded.levels[first:], np.int64(PREFETCH_BYTES)
        _fill_dots(segment, levels, feature.parts, start, count, fine, ahead, block[first:, column:])
        for part in range(first, first + feature.parts):
            if fine:
                _fine_bounds(segment, coded.scalars[part], start, count, side, block[part][column:])
            else:
                _coarse_bounds(segment, coded.scalars[part], start, count, side, block[part][column:])


@inlined_kernel
def _prefetch_scalars(segment: Any, row: int, rows: int, fine: bool) -> None:
    plane = PER_PLANE * fine
    for which in (LOW, STEP, SQUARED_NORM + plane, ERROR_L2 + plane):
        prefetch(segment.scalars + 4 * (which * segment.padded_rows + row), 4 * rows)
    if not fine:
        prefetch(segment.scalars + 4 * (ERROR_ALONG * segment.padded_rows + row), 4 * rows)


@inlined_kernel
def _next_group_within(block: NDArray, column: int, rows: int, limit: float) -> int:
    while column < rows and row_minimum(block, 0, column, GROUP_ROWS) > limit:
        column += GROUP_ROWS
    return column


@kernel
def tighten_groups(
    segment: Any, coded: CodedQuery, row: int, rows: int, limit: float, block: NDArray
) -> bool:
    """Replace one part's coarse lower bounds by fine ones, in the groups that have one within ``limit``.

    Their coarse codes are still in the cache, and the other groups' fine codes are never read.
    Returns whether any bound is still within the limit.
    """
    within = 0
    for column in range(0, rows, GROUP_ROWS):
        within += row_minimum(block, 0, column, GROUP_ROWS) <= limit
    if not within or within * GROUP_ROWS > _MOST_TIGHTENED * rows:
        return within > 0
    group_bytes = (segment.dim + SLICE_DIMS - 1) // SLICE_DIMS * SLICE_BYTES
    one, count, yes = np.int64(1), np.int64(GROUP_ROWS), np.bool_(True)
    column, any_within = _next_group_within(block, np.int64(0), rows, limit), False
    prefetch(segment.fine + (row + column) // GROUP_ROWS * group_bytes, group_bytes)
    _prefetch_scalars(segment, row + column, count, yes)
    while column < rows:
        following = _next_group_within(block, column + GROUP_ROWS, rows, limit)
        ahead = 0
        if following < rows:
            ahead = (following - column) // GROUP_ROWS * group_bytes
            _prefetch_scalars(segment, row + following, count, yes)
        _fill_dots(segment, coded.levels, one, row + column, count, yes, ahead, block[:, column:])
        _fine_bounds(segment, coded.scalars[0], row + column, count, LOWER, block[0][column:])
        any_within |= row_minimum(block, 0, column, GROUP_ROWS) <= limit
        column = following
    return any_within
