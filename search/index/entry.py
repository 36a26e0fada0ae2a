"""What the index holds for one image, and the checks that it passes on the way in."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from search.index.codes import MAX_MAGNITUDE, check_values

MAX_REGIONS = 65535
GEOMETRY_COLUMNS = 7
_WHOLE_IMAGE = np.array([0, 0, 1, 1, 1, 0.5, 0.5], np.float32)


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


def checked_entry(
    oid: int, vectors: ArrayLike, spans: ArrayLike | None, geometry: ArrayLike | None, dim: int, dtype: str
) -> Entry:
    """An entry in the types that are stored, or a ValueError that names the image and the cause."""
    try:
        stored = _checked_vectors(np.asarray(vectors), dim, dtype)
        regions = len(stored)
        return Entry(oid, stored, _checked_spans(spans, regions), _checked_geometry(geometry, regions))
    except ValueError as error:
        raise ValueError(f"image {oid}: {error}") from None


def _checked_vectors(vectors: NDArray, dim: int, dtype: str) -> NDArray[np.floating]:
    if vectors.ndim != 2 or vectors.shape[1] != dim:
        raise ValueError(f"vectors must have the shape (regions, {dim}), not {vectors.shape}")
    if not 1 <= len(vectors) <= MAX_REGIONS:
        raise ValueError(f"it must have 1 to {MAX_REGIONS} regions, not {len(vectors)}")
    if vectors.dtype.kind not in "fiub":
        raise ValueError(f"vectors must be real numbers, not {vectors.dtype}")
    check_values(vectors, f"{dtype} vectors", min(MAX_MAGNITUDE, float(np.finfo(dtype).max)))
    return np.ascontiguousarray(vectors, dtype)


def _checked_spans(given: ArrayLike | None, regions: int) -> NDArray[np.uint16]:
    if given is None:
        return np.arange(regions + 1, dtype=np.uint16).repeat(2)[1:-1].reshape(regions, 2)
    spans = np.asarray(given)
    if spans.shape != (regions, 2) or spans.dtype.kind not in "iu":
        raise ValueError(f"spans must be integers of the shape ({regions}, 2)")
    first, stop = spans.T.astype(np.int64)
    leaves = stop.max()
    if (first < 0).any() or (first >= stop).any():
        raise ValueError("spans must have 0 <= first < stop")
    if leaves > regions or (stop - first)[:leaves].max() > 1 or len(set(first[:leaves])) < leaves:
        raise ValueError("spans must begin with the leaves, one region for each")
    return np.ascontiguousarray(spans, np.uint16)


def _checked_geometry(given: ArrayLike | None, regions: int) -> NDArray[np.float32]:
    if given is None:
        return _WHOLE_IMAGE[None].repeat(regions, axis=0)
    geometry = np.ascontiguousarray(given, np.float32)
    if geometry.shape != (regions, GEOMETRY_COLUMNS):
        raise ValueError(
            f"geometry must have the shape ({regions}, {GEOMETRY_COLUMNS}), not {geometry.shape}"
        )
    check_values(geometry, "geometry")
    return geometry
