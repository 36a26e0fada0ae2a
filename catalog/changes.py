"""Keeps images in step with their files, and writes the change log that search follows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, QuerySet

from catalog import inheritance, previews
from catalog.chunks import chunks
from catalog.lookups.refreshing import refresh_lookups
from catalog.models import Change, Counter, File, Image, Job, Library, Vectors
from catalog.turns import taking_turns

Changed = set[tuple[int, int]]  # (space id, image id)
SILENCE_MS = 60_000  # After which PostgreSQL ends a session that holds the counter row.


@contextmanager
def changing() -> Iterator[Changed]:
    """A transaction on files, jobs and images. What is added to the set goes into the log.

    It holds the counter row throughout, so such transactions take turns on PostgreSQL as they do on
    SQLite, and log numbers are committed in order.
    """
    changed: Changed = set()
    with taking_turns(), transaction.atomic():
        # Otherwise a host that froze or lost power in here would stop all the others for hours.
        if connection.vendor == "postgresql":
            connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = %s", [SILENCE_MS])
        counter = Counter.objects.filter(pk=Counter.row().pk)
        counter.update(number=F("number"))
        yield changed
        if changed:
            last = counter.get().number
            counter.update(number=last + len(changed))
            Change.objects.bulk_create(
                [
                    Change(space_id=space, image_id=image, number=number)
                    for number, (space, image) in enumerate(sorted(changed), last + 1)
                ],
                update_conflicts=True,
                unique_fields=["space", "image_id"],
                update_fields=["number"],
            )


def settle(content_hashes: Iterable[str]) -> Changed:
    """Show or hide the images of these contents, now that their files have changed.

    An image is named by a file that is present. The newest library's comes first, since a folder that
    has moved is imported as a new one. A file that may be an edit of a removed photo names nothing yet.
    """
    contents = set(content_hashes) - {""}
    files = File.objects.filter(content_hash__in=contents, missing=False).order_by("library", "-pk")
    was_removed = Image.objects.filter(content_hash=OuterRef("former_hash"), removed_at__isnull=False)
    naming = dict(files.filter(~Exists(was_removed)).values_list("content_hash", "pk"))
    images, renamed = list(Image.objects.filter(content_hash__in=contents)), []
    for image in images:
        file_id = None if image.removed_at else naming.get(image.content_hash)
        if image.file_id is None or image.file_id != file_id:
            image.file_id = file_id
            renamed.append(image)
    Image.objects.bulk_update(renamed, ["file"])
    refresh_lookups(images)
    return set(Vectors.objects.filter(image__in=renamed).values_list("space", "image"))


def delete_orphans() -> None:
    """Delete the images that no file holds, present or missing.

    They are already hidden. They are kept while any job waits, because the content may turn up under
    another name, as it does when files are renumbered. Tags are handed on first. A removed image stays,
    so that it is still removed if its file comes back.
    """
    while inheritance.decidable().exists():
        with changing() as changed:
            files = list(inheritance.decidable()[:100])
            for file in files:
                inheritance.decide(file)
            changed |= settle(file.content_hash for file in files)
    held = File.objects.filter(content_hash=OuterRef("content_hash"))
    awaited = File.objects.exclude(former_hash="").values("former_hash")
    orphans = Image.objects.filter(~Exists(held), file=None, removed_at=None).exclude(
        content_hash__in=awaited
    )
    while not Job.objects.exists() and orphans.exists():
        with changing():
            if not Job.objects.exists():
                images = list(orphans[:500])
                Image.objects.filter(pk__in=[image.pk for image in images]).delete()
                transaction.on_commit(partial(previews.delete, images), robust=True)


def set_missing(file_ids: Iterable[int], missing: bool) -> None:
    for chunk in chunks(list(file_ids)):
        with changing() as changed:
            files = File.objects.filter(pk__in=chunk)
            files.update(missing=missing)
            changed |= settle(files.values_list("content_hash", flat=True))


def forget_files(files: QuerySet[File]) -> None:
    """Take files out of the catalogue. The originals stay where they are."""
    for chunk in chunks(list(files.values_list("pk", flat=True))):
        with changing() as changed:
            rows = File.objects.filter(pk__in=chunk)
            content_hashes = set(rows.values_list("content_hash", flat=True))
            rows.delete()
            changed |= settle(content_hashes)
    delete_orphans()


def forget_library(library: Library) -> None:
    forget_files(library.files.all())
    library.delete()


def forget_samples() -> None:
    for library in Library.objects.filter(kind=Library.Kind.SAMPLES):
        forget_library(library)
