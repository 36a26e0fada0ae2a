"""The only writer of index files. It follows the MetaDB's change log, and never runs in a request."""

import logging
import time
from collections.abc import Callable
from functools import partial
from itertools import tee
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from django.conf import settings

from catalog import jobs
from catalog.models import Counter, Library, RegionMap
from search.builds import Build, Index, all_indexes, delete_files, index_folders
from search.index import IndexDamaged, VAFile
from search.models import Statistics
from search.refit import fresh_statistics
from search.shards.reports import Reports

logger = logging.getLogger(__name__)
STEP_IMAGES = 1_000
Stored = dict[int, bytes | memoryview]  # Packed vectors by image id.
Commit = Callable[..., None]


class _Moment(NamedTuple):
    """All that the right state of an index depends on."""

    log_position: int
    importing: bool


_caught_up: WeakKeyDictionary[Build, _Moment] = WeakKeyDictionary()


def catch_up() -> None:
    """Bring every index up to the end of the change log. An idle call reads no row of any image.

    Shards follow the log by themselves, and need only their statistics. This does not wait for them.
    """
    if settings.SHARDS:
        from search.shards.handover import hand_over

        for index in all_indexes():
            hand_over(index, _now().importing)
        return
    folders = index_folders()  # First, so that one which another process makes meanwhile is not among them.
    indexes, now = all_indexes(), _now()
    for folder in folders - {index.folder for index in indexes}:
        delete_files(folder)
    for index in indexes:
        if not _is_caught_up(index, now):
            catch_up_index(index)


def _now() -> _Moment:
    # In the order in which work moves. A scan that was interrupted keeps its holder until it is resumed.
    importing = Library.objects.exclude(scan_holder="").exists() or jobs.pending()
    return _Moment(Counter.row().number, importing)


def _is_caught_up(index: Index, now: _Moment) -> bool:
    try:
        build = index.current_build()
        if build is None:
            return False
        build.index.snapshot()  # What would stop a search must not wait for the next change.
    except IndexDamaged:
        return False
    return _caught_up.get(build) == now


def catch_up_index(index: Index) -> None:
    """Return when all that the MetaDB has for this index is searchable."""
    if settings.SHARDS:
        from search.shards.handover import wait_for

        return wait_for(index, lambda: _now().importing)
    with index.writing():
        now = _now()
        statistics = fresh_statistics(index, now.importing)
        if statistics is None:
            return
        try:
            _advance(index, statistics)
        except IndexDamaged as damage:
            logger.warning("Rebuilding the index %s from the MetaDB: %s", index, damage)
            rebuild(index, statistics)
        if build := index.current_build():
            _caught_up[build] = now


def _advance(index: Index, statistics: Statistics) -> None:
    build = index.current_build()
    if build is None or not build.is_of(statistics):
        # Jigsaw's is replaced only when it cannot follow.
        rebuild(index, statistics, beside=None if index.jigsaw else build)
        return
    refuse_if_ahead(build)
    while follow_log(index, build):
        pass


def refuse_if_ahead(build: Build) -> None:
    if build.index.log_position > Counter.row().number:
        raise IndexDamaged("it is ahead of the MetaDB, which must have been put back from a backup")


def rebuild(index: Index, statistics: Statistics, beside: Build | None = None) -> None:
    """Replay the log into a new build, and switch to it. The build in use keeps following meanwhile."""
    started, build = time.monotonic(), index.start_build(statistics)
    while follow_log(index, build):
        if beside:
            follow_log(index, beside)
    index.switch_to(build)
    # Shards may still serve an older fit to processes that have RBIR_SHARDS.
    served = {key for workers in Reports().by_queue.values() for report in workers for key in report.holdings}
    index.statistics.filter(pk__lt=statistics.pk).exclude(key__in=served).delete()
    logger.info(
        "Built the index %s: %d images in %.1f s.", index, len(build.index), time.monotonic() - started
    )


def follow_log(index: Index, build: Build) -> bool:
    """Apply the next changes in one atomic step. Returns whether there may be more."""
    log = index.changes.filter(number__gt=build.index.log_position).order_by("number")
    numbers = dict(log.values_list("image_id", "number")[:STEP_IMAGES])
    if not numbers:
        return False
    rows = index.vectors.filter(image__in=numbers).order_by("image_id")
    commit = partial(build.index.add_many, delete=numbers, log_position=max(numbers.values()))
    add = _add_windows if index.jigsaw else _add_static if isinstance(build.index, VAFile) else _add_regions
    add(index, build, dict(rows.values_list("image", "data")), commit)
    return len(numbers) == STEP_IMAGES


def _add_static(index: Index, build: Build, stored: Stored, commit: Commit) -> None:
    commit(stored, (build.normalisation.apply(index.space.unpack(data))[0] for data in stored.values()))


def _add_regions(index: Index, build: Build, stored: Stored, commit: Commit) -> None:
    space = index.space
    vectors = {pk: space.unpack(data) for pk, data in stored.items()}
    rows = RegionMap.objects.filter(
        image__in=stored, segmenter=space.segmenter, version=space.segmenter_version
    )
    # An image that is reindexed between the two reads has a later change, which puts it right.
    maps = [row for row in rows.defer("ree") if len(row.span_array()) == len(vectors[row.image_id])]
    commit(
        [row.image_id for row in maps],
        (build.normalisation.apply(vectors[row.image_id]) for row in maps),
        spans=(row.span_array() for row in maps),
        geometry=(row.geometry_array() for row in maps),
    )


def _add_windows(index: Index, build: Build, stored: Stored, commit: Commit) -> None:
    """An image's windows go in as its regions, so that each row carries (image, window)."""
    from segmentation.jigsaw.signatures import signatures  # Loaded only by those who use Jigsaw.

    assert index.jigsaw
    first, second = tee(signatures(index.space.unpack_map(data), index.jigsaw) for data in stored.values())
    commit(stored, (vectors for vectors, _ in first), geometry=(_box_geometry(boxes) for _, boxes in second))


def _box_geometry(boxes: np.ndarray) -> np.ndarray:
    starts, ends = boxes[:, :2], boxes[:, 2:]
    return np.column_stack([boxes, (ends - starts).prod(axis=1), (starts + ends) / 2])
