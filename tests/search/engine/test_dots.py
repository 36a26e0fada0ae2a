import os
import subprocess
import sys

import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features
from numba import njit

from search.engine.dots import TILE, coarse_dots, coarse_tile_dots, fine_dots, fine_tile_dots
from search.index.jit import half_to_double


@njit
def all_dots(planes, query, out):
    coarse, fine, slices = planes[0].ctypes.data, planes[1].ctypes.data, planes.shape[1]
    address, stride, out_stride = query.ctypes.data, query.strides[0], out.strides[1]
    coarse_dots(coarse, fine, 0, slices, address, stride, out[0].ctypes.data, out_stride)
    coarse_tile_dots(coarse, fine, 0, slices, address, stride, out[1].ctypes.data, out_stride)
    fine_dots(coarse, fine, 0, slices, address, stride, out[2].ctypes.data, out_stride)
    fine_tile_dots(coarse, fine, 0, slices, address, stride, out[3].ctypes.data, out_stride)


@njit
def widen(halves, out):
    for i in range(len(halves)):
        out[i] = half_to_double(halves[i])


def test_dot_products_agree_with_numpy():
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 16, (2, 16, 40), np.uint8)
    query = rng.integers(-127, 128, (TILE, 40), np.int8)
    levels[:, 0], query[1], query[2] = 15, 127, -127  # The largest sums must not saturate.
    slices = levels.reshape(2, 16, 5, 8).transpose(0, 2, 1, 3)
    out = np.zeros((4, TILE, 16), np.int32)

    all_dots(np.ascontiguousarray(slices[..., :4] | slices[..., 4:] << 4), query, out)

    coarse, fine = query.astype(int) @ levels[0].T, query.astype(int) @ levels[1].T
    assert (out[0, 0] == coarse[0]).all()
    assert (out[1] == coarse).all()
    assert (out[2, 0] == 16 * coarse[0] + fine[0]).all()
    assert (out[3] == 16 * coarse + fine).all()


def test_every_finite_float16_is_read_rightly():
    halves = np.arange(2**16, dtype=np.uint16)
    halves = halves[np.isfinite(halves.view(np.float16))]
    out = np.empty(len(halves))

    widen(halves, out)

    assert (out == halves.view(np.float16)).all()


@pytest.mark.parametrize("features", ["", "+avx2"])
def test_other_processors_get_the_same(features, request):
    if features and not get_host_cpu_features().get("avx2"):
        pytest.skip("this processor has no AVX2")
    script = f"""
from tests.search.engine import test_dots as t
t.test_dot_products_agree_with_numpy()
t.test_every_finite_float16_is_read_rightly()
[code] = t.all_dots.inspect_llvm().values()
assert "vpdpbusd" not in code and ("avx2.pmadd" in code) == {bool(features)}
"""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}

    subprocess.run([sys.executable, "-c", script], env=environment, cwd=request.config.rootpath, check=True)
