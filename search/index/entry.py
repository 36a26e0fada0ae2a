"""What the index holds for one image."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

GEOMETRY_COLUMNS = 7


class Entry(NamedTuple):
    oid: int
    vectors: NDArray[np.floating]  # (regions, dim)
    spans: NDArray[np.uint16]  # (regions, 2): a region covers the leaves first <= leaf < stop.
    geometry: NDArray[np.float32]  # (regions, 7): x0, y0, x1, y1, area, centroid x and y, as fractions.


def as_oids(oids: Iterable[int]) -> NDArray[np.int64]:
    """Any collection of image ids as an array."""
    array = np.asarray(oids if isinstance(oids, np.ndarray) else list(oids))
    if array.size and (array.ndim != 1 or array.dtype.kind not in "iu" or array.max() >= 2**63):
        raise ValueError("image ids must be integers that fit in 64 signed bits")
    return array.astype(np.int64)
