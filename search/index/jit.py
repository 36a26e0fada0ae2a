"""How the numeric packages compile their kernels, and the few machine operations that numba lacks."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic


def _digest_of_sources() -> str:
    root = Path(__file__).parent.parent
    paths = sorted(path for name in ("index", "matching", "engine") for path in (root / name).glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


_SOURCES = _digest_of_sources()


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all its compiler and SciPy's BLAS, which machine code has no use for."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: it releases the GIL, may allocate, and is cached on disk."""
    # numba names a cache file after the function and watches only that function's own file.
    # With the digest in the name, an edit to a callee in another file compiles afresh too.
    function.__qualname__ += f"_{_SOURCES}"
    compiled = njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    compiled._cache = _Cache(function)
    return compiled


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that entry points call.

    It cannot allocate. In return its arrays are not reference counted, which would cost two atomic
    operations an array in every call.
    """
    return njit(function, _nrt=False, error_model="numpy", no_cfunc_wrapper=True, **options)


def inlined_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that a scan calls for every image, where a call would cost as much as its work."""
    return kernel(function, forceinline=True)


def finite_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that meets no infinity and whose sums may be reordered, so that its loops vectorise."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz", "nnan"})


@intrinsic
def pointer(typing_context: Any, address: Any, dtype: Any) -> Any:
    """An integer address as a pointer to ``dtype``, which kernels index like an array."""
    result = types.CPointer(dtype.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(result))

    return result(types.int64, dtype), generate


@intrinsic
def fetch_add(typing_context: Any, counters: Any, which: Any, amount: Any) -> Any:
    """Add to ``counters[which]``, an int64 that threads share, and return its former value."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(counters)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [arguments[1]]), arguments[2], "monotonic")

    return types.int64(counters, types.int64, types.int64), generate


@intrinsic
def exchange(typing_context: Any, counters: Any, which: Any, value: Any) -> Any:
    """Set ``counters[which]`` and return its former value, ordered so that it can serve as a lock."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(counters)(context, builder, arguments[0]).data
        return builder.atomic_rmw("xchg", builder.gep(data, [arguments[1]]), arguments[2], "acq_rel")

    return types.int64(counters, types.int64, types.int64), generate


@intrinsic
def half_to_double(typing_context: Any, half: Any) -> Any:
    """The value of a finite float16 that is held in a uint16, on processors with or without float16."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        # Move sign, exponent and fraction to their places, then correct the exponent's bias.
        moved = builder.shl(builder.sext(arguments[0], word), word(42))
        bits = builder.and_(moved, word(-(1 << 63) | (0x7FFF << 42)))
        return builder.fmul(builder.bitcast(bits, ir.DoubleType()), ir.DoubleType()(2.0 ** (1023 - 15)))

    return types.float64(types.uint16), generate
