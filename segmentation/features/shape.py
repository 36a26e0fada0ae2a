"""A region's shape, wherever it lies and however large it is (thesis 2.1.3, 6 and 7.1)."""

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Floats
from segmentation.features.pooling import shape_feature

_CONTOUR_POINTS = 64
_HARMONICS = [sign * k for k in range(1, 9) for sign in (1, -1)]


def _histograms(labels: NDArray[np.uint8], spans: NDArray[np.uint16]) -> Floats:
    from segmentation.features.shape_kernels import shape_histograms

    return shape_histograms(labels, spans)


def _extreme_points(labels: NDArray[np.uint8], spans: NDArray[np.uint16]) -> Floats:
    from segmentation.features.shape_kernels import extreme_points

    return extreme_points(labels, spans)


def _fourier(labels: NDArray[np.uint8], spans: NDArray[np.uint16]) -> Floats:
    """Position is in harmonic 0, rotation and starting point are in the phases, and scale is the norm."""
    from segmentation.features.shape_kernels import contours

    magnitudes = np.abs(np.fft.fft(contours(labels, spans, _CONTOUR_POINTS))[:, _HARMONICS])
    return (magnitudes / np.linalg.norm(magnitudes, axis=1, keepdims=True)).astype(np.float32)


SHAPE_HISTOGRAM = shape_feature(_histograms, size=32, version=1)
EXTREME_POINTS = shape_feature(_extreme_points, size=8, version=1)
FOURIER = shape_feature(_fourier, size=len(_HARMONICS), version=1)
