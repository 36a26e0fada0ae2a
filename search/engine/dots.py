"""Integer dot products of a query with a group of codes, as vector instructions.

The layout gives each of a group's 16 rows one 32-bit lane, so nothing is summed across lanes.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from search.engine.lanes import BYTES, I16, I32, I64, WORDS, at, call, each, load_slice, pick, spread
from search.index.codes import SLICE_BYTES, SLICE_DIMS


def _add_products_vnni(builder: Any, sums: Any, planes: list[Any], query: Any) -> Any:
    codes = planes[0] if len(planes) == 1 else builder.or_(builder.shl(planes[0], each(BYTES, 4)), planes[1])
    operands = (builder.bitcast(operand, WORDS) for operand in (codes, query))
    return call(builder, "llvm.x86.avx512.vpdpbusd.512", WORDS, sums, *operands)


def _add_products_avx2(builder: Any, sums: Any, codes: Any, query: Any) -> Any:
    halves = []
    for lanes in (range(32), range(32, 64)):
        operands = (pick(builder, operand, operand, lanes) for operand in (codes, query))
        pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", ir.VectorType(I16, 16), *operands)
        halves.append(
            call(builder, "llvm.x86.avx2.pmadd.wd", ir.VectorType(I32, 8), pairs, each(pairs.type, 1))
        )
    return builder.add(sums, pick(builder, halves[0], halves[1], range(16)))


def _add_products_arm(builder: Any, sums: Any, codes: Any, query: Any) -> Any:
    quarters = []
    for first in range(0, SLICE_BYTES, 16):
        operands = (pick(builder, operand, operand, range(first, first + 16)) for operand in (codes, query))
        four = pick(builder, sums, sums, range(first // 4, first // 4 + 4))
        quarters.append(call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", four.type, four, *operands))
    halves = (pick(builder, quarters[i], quarters[i + 1], range(8)) for i in (0, 2))
    return pick(builder, next(halves), next(halves), range(16))


def _add_products_portable(builder: Any, sums: Any, codes: Any, query: Any) -> Any:
    # Shifts within lanes, because shuffles compile badly. Four products with 4-bit codes fit in 16 bits.
    shorts = ir.VectorType(I16, SLICE_BYTES // 2)
    codes, query, eight = builder.bitcast(codes, shorts), builder.bitcast(query, shorts), each(shorts, 8)
    even = builder.mul(builder.and_(codes, each(shorts, 255)), builder.ashr(builder.shl(query, eight), eight))
    odd = builder.mul(builder.lshr(codes, eight), builder.ashr(query, eight))
    pairs = builder.bitcast(builder.add(even, odd), WORDS)
    sixteen = each(WORDS, 16)
    sums = builder.add(sums, builder.ashr(builder.shl(pairs, sixteen), sixteen))
    return builder.add(sums, builder.ashr(pairs, sixteen))


def _add_products(context: Any, builder: Any, sums: Any, planes: list[Any], query: Any) -> Any:
    """Add to each lane the dot product of its four codes with its four bytes of ``query``."""
    _, processor, listed = context.codegen().magic_tuple()
    features = listed.split(",")
    if "+avx512vnni" in features:
        return _add_products_vnni(builder, sums, planes, query)
    if "+avx2" in features:
        add = _add_products_avx2
    elif "+dotprod" in features or processor.startswith("apple-"):  # LLVM may list no features on macOS.
        add = _add_products_arm
    else:
        add = _add_products_portable
    # These three take a plane at a time: whole bytes would saturate, or be read as negative.
    if len(planes) == 2:
        sums = builder.add(sums, builder.shl(add(builder, WORDS(None), planes[0], query), each(WORDS, 4)))
    return add(builder, sums, planes[-1], query)


def _group_dots(parts: int, planes: int) -> Callable[..., None]:
    """An intrinsic that multiplies one group's codes with ``parts`` int8 query vectors at once.

    With one plane a code is ``coarse``; with two it is ``16 * coarse + fine``. The arguments are
    addresses, the number of slices, and in bytes the strides and how far ``ahead`` to prefetch.
    Each part gets GROUP_ROWS int32s in ``out``.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        coarse, fine, ahead, slices, query, query_stride, out, out_stride = arguments
        # Each half of a slice has its own sum, so that one addition need not wait for the other.
        sums = [[cgutils.alloca_once_value(builder, WORDS(None)) for _ in range(2)] for _ in range(parts)]
        with cgutils.for_range(builder, slices) as loop:
            codes = [load_slice(builder, address, loop.index, ahead) for address in (coarse, fine)[:planes]]
            for part in range(parts):
                row = builder.add(query, builder.mul(I64(part), query_stride))
                for half, total in enumerate(sums[part]):
                    four = at(builder, builder.add(row, I64(4 * half)), loop.index, I64(SLICE_DIMS), I32)
                    fours = builder.bitcast(spread(builder, builder.load(four, align=1)), BYTES)
                    halves = [plane[half] for plane in codes]
                    builder.store(_add_products(context, builder, builder.load(total), halves, fours), total)
        for part in range(parts):
            both = builder.add(*(builder.load(total) for total in sums[part]))
            builder.store(both, at(builder, out, I64(part), out_stride, WORDS), align=4)

    @intrinsic
    def dots(
        context: Any,
        coarse: Any,
        fine: Any,
        ahead: Any,
        slices: Any,
        query: Any,
        query_stride: Any,
        out: Any,
        out_stride: Any,
    ) -> Any:
        return types.void(*[types.int64] * 8), generate

    return dots


TILE = 4
coarse_dots, coarse_tile_dots = _group_dots(1, planes=1), _group_dots(TILE, planes=1)
fine_dots, fine_tile_dots = _group_dots(1, planes=2), _group_dots(TILE, planes=2)
