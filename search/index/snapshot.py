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

# An image as kernels see it. Its regions are the rows from `row` on in the segment of that number.
IMAGE = np.dtype(
    [("oid", np.int64), *((name, np.int32) for name in ("segment", "row", "regions", "leaves"))], align=True
)


class Snapshot:
    """The live images of an index. Here an image's position is its place among them in file order."""

    def __init__(self, header: bytes, manifest: Manifest, segments: dict[str, Segment]) -> None:
        self.header, self.manifest, self.segments = header, manifest, segments

    @classmethod
    def load(cls, path: Path, mapped: dict[str, Segment]) -> "Snapshot":
        """Read the manifest at ``path`` and map its segments, but for those in ``mapped``."""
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
                too_many = name not in mapped and segment.regions.max(initial=0) > manifest.max_regions
                if too_many or len(segment) != len(manifest.tombstones[name]):
                    raise IndexDamaged(f"{segment.path} belongs to another index")
            return cls(header, manifest, segments)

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
    def images(self) -> NDArray[np.void]:
        """One IMAGE for each position."""
        images = np.empty(len(self), IMAGE)
        position = 0
        for number, (name, segment) in enumerate(self.segments.items()):
            slots = np.flatnonzero(~self.manifest.tombstones[name])
            live = images[position : position + len(slots)]
            live["oid"], live["segment"], live["row"] = segment.oids[slots], number, segment.offsets[slots]
            live["regions"], live["leaves"] = segment.regions[slots], segment.leaves[slots]
            position += len(slots)
        return images

    @cached_property
    def most_regions(self) -> int:
        return int(self.images["regions"].max(initial=1))

    @cached_property
    def rows(self) -> int:
        return int(self.images["regions"].sum())

    @cached_property
    def _by_oid(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        order = np.argsort(self.images["oid"], kind="stable")
        return self.images["oid"][order], order

    @property
    def oids(self) -> NDArray[np.int64]:
        """The ids, rising."""
        return self._by_oid[0]

    @cached_property
    def ranks(self) -> NDArray[np.int64]:
        """Each position's rank by id."""
        return np.argsort(self._by_oid[1])

    def positions_of_ranks(self, ranks: NDArray[np.int64]) -> NDArray[np.int64]:
        return self._by_oid[1][ranks]

    def __iter__(self) -> Iterator[Entry]:
        """The images, by rising id."""
        return map(self.entry, self._by_oid[1])

    def positions(self, oids: NDArray[np.int64]) -> NDArray[np.int64]:
        """The position of each id, or -1 where the index lacks it."""
        known, order = self._by_oid
        if not len(known):
            return np.full(len(oids), -1)
        places = np.minimum(np.searchsorted(known, oids), len(known) - 1)
        return np.where(known[places] == oids, order[places], -1)

    def entry(self, position: int) -> Entry:
        image = self.images[position]
        segment = list(self.segments.values())[image["segment"]]
        return segment.entry(int(np.searchsorted(segment.offsets, image["row"])))
