"""The indexes of a plan, lined up on the first one's file order."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from search.index.snapshot import Snapshot


class Join(NamedTuple):
    images: NDArray[np.void]  # IMAGE (sources, positions). Segments are numbered through all the sources.
    common: NDArray[np.bool_]  # (positions,): whether every index has the image...
    present: NDArray[np.bool_]  # ...and whether its regions agree too, so that it can take part.
    # (positions,): the images from a position up to its run's end follow each other in every file.
    run_ends: NDArray[np.int32]


# A join costs more than a search, so each snapshot keeps the last one that began with it.
_latest: WeakKeyDictionary[Snapshot, tuple[object, Join]] = WeakKeyDictionary()


def join(snapshots: list[Snapshot], same_regions: set[tuple[int, int]]) -> Join:
    """Find each image in every snapshot. The pairs in ``same_regions`` must agree on its region count."""
    if len(snapshots) == 1:
        [only] = snapshots
        return Join(only.images[None], only.live, only.live, only.segment_ends)
    key = [snapshot.header for snapshot in snapshots], same_regions
    known = _latest.get(snapshots[0])
    if known is None or known[0] != key:
        known = _latest[snapshots[0]] = key, _join(snapshots, same_regions)
    return known[1]


def _join(snapshots: list[Snapshot], same_regions: set[tuple[int, int]]) -> Join:
    first, *others = snapshots
    images, common = first.images[None], first.live
    segments = len(first.records)
    for other in others:
        positions = other.positions(first.images["oid"])
        found = positions >= 0
        joined = np.zeros_like(first.images)
        joined[found] = other.images[positions[found]]
        joined["segment"] += segments
        # Without a dtype, stacking would drop the records' alignment, and kernels would compile anew.
        images = np.vstack([images, joined], dtype=joined.dtype)
        common, segments = common & found, segments + len(other.records)
    present = common.copy()
    for one, another in same_regions:
        present &= images["regions"][one] == images["regions"][another]

    before, after = images[:, :-1], images[:, 1:]
    follows = (after["segment"] == before["segment"]) & (after["row"] == before["row"] + before["regions"])
    breaks = np.flatnonzero(~(follows.all(axis=0) & present[:-1] & present[1:])) + 1
    ends = np.append(breaks, len(present)).astype(np.int32)
    return Join(images, common, present, ends.repeat(np.diff(ends, prepend=0)))
