"""The n most significant colours of each block (Jigsaw 3.1)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

_ALIKE = np.float32(15.0**2)  # Colours within 15 Lab units count as one.
_MAX_SEEDS = 16


@njit(cache=True, nogil=True)
def dominant_colours(blocks: NDArray[np.float32], n_colours: int) -> NDArray[np.float32]:
    """From Lab pixels of shape (rows, columns, 3, n), colours of shape (3 * n_colours, rows, columns).

    Each is the mean of the largest group of alike pixels that the colours before it have left. A block
    with too few colours repeats its first.
    """
    rows, columns, _, n_pixels = blocks.shape
    colours = np.empty((3 * n_colours, rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            pixels, n_left = blocks[row, column].copy(), n_pixels
            for n in range(n_colours):
                colour = colours[3 * n : 3 * n + 3, row, column]
                if n_left:
                    n_left = _take_group(pixels, n_left, _best_seed(pixels, n_left), colour)
                else:
                    colour[:] = colours[:3, row, column]
    return colours


@njit(cache=True, nogil=True)
def _best_seed(pixels: NDArray[np.float32], n_left: int) -> int:
    best, most = 0, 0
    # An odd stride does not keep to the same few columns of a block.
    for seed in range(0, n_left, (n_left // _MAX_SEEDS) | 1):
        light, a, b = pixels[0, seed], pixels[1, seed], pixels[2, seed]
        count = 0
        for i in range(n_left):
            count += _alike(pixels[0, i] - light, pixels[1, i] - a, pixels[2, i] - b)
        if count > most:
            best, most = seed, count
    return best


@njit(cache=True, nogil=True)
def _take_group(pixels: NDArray[np.float32], n_left: int, seed: int, mean: NDArray[np.float32]) -> int:
    """Write the mean of the pixels like the seed. Move the others to the front, and return their count."""
    light, a, b = pixels[0, seed], pixels[1, seed], pixels[2, seed]
    mean[:] = 0
    kept = 0
    for i in range(n_left):
        if _alike(pixels[0, i] - light, pixels[1, i] - a, pixels[2, i] - b):
            for channel in range(3):
                mean[channel] += pixels[channel, i]
        else:
            for channel in range(3):
                pixels[channel, kept] = pixels[channel, i]
            kept += 1
    for channel in range(3):
        mean[channel] /= n_left - kept
    return kept


@njit(cache=True, nogil=True)
def _alike(light: np.float32, a: np.float32, b: np.float32) -> np.bool_:
    return light * light + a * a + b * b <= _ALIKE
