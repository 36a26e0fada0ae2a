"""Writing a stream of images into new segments, in bounded memory."""

import os
import threading
import uuid
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

import numba
import numpy as np
from numpy.typing import NDArray

from search.index.batch import Batch
from search.index.codes import GROUP_ROWS, SCALARS, encode
from search.index.extents import BLOCK_GROUPS, extents
from search.index.segment import CHECKED_FROM, HEADER, MAGIC, VERSION, Section, layout

SUFFIX = ".segment"
SEGMENT_BYTES = 1 << 30
SEGMENT_ROWS = 1 << 20  # The writer keeps about 100 bytes a row in memory.
_CHUNK_BYTES = 1 << 20
_CENTRE_SAMPLE = 256


def segment_capacity(dim: int, dtype: str) -> int:
    """The number of rows at which a segment is full."""
    return min(SEGMENT_ROWS, SEGMENT_BYTES // (dim * (np.dtype(dtype).itemsize + 1)))


def write_segments(folder: Path, batches: Iterable[Batch], dim: int, dtype: str) -> dict[str, int]:
    """Write images to as few new segments as hold them, and return how many each named file has."""
    images = {}
    for name, group in groupby(_allot(batches, segment_capacity(dim, dtype)), key=itemgetter(0)):
        path = folder / (name.hex() + SUFFIX)
        # Plain writes, because a full disk under a writable map kills the process instead of raising.
        with path.open("x+b") as file:
            images[path.name] = _write_segment(file, name, map(itemgetter(1), group), dim, dtype)
            file.flush()
            os.fsync(file.fileno())
    return images


def _allot(batches: Iterable[Batch], capacity: int) -> Iterator[tuple[bytes, Batch]]:
    """Give each batch the name of its segment, and split it where one is full."""
    room = 0
    for batch in batches:
        while len(batch.oids):
            if room <= 0:
                name, room = uuid.uuid4().bytes, capacity
            images = batch.images_to_reach(room)
            yield name, batch.part(0, images)
            room -= batch.offsets[images]
            batch = batch.part(images, len(batch.oids))


def _write_segment(file: BinaryIO, name: bytes, batches: Iterable[Batch], dim: int, dtype: str) -> int:
    tables = _write_vectors(file, batches)
    images, rows = len(tables["oids"]), int(tables["offsets"][-1])
    sections = layout(dim, dtype, images, rows)
    tables["centre"] = _centre(file, sections["vectors"])
    tables["scalars"], tables["extents"] = _write_codes(file, sections, tables["centre"])
    for section, table in tables.items():
        file.seek(sections[section].offset)
        file.write(table.data)

    fields = dim, np.dtype(dtype).itemsize, images, rows, name
    checksum = zlib.crc32(HEADER.pack(MAGIC, VERSION, 0, *fields)[CHECKED_FROM:])
    file.seek(HEADER.size)
    while chunk := file.read(_CHUNK_BYTES):
        checksum = zlib.crc32(chunk, checksum)
    file.seek(0)
    file.write(HEADER.pack(MAGIC, VERSION, checksum, *fields))
    return images


def _write_vectors(file: BinaryIO, batches: Iterable[Batch]) -> dict[str, NDArray]:
    """Write the vectors, and return the small tables that go with them."""
    kept = []
    file.seek(HEADER.size)
    for batch in batches:
        file.write(batch.vectors.data)
        kept.append((batch.oids, np.diff(batch.offsets), batch.spans, batch.geometry))
    oids, regions, spans, geometry = map(np.concatenate, zip(*kept, strict=True))
    offsets = np.concatenate([[0], regions.cumsum()])
    leaves = np.maximum.reduceat(spans[:, 1], offsets[:-1]).astype(np.int64)
    return {"spans": spans, "geometry": geometry, "oids": oids, "leaves": leaves, "offsets": offsets}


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


def _write_codes(file: BinaryIO, sections: dict[str, Section], centre: NDArray) -> tuple[NDArray, NDArray]:
    """Encode the vectors in the file, write both planes of codes, and return the scalars and extents."""
    groups, *group_shape = sections["coarse"].shape
    scalars = np.zeros(sections["scalars"].shape, np.float32)
    reaches = np.zeros(sections["extents"].shape, np.uint32)
    at_once = max(1, _CHUNK_BYTES // (GROUP_ROWS * centre.nbytes))
    turn = threading.Lock()

    def write_from(group: int) -> None:
        row = group * GROUP_ROWS
        vectors = _read_rows(file, sections["vectors"], row, at_once * GROUP_ROWS)
        planes = np.zeros((2, min(at_once, groups - group), *group_shape), np.uint8)
        chunk = np.empty((SCALARS, len(vectors)), np.float32)
        encode(vectors, centre, planes, chunk)
        scalars[:, row : row + len(vectors)] = chunk
        if len(reaches):
            blocks, lanes = np.divmod(np.arange(group, group + planes.shape[1]), BLOCK_GROUPS)
            reaches[blocks, :, lanes] = extents(vectors, centre)
        with turn:
            for name, plane in zip(("coarse", "fine"), planes, strict=True):
                file.seek(sections[name].offset + group * plane[0].nbytes)
                file.write(plane.data)

    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:
        list(pool.map(write_from, range(0, groups, at_once)))
    return scalars, reaches
