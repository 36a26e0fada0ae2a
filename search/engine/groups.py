"""Lower bounds for whole groups of rows: the distance from the query to each group's extent."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from search.engine.differences import ACCUMULATE, greater
from search.engine.lanes import FLOATS, I64, WORDS, at, each, load_ahead, spread
from search.engine.metrics import L2
from search.index.extents import BLOCK_GROUPS
from search.index.jit import kernel, pointer

_WORD_BYTES = 4 * BLOCK_GROUPS


def _emit_gaps(builder: Any, metric: int, extents: Any, dim: Any, query: Any, out: Any) -> None:
    total = cgutils.alloca_once_value(builder, FLOATS(None))
    with cgutils.for_range(builder, dim) as loop:
        words = builder.bitcast(load_ahead(builder, extents, loop.index), WORDS)
        above = builder.bitcast(builder.and_(words, each(WORDS, -1 << 16)), FLOATS)
        below = builder.bitcast(builder.shl(words, each(WORDS, 16)), FLOATS)
        value = spread(builder, builder.load(at(builder, query, loop.index, I64(4), FLOATS.element)))
        gap = greater(builder, builder.fsub(value, above), builder.fsub(builder.fneg(value), below))
        gap = greater(builder, gap, FLOATS(None))
        builder.store(ACCUMULATE[metric](builder, builder.load(total), gap), total)
    builder.store(builder.load(total), builder.inttoptr(out, FLOATS.as_pointer()), align=4)


@intrinsic
def _block_gaps(typing_context: Any, metric: Any, arguments: Any) -> Any:
    """The norms (for L2, their squares) of the gaps between a centred query and one block's extents."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for metric in ACCUMULATE:
            with builder.if_then(builder.icmp_signed("==", arguments[0], I64(metric))):
                _emit_gaps(builder, metric, *cgutils.unpack_tuple(builder, arguments[1]))

    return types.void(types.int64, types.UniTuple(types.int64, 4)), generate


@kernel
def bound_groups(
    segment: Any, metric: int, query: NDArray, centred: NDArray, first: int, stop: int, out: NDArray
) -> None:
    """Bound the groups from ``first`` to ``stop``. ``out`` needs room for two more blocks of them."""
    if not segment.extent_blocks:
        for i in range(stop - first):
            out[i] = 0
        return
    centre, size = pointer(segment.centre, np.float32), 0.0
    for d in range(segment.dim):
        centred[d] = query[d] - centre[d]
        size += abs(centred[d])
    skipped = first % BLOCK_GROUPS
    for group in range(first - skipped, stop, BLOCK_GROUPS):
        extents = segment.extents + group // BLOCK_GROUPS * segment.dim * _WORD_BYTES
        to = np.int64(out.ctypes.data) + 4 * (group - first + skipped)
        _block_gaps(metric, (extents, segment.dim, np.int64(centred.ctypes.data), to))
    # float32 rounds the query by a share of its size, and the total by a share of itself.
    rounding, margin = np.float32(size * 2.0**-22 + 1e-17), np.float32(1 - (segment.dim + 16) * 2.0**-23)
    norms = out[skipped:]
    for i in range(stop - first):
        out[i] = margin * (np.sqrt(norms[i]) if metric == L2 else norms[i]) - rounding
