"""A snapshot: the index as one manifest describes it. It stays whole whatever a writer does later."""

import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from search.index.batch import Batch, batch_rows
from search.index.entry import Entry
from search.index.errors import IndexDamaged
from search.index.manifest import Manifest, read_header, read_manifest
from search.index.segment import SEGMENT, Segment
from search.index.table import ImageTable


class Snapshot:
    """The images of an index. Here a position is a place in file order, where deleted images keep theirs."""

    def __init__(
        self, header: bytes, manifest: Manifest, segments: dict[str, Segment], table: ImageTable
    ) -> None:
        self.header, self.manifest, self.segments, self._table = header, manifest, segments, table

    @classmethod
    def load(cls, path: Path, earlier: "Snapshot | None") -> "Snapshot":
        """Read the manifest at ``path`` and map its segments, but for those that ``earlier`` has mapped."""
        mapped, table = (earlier.segments, earlier._table) if earlier is not None else ({}, ImageTable())
        while True:
            header, manifest = read_manifest(path)
            try:
                segments = {
                    name: mapped.get(name) or Segment(path.with_name(name), manifest.dim, manifest.dtype)
                    for name in manifest.tombstones
                }
            except FileNotFoundError:
                if read_header(path) == header:
                    raise
                continue  # A writer reorganized meanwhile.
            for name, segment in segments.items():
                too_many = segment.most_regions > manifest.max_regions
                if too_many or len(segment) != len(manifest.tombstones[name]):
                    raise IndexDamaged(f"{segment.path} belongs to another index")
            return cls(header, manifest, segments, table)

    def __len__(self) -> int:
        return sum(len(gone) - int(np.count_nonzero(gone)) for gone in self.manifest.tombstones.values())

    def batches(self, names: Iterable[str]) -> Iterator[Batch]:
        """The live images of the named segments."""
        for name in names:
            segment, live = self.segments[name], ~self.manifest.tombstones[name]
            marks = np.arange(0, len(segment.vectors), batch_rows(self.manifest.dim))
            starts = np.searchsorted(segment.offsets, marks).tolist()
            for start, stop in itertools.pairwise([*starts, len(segment)]):
                if live[start:stop].any():
                    yield segment.part(start, stop).select(live[start:stop])

    def live_rows(self, name: str) -> int:
        return int(self.segments[name].regions.sum(where=~self.manifest.tombstones[name]))

    @cached_property
    def records(self) -> NDArray[np.void]:
        """One SEGMENT for each segment."""
        return np.array([segment.record for segment in self.segments.values()], SEGMENT)

    @cached_property
    def _columns(self) -> tuple[NDArray[np.void], NDArray[np.int32]]:
        return self._table.of(self.segments, reader=self)

    @property
    def images(self) -> NDArray[np.void]:
        """One IMAGE for each position. Like ``segment_ends``, it is valid while the snapshot lives."""
        return self._columns[0]

    @property
    def segment_ends(self) -> NDArray[np.int32]:
        """For each position, the first that is past its segment."""
        return self._columns[1]

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        """For each position, whether its image has been neither deleted nor replaced."""
        return ~np.concatenate([np.empty(0, bool), *self.manifest.tombstones.values()])

    @cached_property
    def most_regions(self) -> int:
        return max((segment.most_regions for segment in self.segments.values()), default=1)

    @cached_property
    def mean_regions(self) -> int:
        rows = sum(len(segment.vectors) for segment in self.segments.values())
        return max(rows // max(len(self.images), 1), 1)

    @cached_property
    def _by_oid(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        positions = np.flatnonzero(self.live)
        oids = self.images["oid"][positions]
        order = np.argsort(oids, kind="stable")
        return oids[order], positions[order]

    @property
    def oids(self) -> NDArray[np.int64]:
        """The ids, rising."""
        return self._by_oid[0]

    @cached_property
    def ranks(self) -> NDArray[np.int64]:
        """Each live position's rank by id."""
        ranks = np.zeros(len(self.live), np.int64)
        ranks[self._by_oid[1]] = np.arange(len(self.oids))
        return ranks

    def positions_of_ranks(self, ranks: NDArray[np.int64]) -> NDArray[np.int64]:
        return self._by_oid[1][ranks]

    def __iter__(self) -> Iterator[Entry]:
        """The images, by rising id."""
        return map(self.entry, self._by_oid[1])

    def positions(self, oids: NDArray[np.int64]) -> NDArray[np.int64]:
        """The position of each id, or -1 where the index lacks it."""
        order = np.argsort(oids, kind="stable")
        wanted, positions, start = oids[order], np.full(len(oids), -1), 0
        for name, segment in self.segments.items():
            if len(wanted) and wanted[0] <= segment.last_oid and segment.first_oid <= wanted[-1]:
                places, slots = segment.find(wanted)
                live = ~self.manifest.tombstones[name][slots]
                positions[order[places[live]]] = start + slots[live]
            start += len(segment)
        return positions

    def entry(self, position: int) -> Entry:
        image = self.images[position]
        segment = list(self.segments.values())[image["segment"]]
        return segment.entry(int(np.searchsorted(segment.offsets, image["row"])))
