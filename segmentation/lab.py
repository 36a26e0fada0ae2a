"""CIE L*a*b* under D65, by table look-up."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from segmentation.scene import Scene

_STEPS = 1 << 14
_ENCODED = np.arange(256) / 255
_LINEAR = np.where(_ENCODED > 0.04045, ((_ENCODED + 0.055) / 1.055) ** 2.4, _ENCODED / 12.92)
_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
# [channel, level] is that sample's share of X, Y and Z relative to white, in steps of _CURVE.
_SHARES = np.einsum("xc,l->clx", _STEPS * _TO_XYZ / _TO_XYZ.sum(axis=1, keepdims=True), _LINEAR)
_SHARES = _SHARES.astype(np.float32, order="C")
_RATIOS = np.arange(_STEPS + 1) / _STEPS
_CURVE = np.where(_RATIOS > (6 / 29) ** 3, np.cbrt(_RATIOS), _RATIOS * 841 / 108 + 4 / 29).astype(np.float32)


def lab_planes(scene: Scene) -> NDArray[np.float32]:
    """L*, a* and b* as a (3, H, W) array, good to a quarter of a unit. For `Scene.prepared`."""
    return _convert(scene.pixels, _SHARES, _CURVE)


@njit(cache=True, nogil=True)
def _convert(
    pixels: NDArray[np.uint8], shares: NDArray[np.float32], curve: NDArray[np.float32]
) -> NDArray[np.float32]:
    height, width, _ = pixels.shape
    lab = np.empty((3, height, width), np.float32)
    for row in range(height):
        for column in range(width):
            r, g, b = pixels[row, column, 0], pixels[row, column, 1], pixels[row, column, 2]
            x = curve[np.uint32(shares[0, r, 0] + shares[1, g, 0] + shares[2, b, 0] + 0.5)]
            y = curve[np.uint32(shares[0, r, 1] + shares[1, g, 1] + shares[2, b, 1] + 0.5)]
            z = curve[np.uint32(shares[0, r, 2] + shares[1, g, 2] + shares[2, b, 2] + 0.5)]
            lab[0, row, column] = 116 * y - 16
            lab[1, row, column] = 500 * (x - y)
            lab[2, row, column] = 200 * (y - z)
    return lab
