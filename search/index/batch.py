"""Images on their way into a segment, many at a time, and the checks that they pass."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from search.index.codes import MAX_MAGNITUDE, check_values
from search.index.entry import GEOMETRY_COLUMNS
from search.index.manifest import Manifest

# Large enough that Python's share of the work is small, and small enough to stay in the cache.
_BATCH_VALUES = 1 << 18
_BATCH_ROWS = 1 << 12
_WHOLE_IMAGE = np.array([0, 0, 1, 1, 1, 0.5, 0.5], np.float32)


class Batch(NamedTuple):
    """The fields of several entries, with the regions of one image after those of another."""

    oids: NDArray[np.int64]  # (images,)
    offsets: NDArray[np.int64]  # (images + 1,): where each image's rows begin, from 0.
    vectors: NDArray[np.floating]
    spans: NDArray[np.uint16]
    geometry: NDArray[np.float32]

    def part(self, start: int, stop: int) -> "Batch":
        """The images ``start <= image < stop``, as views."""
        offsets = self.offsets[start : stop + 1]
        rows = slice(offsets[0], offsets[-1])
        return Batch(
            self.oids[start:stop],
            offsets - offsets[0],
            self.vectors[rows],
            self.spans[rows],
            self.geometry[rows],
        )

    def select(self, wanted: NDArray[np.bool_]) -> "Batch":
        """A copy of the wanted images."""
        regions = np.diff(self.offsets)
        rows = wanted.repeat(regions)
        return Batch(
            self.oids[wanted],
            _offsets(regions[wanted]),
            self.vectors[rows],
            self.spans[rows],
            self.geometry[rows],
        )

    def images_to_reach(self, rows: int) -> int:
        """The fewest first images that have so many rows, or all if they have fewer."""
        return min(int(np.searchsorted(self.offsets, rows)), len(self.oids))


def batch_rows(dim: int) -> int:
    """The number of rows at which a batch is full."""
    return min(_BATCH_ROWS, _BATCH_VALUES // dim)


def checked_batches(
    oids: NDArray[np.int64], arrays: dict[str, Iterable[ArrayLike]], manifest: Manifest
) -> Iterator[Batch]:
    """Batches in the types that are stored, or a ValueError that names the image and the cause.

    ``arrays`` has "vectors", and may have "spans" and "geometry". Each gives one array for each id.
    """
    missing: Any = object()
    full = batch_rows(manifest.dim) * manifest.dim
    images, start, values = [], 0, 0
    for oid, *given in itertools.zip_longest(oids, *arrays.values(), fillvalue=missing):
        if oid is missing or any(item is missing for item in given):
            raise ValueError(f"{', '.join(arrays)} must have one array for each of {len(oids)} ids")
        image = tuple(map(np.array, given))  # A copy, because a generator may fill its array again.
        images.append(image)
        values += image[0].size
        if values >= full or start + len(images) == len(oids):
            columns = dict(zip(arrays, zip(*images, strict=True), strict=True))
            yield _checked(oids[start : start + len(images)], columns, manifest)
            images, start, values = [], start + len(images), 0


def _checked(oids: NDArray[np.int64], columns: dict[str, tuple[NDArray, ...]], manifest: Manifest) -> Batch:
    try:
        regions = _checked_regions(columns["vectors"], manifest)
        return Batch(
            oids,
            _offsets(regions),
            _checked_numbers(columns["vectors"], manifest.dtype, f"{manifest.dtype} vectors"),
            _checked_spans(columns.get("spans"), regions),
            _checked_geometry(columns.get("geometry"), regions),
        )
    except ValueError as error:
        if len(oids) == 1:
            raise ValueError(f"image {oids[0]}: {error}") from None
    # One at a time, to name the image at fault.
    for n in range(len(oids)):
        _checked(oids[n : n + 1], {name: column[n : n + 1] for name, column in columns.items()}, manifest)
    raise AssertionError("images that pass alone pass together")


def _offsets(regions: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([[0], regions.cumsum()])


def _checked_regions(vectors: tuple[NDArray, ...], manifest: Manifest) -> NDArray[np.int64]:
    for shape in {array.shape for array in vectors}:
        if len(shape) != 2 or shape[1] != manifest.dim:
            raise ValueError(f"vectors must have the shape (regions, {manifest.dim}), not {shape}")
        if not 1 <= shape[0] <= manifest.max_regions:
            raise ValueError(f"it must have 1 to {manifest.max_regions} regions, not {shape[0]}")
    return np.fromiter(map(len, vectors), np.int64)


def _checked_numbers(arrays: tuple[NDArray, ...], dtype: str, what: str) -> NDArray:
    for kind in {array.dtype for array in arrays}:
        if kind.kind not in "fiub":
            raise ValueError(f"{what} must be real numbers, not {kind}")
    with np.errstate(over="ignore"):
        stored = np.ascontiguousarray(np.concatenate(arrays, dtype=dtype))
    # Without its sign, a float orders like the integer of its bits, and NumPy's float16 is far slower.
    bits = stored.view(f"int{8 * stored.itemsize}")
    largest = (bits & np.iinfo(bits.dtype).max).max().view(dtype)
    limit = min(MAX_MAGNITUDE, float(np.finfo(dtype).max))
    if not float(largest) <= limit:
        check_values(np.concatenate(arrays, dtype=np.float64), what, limit)
    return stored


def _checked_spans(given: tuple[NDArray, ...] | None, regions: NDArray[np.int64]) -> NDArray[np.uint16]:
    starts = _offsets(regions)[:-1]
    first_row = starts.repeat(regions)
    number = np.arange(len(first_row)) - first_row
    if given is None:
        return np.column_stack([number, number + 1]).astype(np.uint16)
    for array, count in zip(given, regions.tolist(), strict=True):
        if array.shape != (count, 2) or array.dtype.kind not in "iu":
            raise ValueError(f"spans must be integers of the shape ({count}, 2)")
    spans = np.concatenate(given, dtype=np.int64)
    first, stop = spans.T
    if (first < 0).any() or (first >= stop).any():
        raise ValueError("spans must have 0 <= first < stop")
    leaves = np.maximum.reduceat(stop, starts)
    is_leaf = number < leaves.repeat(regions)
    if (
        (leaves > regions).any()
        or (stop - first)[is_leaf].max() > 1
        or np.bincount((first_row + first)[is_leaf]).max() > 1
    ):
        raise ValueError("spans must begin with the leaves, one region for each")
    return np.ascontiguousarray(spans, np.uint16)


def _checked_geometry(given: tuple[NDArray, ...] | None, regions: NDArray[np.int64]) -> NDArray[np.float32]:
    if given is None:
        return _WHOLE_IMAGE[None].repeat(regions.sum(), axis=0)
    for array, count in zip(given, regions.tolist(), strict=True):
        if array.shape != (count, GEOMETRY_COLUMNS):
            raise ValueError(f"geometry must have the shape ({count}, {GEOMETRY_COLUMNS}), not {array.shape}")
    return _checked_numbers(given, "float32", "geometry")
