"""Texture by Gabor filters on L* (thesis 2.1.2): the mean square root of each filter's amplitude.

Wavelength by wavelength, the directions of stripes turn anticlockwise from the horizontal. The root keeps
a region's strong outline from drowning its texture.
"""

import numpy as np
from numpy.typing import NDArray

from segmentation.features.feature import Feature, Floats, area_weighted_mean
from segmentation.features.pooling import Grid, grid_mean, lab, region_grid_means
from segmentation.scene import Scene

_WAVELENGTHS_PX = (5, 10, 20)
_ANGLES = np.radians(np.arange(0, 180, 30))
_BANDWIDTH = 0.28  # A filter's deviation over its frequency, at which octaves meet at half their height.
_CELL_PX = 4
_MARGIN_CELLS = 5  # Of mirrored image, so that opposite edges do not meet in the transform.


def _prepare(scene: Scene) -> Grid:
    """A filter passes a narrow band. Inverting that band alone gives the amplitude once a cell, cheaply."""
    from scipy import fft

    plane = lab(scene)[0]
    rows, columns = (-(-n // _CELL_PX) for n in plane.shape)
    cells = [fft.next_fast_len(n + 2 * _MARGIN_CELLS, real=True) for n in (rows, columns)]
    before = _MARGIN_CELLS * _CELL_PX - _CELL_PX // 2  # Puts the samples in the middle of the cells.
    padding = [(before, n * _CELL_PX - before - side) for n, side in zip(cells, plane.shape, strict=True)]
    spectrum = fft.fft2(np.pad(plane - np.float32(plane.mean(dtype=np.float64)), padding, "symmetric"))

    values = np.empty((rows, columns, GABOR.size), np.float32)
    for i, (wavelength, angle) in enumerate((w, a) for w in _WAVELENGTHS_PX for a in _ANGLES):
        down, gain_down = _band(cells[0], np.cos(angle) / wavelength, _BANDWIDTH / wavelength)
        across, gain_across = _band(cells[1], np.sin(angle) / wavelength, _BANDWIDTH / wavelength)
        band = spectrum.take(down, axis=0).take(across, axis=1) * np.outer(gain_down, gain_across)
        response = fft.ifft2(band, overwrite_x=True)[_MARGIN_CELLS:, _MARGIN_CELLS:][:rows, :columns]
        values[..., i] = np.sqrt(np.abs(response) * (2 / _CELL_PX**2))
    return Grid(values, _CELL_PX)


def _band(n_cells: int, frequency: float, deviation: float) -> tuple[NDArray[np.intp], Floats]:
    """Along one axis, the `n_cells` indices of the spectrum around a frequency, and the gain of each."""
    n_pixels = n_cells * _CELL_PX
    indices = np.arange(n_cells) + round(frequency * n_pixels) - n_cells // 2
    gains = np.exp(-0.5 * ((indices / n_pixels - frequency) / deviation) ** 2)
    return indices, np.where(gains > 1e-6, gains, 0).astype(np.float32)  # Subnormal floats are slow.


GABOR = Feature(
    _prepare,
    grid_mean,
    region_grid_means,
    size=len(_WAVELENGTHS_PX) * len(_ANGLES),
    version=1,
    normalisation="gauss",
    glue=area_weighted_mean,
)
