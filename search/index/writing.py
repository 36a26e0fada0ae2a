"""Writing a stream of images into new segments, in bounded memory."""

import itertools
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from search.index.codes import GROUP_ROWS, SCALARS, encode
from search.index.entry import Entry
from search.index.segment import HEADER, MAGIC, VERSION, Section, layout

SUFFIX = ".segment"
SEGMENT_BYTES = 1 << 30
SEGMENT_ROWS = 1 << 20  # The writer keeps about 100 bytes a row in memory.
_CHUNK_BYTES = 1 << 22
_CENTRE_SAMPLE = 256


def segment_capacity(dim: int, dtype: str) -> int:
    """The number of rows at which a segment is full."""
    return min(SEGMENT_ROWS, SEGMENT_BYTES // (dim * (np.dtype(dtype).itemsize + 1)))


def write_segments(folder: Path, entries: Iterable[Entry], dim: int, dtype: str) -> list[str]:
    """Write entries to as few new segments as hold them, and return the files' names."""
    names = []
    remaining = iter(entries)
    for first in remaining:
        names.append(uuid.uuid4().hex + SUFFIX)
        # Plain writes, because a full disk under a writable map kills the process instead of raising.
        with (folder / names[-1]).open("x+b", buffering=1 << 20) as file:
            _write_segment(file, itertools.chain([first], remaining), dim, dtype)
            file.flush()
            os.fsync(file.fileno())
    return names


def _write_segment(file: BinaryIO, entries: Iterator[Entry], dim: int, dtype: str) -> None:
    tables = _write_vectors(file, entries, segment_capacity(dim, dtype))
    images, rows = len(tables["oids"]), int(tables["offsets"][-1])
    sections = layout(dim, dtype, images, rows)
    tables["centre"] = _centre(file, sections["vectors"])
    tables["scalars"] = _write_codes(file, sections, tables["centre"])
    for name, table in tables.items():
        file.seek(sections[name].offset)
        file.write(table.data)

    file.seek(HEADER.size)
    checksum = 0
    while chunk := file.read(_CHUNK_BYTES):
        checksum = zlib.crc32(chunk, checksum)
    file.seek(0)
    file.write(HEADER.pack(MAGIC, VERSION, checksum, dim, np.dtype(dtype).itemsize, images, rows))


def _write_vectors(file: BinaryIO, entries: Iterator[Entry], capacity: int) -> dict[str, NDArray]:
    """Write vectors until the segment is full, and return the small tables that go with them."""
    oids, offsets, spans, geometry = [], [0], bytearray(), bytearray()
    file.seek(HEADER.size)
    for entry in entries:
        file.write(entry.vectors.data)
        oids.append(entry.oid)
        offsets.append(offsets[-1] + len(entry.vectors))
        spans += entry.spans.tobytes()
        geometry += entry.geometry.tobytes()
        if offsets[-1] >= capacity:
            break
    stops = np.frombuffer(spans, np.uint16)[1::2]
    return {
        "spans": np.frombuffer(spans, np.uint16),
        "geometry": np.frombuffer(geometry, np.float32),
        "oids": np.array(oids, np.int64),
        "leaves": np.maximum.reduceat(stops, offsets[:-1]).astype(np.int64),
        "offsets": np.array(offsets, np.int64),
    }


def _read_rows(file: BinaryIO, vectors: Section, first: int, count: int) -> NDArray[np.float32]:
    rows, dim = vectors.shape
    row_bytes = dim * vectors.dtype.itemsize
    data = os.pread(file.fileno(), min(count, rows - first) * row_bytes, vectors.offset + first * row_bytes)
    return np.frombuffer(data, vectors.dtype).reshape(-1, dim).astype(np.float32)


def _centre(file: BinaryIO, vectors: Section) -> NDArray[np.float32]:
    """The median of a sample: outliers do not move it, and it keeps a histogram's empty bins at zero."""
    file.flush()
    rows = vectors.shape[0]
    sample = np.linspace(0, rows - 1, min(rows, _CENTRE_SAMPLE), dtype=int).tolist()
    return np.median(np.concatenate([_read_rows(file, vectors, row, 1) for row in sample]), axis=0)


def _write_codes(file: BinaryIO, sections: dict[str, Section], centre: NDArray) -> NDArray[np.float32]:
    """Encode the vectors that are in the file, write both planes of codes, and return their scalars."""
    groups, *group_shape = sections["coarse"].shape
    scalars = np.zeros(sections["scalars"].shape, np.float32)
    at_once = max(1, _CHUNK_BYTES // (GROUP_ROWS * centre.nbytes))
    for group in range(0, groups, at_once):
        row = group * GROUP_ROWS
        vectors = _read_rows(file, sections["vectors"], row, at_once * GROUP_ROWS)
        planes = np.zeros((2, min(at_once, groups - group), *group_shape), np.uint8)
        chunk = np.empty((SCALARS, len(vectors)), np.float32)
        encode(vectors, centre, planes, chunk)
        scalars[:, row : row + len(vectors)] = chunk
        for name, plane in zip(("coarse", "fine"), planes, strict=True):
            file.seek(sections[name].offset + group * plane[0].nbytes)
            file.write(plane.data)
    return scalars
