"""LLVM instructions on a group of codes, whose 16 rows have one 32-bit lane each."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from search.index.codes import GROUP_ROWS, SLICE_BYTES
from search.index.jit import inlined_kernel

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
BYTES = ir.VectorType(I8, SLICE_BYTES)
WORDS = ir.VectorType(I32, GROUP_ROWS)
FLOATS = ir.VectorType(ir.FloatType(), GROUP_ROWS)
PREFETCH_BYTES = 4096  # The processor's own prefetching stops at each page's end.
_ONWARDS = I64(PREFETCH_BYTES)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(list(lanes)))


def each(vector_type: Any, value: float) -> Any:
    return vector_type([value] * vector_type.count)


def spread(builder: Any, value: Any) -> Any:
    """A 32-bit value in every lane."""
    single = builder.insert_element(ir.VectorType(value.type, GROUP_ROWS)(None), value, I32(0))
    return pick(builder, single, single, [0] * GROUP_ROWS)


def at(builder: Any, address: Any, number: Any, stride: Any, kind: Any) -> Any:
    return builder.inttoptr(builder.add(address, builder.mul(number, stride)), kind.as_pointer())


def _emit_prefetch(builder: Any, place: Any) -> None:
    call(builder, "llvm.prefetch.p0", ir.VoidType(), place, I32(0), I32(3), I32(1))


@intrinsic
def _prefetch_line(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _emit_prefetch(builder, builder.inttoptr(arguments[0], I8.as_pointer()))

    return types.void(types.int64), generate


@inlined_kernel
def prefetch(address: int, size: int) -> None:
    """Start to fetch ``size`` bytes, up to where ``load_ahead`` takes over."""
    for line in range(address - address % SLICE_BYTES, address + min(size, PREFETCH_BYTES), SLICE_BYTES):
        _prefetch_line(line)


def load_ahead(builder: Any, address: Any, piece: Any, ahead: Any = _ONWARDS) -> Any:
    """One piece of SLICE_BYTES. What lies ``ahead`` bytes farther on will be read later."""
    _emit_prefetch(builder, at(builder, builder.add(address, ahead), piece, I64(SLICE_BYTES), I8))
    return builder.load(at(builder, address, piece, I64(SLICE_BYTES), BYTES), align=1)


def load_slice(builder: Any, address: Any, piece: Any, ahead: Any = _ONWARDS) -> tuple[Any, Any]:
    """The codes of a slice's first four dimensions and of its last four, a byte each."""
    packed = load_ahead(builder, address, piece, ahead)
    return builder.and_(packed, each(BYTES, 15)), builder.lshr(packed, each(BYTES, 4))
