"""The Dynamic Regions File (thesis 4.7): a varying number of vectors for each image."""

import math
import operator
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from filelock import FileLock
from numpy.typing import ArrayLike, DTypeLike

from search.index.batch import Batch, checked_batches
from search.index.codes import MAX_DIM
from search.index.entry import Entry, as_oids
from search.index.errors import IndexDamaged
from search.index.manifest import NAME, Manifest, read_header, write_manifest
from search.index.snapshot import Snapshot
from search.index.writing import SUFFIX, segment_capacity, write_segments


class DynRegFile:
    """A folder of immutable segments, and a manifest that names those in use.

    Threads may share one object. Every call sees the latest commit of any process. Readers never
    wait; writers take turns by a file lock, and one that is killed leaves the old or the new state.
    """

    MAX_REGIONS: ClassVar[int] = 65535

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self._manifest_path = self.folder / NAME
        self._latest: Snapshot | None = None

    @classmethod
    def create(
        cls, folder: str | os.PathLike[str], dim: int, *, dtype: DTypeLike = "float32", overflow: int = 8
    ) -> Self:
        """Make an empty index, or raise FileExistsError if the folder has one.

        Each write adds a small segment. When ``overflow`` segments of about one size have gathered,
        they are reorganized into one.
        """
        dim, dtype, overflow = operator.index(dim), np.dtype(dtype).name, operator.index(overflow)
        if not 1 <= dim <= MAX_DIM:
            raise ValueError(f"dim must be 1 to {MAX_DIM}, not {dim}")
        if dtype not in ("float32", "float16"):
            raise ValueError(f"dtype must be float32 or float16, not {dtype}")
        if overflow < 2:
            raise ValueError(f"overflow must be 2 or more, not {overflow}")
        index = cls(folder)
        index.folder.mkdir(parents=True, exist_ok=True)
        with index._lock():
            if index._manifest_path.exists():
                raise FileExistsError(f"{index.folder} already holds an index")
            write_manifest(index._manifest_path, Manifest(dim, dtype, cls.MAX_REGIONS, overflow, 0, {}))
        return index

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        """Open an index, or raise IndexDamaged if a file is missing, truncated or foreign."""
        index = cls(folder)
        if index.snapshot().manifest.max_regions > cls.MAX_REGIONS:
            raise IndexDamaged(f"{index._manifest_path} does not belong to a {cls.__name__}")
        return index

    def snapshot(self) -> Snapshot:
        """The index as it is now. This costs one small read unless something has changed."""
        latest = self._latest
        try:
            if latest is None or read_header(self._manifest_path) != latest.header:
                latest = self._latest = Snapshot.load(self._manifest_path, latest)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
            raise IndexDamaged(f"{error.filename} is missing") from error
        return latest

    @property
    def dim(self) -> int:
        return self.snapshot().manifest.dim

    @property
    def log_position(self) -> int:
        """The last position that ``add_many`` was given; 0 in a new index."""
        return self.snapshot().manifest.log_position

    def __len__(self) -> int:
        return len(self.snapshot())

    def __contains__(self, oid: int) -> bool:
        return bool(self.snapshot().positions(as_oids([oid]))[0] >= 0)

    def __iter__(self) -> Iterator[Entry]:
        """The images by position, as they are now, whatever is written during the iteration."""
        return iter(self.snapshot())

    def get(self, oid: int) -> Entry | None:
        snapshot = self.snapshot()
        [position] = snapshot.positions(as_oids([oid]))
        return snapshot.entry(position) if position >= 0 else None

    def position(self, oid: int) -> int:
        """An image's rank by id, from 0, or KeyError. Indexes of the same images agree on it (4.7.2)."""
        oids, [wanted] = self.snapshot().oids, as_oids([oid])
        position = int(np.searchsorted(oids, wanted))
        if position == len(oids) or oids[position] != wanted:
            raise KeyError(f"the index has no image {oid}")
        return position

    def oid_at(self, position: int) -> int:
        """The id of the image at a position, or IndexError."""
        oids = self.snapshot().oids
        if not 0 <= position < len(oids):
            raise IndexError(f"the index has {len(oids)} images, so none is at position {position}")
        return int(oids[position])

    def verify(self) -> None:
        """Read every byte, and raise IndexDamaged if one has changed."""
        for segment in type(self)(self.folder).snapshot().segments.values():
            segment.verify()

    def add(
        self,
        oid: int,
        vectors: ArrayLike,
        *,
        spans: ArrayLike | None = None,
        geometry: ArrayLike | None = None,
    ) -> None:
        """Add one image, or raise ValueError if the index has it. Each call is a commit: see ``add_many``."""
        with self._writing():
            if oid in self:
                raise ValueError(f"the index already has image {oid}")
            self._put(oid, vectors, spans, geometry)

    def update(
        self,
        oid: int,
        vectors: ArrayLike,
        *,
        spans: ArrayLike | None = None,
        geometry: ArrayLike | None = None,
    ) -> None:
        """Replace one image, whose number of regions may change, or raise KeyError if the index lacks it."""
        with self._writing():
            if oid not in self:
                raise KeyError(f"the index has no image {oid}")
            self._put(oid, vectors, spans, geometry)

    def add_many(
        self,
        oids: Iterable[int],
        vectors: Iterable[ArrayLike],
        *,
        spans: Iterable[ArrayLike] | None = None,
        geometry: Iterable[ArrayLike] | None = None,
        delete: Iterable[int] = (),
        log_position: int | None = None,
    ) -> None:
        """In one atomic step: delete images, add or replace others, and record a change-log position.

        ``vectors``, ``spans`` and ``geometry`` give one array for each id (see ``Entry``) and are read
        in step, one image at a time. By default no regions overlap and each has the whole image as
        its box. Unknown ids in ``delete`` are ignored. After a ValueError nothing has changed.
        """
        with self._writing():
            self._change(oids, vectors, spans, geometry, delete, log_position)

    def delete(self, oids: Iterable[int]) -> None:
        self.add_many((), (), delete=oids)

    def reorganize(self) -> None:
        """Merge the overflow and drop deleted images. Full segments without any stay as they are."""
        with self._writing():
            snapshot = self.snapshot()
            manifest = snapshot.manifest
            capacity = segment_capacity(manifest.dim, manifest.dtype)
            holed = [name for name, gone in manifest.tombstones.items() if gone.any()]
            names = [
                name for name in snapshot.segments if name in holed or snapshot.live_rows(name) < capacity
            ]
            if holed or len(names) > 1:
                self._rewrite(names)

    def _as_regions(self, vectors: Iterable[ArrayLike]) -> Iterable[ArrayLike]:
        """What the caller gave for each image, as a (regions, dim) array."""
        return vectors

    def _put(self, oid: int, vectors: ArrayLike, spans: ArrayLike | None, geometry: ArrayLike | None) -> None:
        self._change(
            [oid], [vectors], None if spans is None else [spans], None if geometry is None else [geometry]
        )

    def _change(
        self,
        oids: Iterable[int],
        vectors: Iterable[ArrayLike],
        spans: Iterable[ArrayLike] | None,
        geometry: Iterable[ArrayLike] | None,
        delete: Iterable[int] = (),
        log_position: int | None = None,
    ) -> None:
        added = as_oids(oids)
        if (np.diff(np.sort(added)) == 0).any():
            raise ValueError("an image id is given twice")
        removed = np.concatenate([added, as_oids(delete)])
        snapshot = self.snapshot()
        manifest = snapshot.manifest
        if log_position is not None:
            manifest = replace(manifest, log_position=operator.index(log_position))
        tombstones = {
            name: gone | np.isin(snapshot.segments[name].oids, removed)
            for name, gone in manifest.tombstones.items()
        }
        arrays = {"vectors": self._as_regions(vectors), "spans": spans, "geometry": geometry}
        given = {name: column for name, column in arrays.items() if column is not None}
        self._commit(replace(manifest, tombstones=tombstones), checked_batches(added, given, manifest))
        while names := _due_for_reorganizing(self.snapshot()):
            self._rewrite(names)

    def _lock(self) -> FileLock:
        return FileLock(self.folder / "lock")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock():
            try:
                yield
            finally:
                # This also clears away what a killed writer left. Readers keep the maps they have.
                in_use = self.snapshot().segments
                for path in self.folder.glob("?" * 32 + SUFFIX):
                    if path.name not in in_use:
                        path.unlink()

    def _rewrite(self, names: list[str]) -> None:
        snapshot = self.snapshot()
        for name in names:
            snapshot.segments[name].verify()  # Or damage would come out with a good checksum.
        kept = {name: gone for name, gone in snapshot.manifest.tombstones.items() if name not in names}
        self._commit(replace(snapshot.manifest, tombstones=kept), snapshot.batches(names))

    def _commit(self, manifest: Manifest, batches: Iterable[Batch]) -> None:
        """Make ``manifest``, with new segments for ``batches``, the state of the index."""
        tombstones = {name: gone for name, gone in manifest.tombstones.items() if not gone.all()}
        for name, images in write_segments(self.folder, batches, manifest.dim, manifest.dtype).items():
            tombstones[name] = np.zeros(images, bool)
        write_manifest(self._manifest_path, replace(manifest, tombstones=tombstones))


def _due_for_reorganizing(snapshot: Snapshot) -> list[str]:
    """Segments to rewrite now: one that is mostly tombstones, or a full overflow of one size class.

    A merge moves its images up a size class, so each is rewritten a logarithmic number of times.
    """
    manifest = snapshot.manifest
    capacity = segment_capacity(manifest.dim, manifest.dtype)
    size_classes = defaultdict(list)
    for name, segment in snapshot.segments.items():
        rows = len(segment.vectors)
        if 2 * snapshot.live_rows(name) < rows:
            return [name]
        if 2 * rows < capacity:
            size_classes[int(math.log(rows, manifest.overflow))].append(name)
    return next((names for names in size_classes.values() if len(names) >= manifest.overflow), [])
