"""The only writer of index files. It follows the MetaDB's change log, and never runs in a request."""

import logging

from catalog.models import Counter, Job, RegionMap, Space
from search.builds import Build, Index, all_indexes
from search.index import IndexDamaged, VAFile
from search.models import Statistics
from search.refit import fresh_statistics

logger = logging.getLogger(__name__)
STEP_IMAGES = 1_000


def catch_up() -> None:
    """Bring every index up to the end of the change log."""
    for index in all_indexes():
        catch_up_index(index)


def catch_up_index(index: Index) -> None:
    with index.writing():
        statistics = fresh_statistics(index, importing=Job.objects.exists())
        if statistics is None:
            return
        try:
            _advance(index, statistics)
        except IndexDamaged as damage:
            logger.warning("Rebuilding the index %s from the MetaDB: %s", index, damage)
            rebuild(index, statistics)


def _advance(index: Index, statistics: Statistics) -> None:
    build = index.current_build()
    if build is None or not build.is_of(statistics):
        rebuild(index, statistics, beside=build)
        return
    if build.index.log_position > Counter.row().number:
        raise IndexDamaged("it is ahead of the MetaDB, which must have been put back from a backup")
    while _follow_log(index.space, build):
        pass


def rebuild(index: Index, statistics: Statistics, beside: Build | None = None) -> None:
    """Replay the log into a new build, and switch to it. The build in use keeps following meanwhile."""
    build = index.start_build(statistics)
    while _follow_log(index.space, build):
        if beside:
            _follow_log(index.space, beside)
    index.switch_to(build)
    index.statistics.filter(pk__lt=statistics.pk).delete()


def _follow_log(space: Space, build: Build) -> bool:
    """Apply the next changes in one atomic step. Returns whether there may be more."""
    log = space.changes.filter(number__gt=build.index.log_position).order_by("number")
    numbers = dict(log.values_list("image_id", "number")[:STEP_IMAGES])
    if not numbers:
        return False
    rows = space.vectors.filter(image__in=numbers, image__file__isnull=False).order_by("image_id")
    vectors = {
        pk: build.normalisation.apply(space.unpack(data)) for pk, data in rows.values_list("image", "data")
    }
    position = max(numbers.values())
    if isinstance(build.index, VAFile):
        build.index.add_many(
            vectors, (row for [row] in vectors.values()), delete=numbers, log_position=position
        )
    else:
        stored = RegionMap.objects.filter(
            image__in=vectors, segmenter=space.segmenter, version=space.segmenter_version
        )
        # An image that is reindexed between the two reads has a later change, which puts it right.
        maps = [row for row in stored.defer("ree") if len(row.span_array()) == len(vectors[row.image_id])]
        build.index.add_many(
            [row.image_id for row in maps],
            (vectors[row.image_id] for row in maps),
            spans=(row.span_array() for row in maps),
            geometry=(row.geometry_array() for row in maps),
            delete=numbers,
            log_position=position,
        )
    return len(numbers) == STEP_IMAGES
