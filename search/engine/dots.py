"""Integer dot products of a query with a group of codes, as vector instructions.

The layout gives each of a group's 16 rows one 32-bit lane, so nothing is summed across lanes.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from search.index.codes import GROUP_ROWS, SLICE_BYTES, SLICE_DIMS

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_BYTES = ir.VectorType(_I8, SLICE_BYTES)
_SUMS = ir.VectorType(_I32, GROUP_ROWS)
_PREFETCH_BYTES = 4096  # The processor's own prefetching stops at each page's end.


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(lanes))(list(lanes)))


def _each(vector_type: Any, value: int) -> Any:
    return vector_type([value] * vector_type.count)


def _add_products_vnni(builder: Any, sums: Any, planes: list[Any], query: Any) -> Any:
    codes = (
        planes[0] if len(planes) == 1 else builder.or_(builder.shl(planes[0], _each(_BYTES, 4)), planes[1])
    )
    operands = (builder.bitcast(operand, _SUMS) for operand in (codes, query))
    return _call(builder, "llvm.x86.avx512.vpdpbusd.512", _SUMS, sums, *operands)


def _add_products_avx2(builder: Any, sums: Any, codes: Any, query: Any) -> Any:
    halves = []
    for lanes in (range(32), range(32, 64)):
        operands = (_pick(builder, operand, operand, lanes) for operand in (codes, query))
        pairs = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", ir.VectorType(_I16, 16), *operands)
        halves.append(
            _call(builder, "llvm.x86.avx2.pmadd.wd", ir.VectorType(_I32, 8), pairs, _each(pairs.type, 1))
        )
    return builder.add(sums, _pick(builder, halves[0], halves[1], range(16)))


def _add_products_arm(builder: Any, sums: Any, codes: Any, query: Any) -> Any:
    quarters = []
    for first in range(0, SLICE_BYTES, 16):
        operands = (_pick(builder, operand, operand, range(first, first + 16)) for operand in (codes, query))
        four = _pick(builder, sums, sums, range(first // 4, first // 4 + 4))
        quarters.append(_call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", four.type, four, *operands))
    halves = (_pick(builder, quarters[i], quarters[i + 1], range(8)) for i in (0, 2))
    return _pick(builder, next(halves), next(halves), range(16))


def _add_products_portable(builder: Any, sums: Any, codes: Any, query: Any) -> Any:
    # Shifts within lanes, because shuffles compile badly. Four products with 4-bit codes fit in 16 bits.
    shorts = ir.VectorType(_I16, SLICE_BYTES // 2)
    codes, query, eight = builder.bitcast(codes, shorts), builder.bitcast(query, shorts), _each(shorts, 8)
    even = builder.mul(
        builder.and_(codes, _each(shorts, 255)), builder.ashr(builder.shl(query, eight), eight)
    )
    odd = builder.mul(builder.lshr(codes, eight), builder.ashr(query, eight))
    pairs = builder.bitcast(builder.add(even, odd), _SUMS)
    sixteen = _each(_SUMS, 16)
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
        sums = builder.add(sums, builder.shl(add(builder, _SUMS(None), planes[0], query), _each(_SUMS, 4)))
    return add(builder, sums, planes[-1], query)


def _at(builder: Any, address: Any, number: Any, stride: Any, kind: Any) -> Any:
    return builder.inttoptr(builder.add(address, builder.mul(number, stride)), kind.as_pointer())


def _load_slice(builder: Any, address: Any, piece: Any) -> tuple[Any, Any]:
    """The codes of a slice's first four dimensions and of its last four, a byte each."""
    ahead = _at(builder, builder.add(address, _I64(_PREFETCH_BYTES)), piece, _I64(SLICE_BYTES), _I8)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), ahead, _I32(0), _I32(3), _I32(1))
    packed = builder.load(_at(builder, address, piece, _I64(SLICE_BYTES), _BYTES), align=1)
    return builder.and_(packed, _each(_BYTES, 15)), builder.lshr(packed, _each(_BYTES, 4))


def _group_dots(parts: int, planes: int) -> Callable[..., None]:
    """An intrinsic that multiplies one group's codes with ``parts`` int8 query vectors at once.

    With one plane a code is ``coarse``; with two it is ``16 * coarse + fine``. The arguments are
    addresses, strides in bytes and the number of slices. Each part gets GROUP_ROWS int32s in ``out``.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        coarse, fine, slices, query, query_stride, out, out_stride = arguments
        # Each half of a slice has its own sum, so that one addition need not wait for the other.
        sums = [[cgutils.alloca_once_value(builder, _SUMS(None)) for _ in range(2)] for _ in range(parts)]
        with cgutils.for_range(builder, slices) as loop:
            codes = [_load_slice(builder, address, loop.index) for address in (coarse, fine)[:planes]]
            for part in range(parts):
                row = builder.add(query, builder.mul(_I64(part), query_stride))
                for half, total in enumerate(sums[part]):
                    at = _at(builder, builder.add(row, _I64(4 * half)), loop.index, _I64(SLICE_DIMS), _I32)
                    four = builder.insert_element(_SUMS(None), builder.load(at, align=1), _I32(0))
                    spread = builder.bitcast(_pick(builder, four, four, [0] * GROUP_ROWS), _BYTES)
                    halves = [plane[half] for plane in codes]
                    builder.store(_add_products(context, builder, builder.load(total), halves, spread), total)
        for part in range(parts):
            both = builder.add(*(builder.load(total) for total in sums[part]))
            builder.store(both, _at(builder, out, _I64(part), out_stride, _SUMS), align=4)

    @intrinsic
    def dots(
        context: Any,
        coarse: Any,
        fine: Any,
        slices: Any,
        query: Any,
        query_stride: Any,
        out: Any,
        out_stride: Any,
    ) -> Any:
        return types.void(*[types.int64] * 7), generate

    return dots


TILE = 4
coarse_dots, coarse_tile_dots = _group_dots(1, planes=1), _group_dots(TILE, planes=1)
fine_dots, fine_tile_dots = _group_dots(1, planes=2), _group_dots(TILE, planes=2)
