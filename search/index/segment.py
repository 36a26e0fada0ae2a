"""A segment: one immutable, memory-mapped file of images. docs/formats.md describes its bytes."""

import math
import mmap
import os
import struct
import sys
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from search.index.batch import Batch
from search.index.codes import GROUP_ROWS, SCALARS, SLICE_DIMS
from search.index.entry import GEOMETRY_COLUMNS, Entry
from search.index.errors import IndexDamaged
from search.index.extents import BLOCK_GROUPS, extent_blocks

MAGIC = b"RBIRSEG\0"
VERSION = 2
# Magic, version, CRC-32 of all that follows it, dim, bytes a value, images, rows, the file's own name.
HEADER = struct.Struct("<8sIIIIQQ16s8x")
CHECKED_FROM = 16
ALIGNMENT = 64
HUGE_PAGE = 2**21


class Section(NamedTuple):
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    @property
    def end(self) -> int:
        return self.offset + self.dtype.itemsize * math.prod(self.shape)


def layout(dim: int, dtype: str, images: int, rows: int) -> dict[str, Section]:
    """Where each array lies in a segment, in file order."""
    groups = math.ceil(rows / GROUP_ROWS)
    plane = (groups, math.ceil(dim / SLICE_DIMS), GROUP_ROWS, SLICE_DIMS // 2)
    arrays = {
        "vectors": (dtype, (rows, dim)),
        "coarse": ("uint8", plane),
        "fine": ("uint8", plane),
        "scalars": ("float32", (SCALARS, groups * GROUP_ROWS)),
        "extents": ("uint32", (extent_blocks(images, rows), dim, BLOCK_GROUPS)),
        "centre": ("float32", (dim,)),
        "spans": ("uint16", (rows, 2)),
        "geometry": ("float32", (rows, GEOMETRY_COLUMNS)),
        "oids": ("int64", (images,)),
        "leaves": ("int64", (images,)),
        "offsets": ("int64", (images + 1,)),
    }
    sections, offset = {}, HEADER.size
    for name, (kind, shape) in arrays.items():
        sections[name] = Section(offset, np.dtype(kind), shape)
        offset = math.ceil(sections[name].end / ALIGNMENT) * ALIGNMENT
    return sections


# A segment as kernels see it: the addresses of its arrays, valid while the Segment object lives.
_ADDRESSES = ("vectors", "coarse", "fine", "scalars", "extents", "centre", "spans", "geometry")
SEGMENT = np.dtype(
    [(name, np.int64) for name in (*_ADDRESSES, "padded_rows", "extent_blocks", "dim", "itemsize")]
)


class Segment:
    """A mapped segment. Kernels check no bounds, so whatever they use as an index is checked here."""

    def __init__(self, path: Path, dim: int, dtype: str) -> None:
        self.path = path
        with path.open("rb") as file:
            sections = self._read_header(file.read(HEADER.size), dim, dtype)
            size, expected = os.fstat(file.fileno()).st_size, sections["offsets"].end
            if size != expected:
                raise IndexDamaged(f"{path} has {size} bytes instead of {expected}")
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._ask_for_huge_pages(sections["coarse"])
        arrays: dict[str, NDArray] = {
            name: np.frombuffer(self._map, kind, math.prod(shape), offset).reshape(shape)
            for name, (offset, kind, shape) in sections.items()
        }
        self.vectors, self.spans, self.geometry = arrays["vectors"], arrays["spans"], arrays["geometry"]
        self.oids, self.leaves, self.offsets = arrays["oids"], arrays["leaves"], arrays["offsets"]
        self.regions = np.diff(self.offsets)
        self._check_offsets()
        self.most_regions = int(self.regions.max(initial=0))
        self.first_oid, self.last_oid = int(self.oids.min()), int(self.oids.max())
        self._matched_arrays = [
            (sections[name].offset, arrays[name].strides[0]) for name in ("vectors", "spans", "geometry")
        ]
        addresses = (arrays[name].ctypes.data for name in _ADDRESSES)
        self.record = (
            *addresses,
            arrays["scalars"].shape[1],
            len(arrays["extents"]),
            dim,
            self.vectors.itemsize,
        )

    def _ask_for_huge_pages(self, section: Section) -> None:
        """For what every search scans. Linux then reads it from disk, and maps it, 2 MB at a time."""
        start = section.offset - section.offset % mmap.PAGESIZE
        if sys.platform == "linux" and section.end - start > HUGE_PAGE:
            with suppress(OSError):  # A kernel may be built without them.
                self._map.madvise(mmap.MADV_HUGEPAGE, start, section.end - start)

    def _read_header(self, header: bytes, dim: int, dtype: str) -> dict[str, Section]:
        if len(header) < HEADER.size or not header.startswith(MAGIC):
            raise IndexDamaged(f"{self.path} is not a segment")
        _, version, self._checksum, its_dim, itemsize, images, rows, name = HEADER.unpack(header)
        if version != VERSION:
            raise IndexDamaged(f"{self.path} has format version {version}, not {VERSION}")
        if (its_dim, itemsize, name.hex()) != (dim, np.dtype(dtype).itemsize, self.path.stem):
            raise IndexDamaged(f"{self.path} belongs to another index")
        return layout(dim, dtype, images, rows)

    def _check_offsets(self) -> None:
        rows = len(self.vectors)
        inside = self.offsets[0] == self.offsets.min() == 0 and self.offsets[-1] == self.offsets.max() == rows
        if not (inside and len(self) and (self.leaves >= 1).all() and (self.leaves <= self.regions).all()):
            raise IndexDamaged(f"{self.path} has a broken offsets table")

    def __len__(self) -> int:
        return len(self.oids)

    @cached_property
    def _slots_by_oid(self) -> NDArray[np.int64]:
        return np.argsort(self.oids, kind="stable")

    def find(self, rising: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The places in ``rising`` of the ids that are here, and their slots."""
        start, stop = rising.searchsorted(self.first_oid), rising.searchsorted(self.last_oid, "right")
        wanted, order = rising[start:stop], self._slots_by_oid
        slots = order[self.oids.searchsorted(wanted, sorter=order)]
        [found] = (self.oids[slots] == wanted).nonzero()
        return start + found, slots[found]

    def fetch(self, row: int, rows: int) -> None:
        """Have the system start to read what a matching needs of some rows, without waiting for it."""
        for offset, row_bytes in self._matched_arrays:
            start = offset + row * row_bytes
            skew = start % mmap.PAGESIZE
            self._map.madvise(mmap.MADV_WILLNEED, start - skew, skew + rows * row_bytes)

    def entry(self, slot: int) -> Entry:
        """The image in a slot, as read-only views of the file."""
        rows = slice(self.offsets[slot], self.offsets[slot + 1])
        return Entry(int(self.oids[slot]), self.vectors[rows], self.spans[rows], self.geometry[rows])

    def part(self, start: int, stop: int) -> Batch:
        """The images in the slots ``start <= slot < stop``, as read-only views of the file."""
        return Batch(self.oids, self.offsets, self.vectors, self.spans, self.geometry).part(start, stop)

    def verify(self) -> None:
        """Read every byte, and raise IndexDamaged if one has changed."""
        if zlib.crc32(memoryview(self._map)[CHECKED_FROM:]) != self._checksum:
            raise IndexDamaged(f"{self.path} does not match its checksum")
