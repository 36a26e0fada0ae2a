"""Keeps images in step with their files, and writes the change log that search follows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from django.db import transaction
from django.db.models import F, Min, QuerySet

from catalog import previews
from catalog.models import Change, Counter, File, Image, Library, Vectors

T = TypeVar("T")
Changed = set[tuple[int, int]]  # (space id, image id)


def chunks(items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Slices that keep a transaction short and an IN clause within SQLite's limit."""
    for start in range(0, len(items), size):
        yield items[start : start + size]


def log(changed: Changed) -> None:
    """Number the changes. Call it last in a transaction: the counter stays locked until the commit."""
    if not changed:
        return
    Counter.objects.filter(pk=Counter.row().pk).update(number=F("number") + len(changed))
    first = Counter.row().number - len(changed) + 1
    Change.objects.bulk_create(
        [
            Change(space_id=space, image_id=image, number=number)
            for number, (space, image) in enumerate(sorted(changed), first)
        ],
        update_conflicts=True,
        unique_fields=["space", "image_id"],
        update_fields=["number"],
    )


def settle(content_hashes: Collection[str]) -> Changed:
    """Show, hide or delete the images of these contents, now that their files have changed.

    An image is shown while one of its files is present, hidden while all are missing, and deleted
    when none is left. Call it in the transaction that changed the files, and `log` the result.
    """
    files = File.objects.filter(content_hash__in=content_hashes)
    known = set(files.values_list("content_hash", flat=True))
    present = dict(files.filter(missing=False).values_list("content_hash").annotate(Min("pk")))
    renamed, gone = [], []
    for image in Image.objects.filter(content_hash__in=content_hashes):
        if image.content_hash not in known:
            gone.append(image)
        elif image.file_id is None or image.file_id != present.get(image.content_hash):
            image.file_id = present.get(image.content_hash)
            renamed.append(image)
    changed = set(Vectors.objects.filter(image__in=renamed + gone).values_list("space", "image"))
    Image.objects.bulk_update(renamed, ["file"])
    if gone:
        transaction.on_commit(partial(previews.delete, gone), robust=True)
        Image.objects.filter(pk__in=[image.pk for image in gone]).delete()
    return changed


def set_missing(file_ids: Iterable[int], missing: bool) -> None:
    for chunk in chunks(list(file_ids)):
        with transaction.atomic():
            files = File.objects.filter(pk__in=chunk)
            files.update(missing=missing)
            log(settle(set(files.values_list("content_hash", flat=True))))


def forget_files(files: QuerySet[File]) -> None:
    """Take files out of the catalogue. The originals stay where they are."""
    for chunk in chunks(list(files.values_list("pk", flat=True))):
        with transaction.atomic():
            rows = File.objects.filter(pk__in=chunk)
            content_hashes = set(rows.values_list("content_hash", flat=True))
            rows.delete()
            log(settle(content_hashes))


def forget_library(library: Library) -> None:
    forget_files(library.files.all())
    library.delete()


def forget_samples() -> None:
    for library in Library.objects.filter(kind=Library.Kind.SAMPLES):
        forget_library(library)
