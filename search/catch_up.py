"""The only writer of index files. It follows the MetaDB's change log, and never runs in a request."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock

from catalog.models import Counter, Job, RegionMap, Space
from catalog.spaces import is_current
from search.builds import Build, current_build, space_folder, start_build, switch_to
from search.index import IndexDamaged
from search.models import Statistics
from search.refit import fresh_statistics

logger = logging.getLogger(__name__)
STEP_IMAGES = 1_000


def catch_up() -> None:
    """Bring every index up to the end of the change log."""
    importing = Job.objects.exists()
    for space in filter(is_current, Space.objects.all()):
        with writing(space):
            statistics = fresh_statistics(space, importing)
            if statistics is None:
                continue
            try:
                _advance(space, statistics)
            except IndexDamaged as damage:
                logger.warning("Rebuilding the index of %s from the MetaDB: %s", space, damage)
                rebuild(statistics)


@contextmanager
def writing(space: Space) -> Iterator[None]:
    space_folder(space).mkdir(parents=True, exist_ok=True)
    with FileLock(space_folder(space) / "lock"):
        yield


def _advance(space: Space, statistics: Statistics) -> None:
    build = current_build(space)
    if build is None or not build.is_of(statistics):
        rebuild(statistics, beside=build)
        return
    if build.index.log_position > Counter.row().number:
        raise IndexDamaged("the index is ahead of the MetaDB, which must have been put back from a backup")
    while _follow_log(space, build):
        pass


def rebuild(statistics: Statistics, beside: Build | None = None) -> None:
    """Replay the log into a new build, and switch to it. The build in use keeps following meanwhile."""
    space, build = statistics.space, start_build(statistics)
    while _follow_log(space, build):
        if beside:
            _follow_log(space, beside)
    switch_to(build)
    space.statistics.filter(pk__lt=statistics.pk).delete()


def _follow_log(space: Space, build: Build) -> bool:
    """Apply the next changes in one atomic step. Returns whether there may be more."""
    log = space.changes.filter(number__gt=build.index.log_position).order_by("number")
    numbers = dict(log.values_list("image_id", "number")[:STEP_IMAGES])
    if not numbers:
        return False
    rows = space.vectors.filter(image__in=numbers, image__file__isnull=False)
    vectors = dict(rows.values_list("image_id", "data"))
    maps = RegionMap.objects.filter(
        image__in=vectors, segmenter=space.segmenter, version=space.segmenter_version
    )
    # An image that is reindexed between the two reads has a later change, which puts it right.
    pairs = [(row, space.unpack(vectors[row.image_id])) for row in maps.defer("ree").order_by("image_id")]
    pairs = [(row, raw) for row, raw in pairs if len(raw) == len(row.span_array())]
    build.index.add_many(
        [row.image_id for row, _ in pairs],
        (build.normalisation.apply(raw) for _, raw in pairs),
        spans=(row.span_array() for row, _ in pairs),
        geometry=(row.geometry_array() for row, _ in pairs),
        delete=numbers,
        log_position=max(numbers.values()),
    )
    return len(numbers) == STEP_IMAGES
