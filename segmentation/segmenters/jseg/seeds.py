"""Seeds: the parts of a J-image from which regions grow. As (H, W) labels, with -1 for the rest."""

import numpy as np
from numpy.typing import NDArray
from skimage.measure import label

_LEAST_SEED = 32  # In samples, which is the paper's 32, 128, 512 and 2048 pixels.
_DEVIATIONS = (-0.6, -0.4, -0.2, 0.0, 0.2, 0.4)


def valleys(j: NDArray[np.float32], regions: NDArray[np.int32]) -> NDArray[np.int32]:
    """Each region's connected areas under ``mean + a * std`` of its J, for the `a` that gives it most.

    A region with none that is large enough is its own seed.
    """
    sizes = np.bincount(regions.ravel())
    mean = _means(j, regions)
    deviation = np.sqrt(_means((j - mean) ** 2, regions))
    seeds, most, n_seeds = regions.copy(), np.zeros(len(sizes), np.intp), len(sizes)
    for a in _DEVIATIONS:
        areas, n_areas = label((regions + 1) * (j <= mean + a * deviation), return_num=True, connectivity=1)
        large = np.bincount(areas.ravel()) >= _LEAST_SEED
        large[0] = False
        owners = np.zeros(n_areas + 1, np.intp)
        owners[areas] = regions
        counts = np.bincount(owners[large], minlength=len(sizes))
        numbers = np.where(large, n_seeds + np.cumsum(large) - 1, -1)
        np.copyto(seeds, numbers.take(areas), where=(counts > most).take(regions))
        most, n_seeds = np.maximum(most, counts), n_seeds + large.sum()
    return seeds


def _means(values: NDArray[np.floating], regions: NDArray[np.int32]) -> NDArray[np.float32]:
    """At each pixel, the mean over its region."""
    labels = regions.ravel().astype(np.intp)
    return (np.bincount(labels, values.ravel()) / np.bincount(labels)).astype(np.float32).take(regions)
