"""Takes photos out of the collection, and brings them back. No original in a folder is ever touched.

A removed image is hidden and keeps all that it had. Once `GRACE` has passed it is purged: only its row
stays, by which its content is known and left out under whatever name it turns up.
"""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.core.files.storage import default_storage
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from catalog import jobs, media, previews, workers
from catalog.changes import changing, settle
from catalog.chunks import chunks
from catalog.models import File, Image, Job, Library, RegionMap, Tag, Tagging, Vectors
from catalog.spaces import spaces_of

GRACE = timedelta(days=30)
PURGE_STEP = 100  # Files are deleted within the transaction, so it takes fewer images than others.


def removed() -> QuerySet[Image]:
    """Those that can be restored as they were."""
    return _listed().filter(removed_at__gt=timezone.now() - GRACE)


def left_out() -> QuerySet[Image]:
    """Those that can only be indexed anew, from a file that is still there."""
    return _listed().filter(removed_at__isnull=False, purged=True)


def _listed() -> QuerySet[Image]:
    return Image.objects.filter(Exists(File.objects.filter(content_hash=OuterRef("content_hash"))))


def _expired() -> QuerySet[Image]:
    return Image.objects.filter(removed_at__lte=timezone.now() - GRACE, purged=False)


def _contents(images: QuerySet[Image]) -> set[str]:
    return set(images.values_list("content_hash", flat=True))


def remove(image_ids: Iterable[int]) -> list[int]:
    """Hide images, with all their copies. Gives the ids of those that exist and were not yet removed."""
    now = timezone.now()
    done: list[int] = []
    for chunk in chunks(list(image_ids)):
        with changing() as changed:
            images = Image.objects.filter(pk__in=chunk, removed_at=None)
            done += images.values_list("pk", flat=True)
            contents = _contents(images)
            images.update(removed_at=now)
            changed |= settle(contents)
    return done


def restore(image_ids: Iterable[int]) -> list[int]:
    """Bring removed images back, and give their ids. A purged one is indexed anew, under a new id."""
    done: list[int] = []
    for chunk in chunks(list(image_ids)):
        with changing():
            _purge(_expired().filter(pk__in=chunk))
            done += reinstate(chunk)
    workers.wake()
    return done


def reinstate(image_ids: Sequence[int]) -> list[int]:
    """`restore` for a few images whose due purges have been done. It deletes no file."""
    with changing() as changed:
        images = Image.objects.filter(pk__in=image_ids, removed_at__isnull=False)
        done = list(images.values_list("pk", flat=True))
        contents, purged = _contents(images), _contents(images.filter(purged=True))
        images.filter(purged=True).delete()
        # A missing file may keep other pages, and must still be read when it returns.
        File.objects.filter(content_hash__in=purged, missing=True).update(status=File.Status.QUEUED)
        images.update(removed_at=None)
        changed |= settle(contents)
        present = File.objects.filter(content_hash__in=contents, missing=False)
        anew = present.filter(content_hash__in=purged).values_list("pk", flat=True)
        jobs.enqueue({*anew, *unfinished(present)}, Job.Priority.UPLOAD)
    return done


def unfinished(files: QuerySet[File]) -> set[int]:
    """The ids of those that lack vectors, as when a preset was turned on while a photo was removed."""
    found: set[int] = set()
    wanted = Image.objects.filter(content_hash=OuterRef("content_hash"), removed_at=None)
    for library in Library.objects.filter(pk__in=files.values("library")):
        for space in spaces_of(library.presets):
            lacking = wanted.filter(~Exists(Vectors.objects.filter(space=space, image=OuterRef("pk"))))
            found.update(files.filter(Exists(lacking), library=library).values_list("pk", flat=True))
    return found


def purge(image_ids: Iterable[int]) -> None:
    """Purge removed images without waiting. Other ids are passed over."""
    for chunk in chunks(list(image_ids), PURGE_STEP):
        # Committed first, so that a purge that is cut short is finished by `purge_expired`.
        with changing():
            images = Image.objects.filter(pk__in=chunk, removed_at__isnull=False)
            images.update(removed_at=timezone.now() - GRACE)
        with changing():
            _purge(_expired().filter(pk__in=chunk))


def purge_expired() -> None:
    """A background duty. Any number of servers may run it at once."""
    while _expired().exists():
        with changing():
            _purge(_expired()[:PURGE_STEP])


def purge_if_expired(content_hash: str) -> None:
    """Call this within `changing`, before storing that content again: later it would take the new copy."""
    _purge(_expired().filter(content_hash=content_hash))


def _purge(expired: QuerySet[Image]) -> None:
    """Call this within `changing`: an upload of the same bytes then comes wholly before or after it."""
    if not (images := list(expired)):
        return
    ids, contents = [image.pk for image in images], {image.content_hash for image in images}
    media.check()  # Or the rows would go, and the files stay for ever.
    previews.delete(images)
    Vectors.objects.filter(image__in=ids).delete()
    RegionMap.objects.filter(image__in=ids).delete()
    taggings = Tagging.objects.filter(image__in=ids)
    used = Tag.objects.filter(pk__in=set(taggings.values_list("tag", flat=True)))
    taggings.delete()
    used.filter(~Exists(Tagging.objects.filter(tag=OuterRef("pk")))).delete()
    Image.objects.filter(pk__in=ids).update(purged=True, taken_at=None, embedded_keywords=[])
    # The original of a file with several pages is needed until its last page has gone.
    _delete_uploads(contents - _contents(Image.objects.filter(content_hash__in=contents, purged=False)))


def _delete_uploads(contents: set[str]) -> None:
    files = File.objects.filter(content_hash__in=contents)
    uploaded = files.filter(library__kind=Library.Kind.UPLOADS).select_related("library")
    gone = set()
    for file in uploaded:
        default_storage.delete(file.stored_name)
        gone.add(file.content_hash)
    uploaded.delete()
    Image.objects.filter(content_hash__in=gone).exclude(
        content_hash__in=files.values("content_hash")
    ).delete()
