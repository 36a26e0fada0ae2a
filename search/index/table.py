"""The table of an index's images that kernels walk. Snapshots share it, so a change costs only its size."""

import itertools
import threading
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from search.index.segment import Segment

# An image as kernels see it. Its regions are the rows from `row` on in the segment of that number.
IMAGE = np.dtype(
    [("oid", np.int64), *((name, np.int32) for name in ("segment", "row", "regions", "leaves"))], align=True
)


class ImageTable:
    """An IMAGE for each slot of each segment, and for each the position at which its segment ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._images, self._ends = np.empty(0, IMAGE), np.empty(0, np.int32)
        self._names: list[str] = []
        self._in_use: WeakKeyDictionary[object, int] = WeakKeyDictionary()  # How many positions each reads.

    def of(self, segments: dict[str, Segment], reader: object) -> tuple[NDArray[np.void], NDArray[np.int32]]:
        """Both arrays for these segments. They do not change while ``reader`` lives."""
        starts = [0, *itertools.accumulate(map(len, segments.values()))]
        with self._lock:
            same = [known == name for known, name in zip(self._names, segments, strict=False)]
            kept, size = [*same, False].index(False), starts[-1]
            if kept < len(segments):
                if size > len(self._images) or max(self._in_use.values(), default=0) > starts[kept]:
                    self._move(starts[kept], 2 * size)  # Room takes no memory until it is written.
                del self._names[kept:]
                for name, segment in itertools.islice(segments.items(), kept, None):
                    self._append(name, segment, starts[len(self._names)])
            self._in_use[reader] = size
            return self._images[:size], self._ends[:size]

    def _move(self, kept: int, room: int) -> None:
        images, ends = np.empty(room, IMAGE), np.empty(room, np.int32)
        images[:kept], ends[:kept] = self._images[:kept], self._ends[:kept]
        self._images, self._ends, self._in_use = images, ends, WeakKeyDictionary()

    def _append(self, name: str, segment: Segment, start: int) -> None:
        end = start + len(segment)
        images, self._ends[start:end] = self._images[start:end], end
        images["oid"], images["segment"], images["row"] = segment.oids, len(self._names), segment.offsets[:-1]
        images["regions"], images["leaves"] = segment.regions, segment.leaves
        self._names.append(name)
