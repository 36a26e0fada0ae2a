"""Moves the collection to today's segmenters and features, once a release has raised their versions."""

from django.db.models import Exists, OuterRef, QuerySet

from catalog import jobs, workers
from catalog.changes import changing
from catalog.chunks import chunks
from catalog.models import File, Job, Library, RegionMap, Space, Vectors
from catalog.spaces import is_outdated, space_key, spaces_of
from search import dispatch
from search.builds import all_indexes
from search.catch_up import catch_up

# So many photos keep their outdated vectors beside the new ones while any visible photo has no others.
# Searches reach such a photo through them.
BRIDGE_IMAGES = 2_000


def upgrade() -> None:
    """Queue the photos that have only outdated vectors. When none is left, delete what has been replaced."""
    if file_ids := _outdated_files():
        jobs.enqueue(file_ids, Job.Priority.REINDEX)
        workers.wake()
    else:
        retire()


def retire() -> None:
    """Delete the outdated vectors that have been replaced, unless more are about to be."""
    spaces = _outdated_spaces()
    if not spaces or jobs.pending() or _outdated_files():
        return
    catch_up()  # The new indexes take over first.
    if not _have_taken_over(spaces):
        return
    for space in spaces:
        _delete_replaced(space)
    catch_up()


def _have_taken_over(spaces: list[Space]) -> bool:
    """Shards take their own time."""
    replaced = {(space.segmenter, space.feature) for space in spaces}
    return not any(
        index.changes.filter(number__gt=dispatch.log_position(index)).exists()
        for index in all_indexes()
        if not is_outdated(index.space) and (index.space.segmenter, index.space.feature) in replaced
    )


def _outdated_spaces() -> list[Space]:
    """Not those of a later release: a server that has yet to be upgraded must leave its work alone."""

    def is_earlier(space: Space) -> bool:
        today = space_key(space.segmenter, space.feature)
        return all(getattr(space, name) <= value for name, value in today.items())

    return [space for space in Space.objects.all() if is_outdated(space) and is_earlier(space)]


def _is_replaced(space: Space) -> Exists:
    successor = Space.objects.filter(**space_key(space.segmenter, space.feature))
    return Exists(Vectors.objects.filter(space__in=successor, image=OuterRef("image")))


def _outdated_files() -> list[int]:
    """Those that can be read again, and are not waiting for it. One that failed waits for a retry."""
    spaces = _outdated_spaces()
    if not spaces:
        return []
    file_ids: set[int] = set()
    for library in Library.objects.all():
        if library.is_offline():
            continue
        wanted = {(space.segmenter, space.feature) for space in spaces_of(library.presets)}
        files = library.files.filter(missing=False, job=None).exclude(status__in=File.FAILURES)
        for space in spaces:
            if (space.segmenter, space.feature) in wanted:
                contents = _left_behind(space).values("image__content_hash")
                file_ids.update(files.filter(content_hash__in=contents).values_list("pk", flat=True))
    return sorted(file_ids)


def _left_behind(space: Space) -> QuerySet[Vectors]:
    """The rows of visible images that have nothing newer."""
    return space.vectors.filter(~_is_replaced(space), image__file__isnull=False)


def _delete_replaced(space: Space) -> None:
    replaced = space.vectors.filter(_is_replaced(space)).order_by("image__content_hash", "image__page")
    kept = BRIDGE_IMAGES if _left_behind(space).exists() else 0
    regions = {"segmenter": space.segmenter, "segmenter_version": space.segmenter_version}
    described = Vectors.objects.filter(space__in=Space.objects.filter(**regions), image=OuterRef("image"))
    maps = RegionMap.objects.filter(segmenter=space.segmenter, version=space.segmenter_version)
    for images in chunks(list(replaced.values_list("image", flat=True)[kept:])):
        with changing() as changed:
            if space.vectors.filter(image__in=images).delete()[0]:  # Another server may have been first.
                maps.filter(~Exists(described), image__in=images).delete()
                changed |= {(space.pk, image) for image in images}
    with changing():
        Space.objects.filter(pk=space.pk, vectors=None).delete()
