"""Hands tags, saved searches and removal on when a file is edited: a new image, yet the same photo.

A file also gets other content when files are renumbered. The old content then turns up under another
name, and all of that stays with it.
"""

import hashlib
from collections.abc import Sequence
from datetime import datetime

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from catalog import clock
from catalog.models import File, Image, Job, Library, Tagging
from catalog.signals import images_superseded

_PENDING = ["former_hash", "former_size", "changed_at"]


def expect_overwrite(file_ids: Sequence[int], seen_at: datetime) -> None:
    """A scan calls this for changed files, before it stores their new sizes."""
    files = File.objects.filter(pk__in=file_ids, changed_at=None)
    files.update(changed_at=seen_at, former_size=F("size"))


def note_overwrite(file: File, new_content: str) -> None:
    """Call this once the new content's images are stored. Then save the file, and settle both contents."""
    file.refresh_from_db(fields=_PENDING)  # It may have been decided while the worker read it.
    if new_content != file.content_hash:
        looks = _looks(new_content)
        file.likeness = _likeness(file.name, looks)
        if file.content_hash or file.former_hash:
            _note_former(file, new_content, looks)
        elif looks and file.library.kind == Library.Kind.FOLDER:
            _follow_namesake(file, new_content)
        file.held_since = timezone.now()
    if not file.former_hash:
        file.former_size = file.changed_at = None
    file.save(update_fields=[*_PENDING, "likeness", "held_since"])


def _note_former(file: File, content: str, looks: list[bytes]) -> None:
    # A reindex may come upon an overwrite that no scan has seen.
    changed_at = file.changed_at or file.library.scanned_at or timezone.now()
    if file.former_hash and file.content_hash:
        decide(file)
    # A file that was caught half written has no content, and goes on waiting with its former one.
    former = file.former_hash or file.content_hash
    file.former_hash, file.changed_at = "", changed_at
    if former == content:
        return
    if _looks(former) == looks:  # Only the metadata was edited.
        _hand_on(former, content)
        _share_removal(former, content)
        _let_go(former, file)
    elif content and _was_moved_here(file, content):
        _keep_as_missing(file, former)
    else:
        file.former_hash = former


def _follow_namesake(file: File, content: str) -> None:
    """A new file with the name and look of a missing one is that one, moved and with other metadata."""
    alike = File.objects.filter(likeness=file.likeness).order_by("-pk").values_list("content_hash", "missing")
    former = next((held for held, missing in alike if missing), content)
    if former != content and not _holders(content).filter(missing=False).exists():
        _hand_on(former, content)
        _share_removal(former, content)


def _was_moved_here(file: File, content: str) -> bool:
    """Whether this is no edit, but a photo that has just left another name in the library."""
    leaving = Q(missing=True) | Q(changed_at__isnull=False)
    holders = _holders(content).filter(leaving, held_since__lt=file.changed_at)
    # The library is compared here, or SQLite would walk its index.
    return any(
        file.library_id in others.exclude(pk=file.pk).values_list("library", flat=True)
        for others in (holders, _awaiting(content))
    )


def _keep_as_missing(file: File, former: str) -> None:
    File.objects.create(
        library=file.library,
        path=file.parked_path,
        name=file.name,
        size=file.former_size or 0,
        mtime_ns=0,
        content_hash=former,
        held_since=file.held_since,
        status=File.Status.INDEXED,
        missing=True,
    )


def decidable() -> QuerySet[File]:
    """Overwritten files whose former content has had its chance to turn up elsewhere.

    During a scan it may be in a file that is yet to be queued. After that, it can only be in an unread
    file of its size. Work that is put off in another library may stay so for ever, and is not waited for.
    """
    scans = Library.objects.exclude(scan_holder="")
    unread = File.objects.filter(
        Q(content_hash="") | Q(changed_at__isnull=False),
        Q(library=OuterRef("library")) | Q(job__pause=""),
        size=OuterRef("former_size"),
        status=File.Status.QUEUED,
        job__isnull=False,
    )
    # Where no scan saw the overwrite, no stored size can be trusted.
    busy = Library.objects.filter(Exists(Job.objects.filter(file__library=OuterRef("pk"), pause="")))
    return (
        File.objects.exclude(former_hash="")
        .exclude(content_hash="")
        .exclude(library__in=scans)
        .filter(~Exists(scans.filter(scan_free_at__gt=clock.now())), ~Exists(unread))
        .filter(Q(former_size__isnull=False) | ~Q(library__in=busy))
    )


def decide(file: File) -> None:
    """It was an edit, unless the former content has turned up under a new name. Settle the file next."""
    former, content = file.former_hash, file.content_hash
    if not _holders(former).filter(missing=False, held_since__gte=file.changed_at).exists():
        _hand_on(former, content)
        # A photo that other files showed before keeps its own standing.
        if not _holders(content).filter(missing=False, held_since__lt=file.changed_at).exclude(pk=file.pk):
            _hand_on_removal(former, content)
        _let_go(former, file)
    file.former_hash, file.former_size, file.changed_at = "", None, None
    file.save(update_fields=_PENDING)


def _holders(content: str) -> QuerySet[File]:
    return File.objects.filter(content_hash=content)


def _awaiting(content: str) -> QuerySet[File]:
    return File.objects.exclude(former_hash="").filter(former_hash=content)  # So worded, it has an index.


def _looks(content: str) -> list[bytes]:
    images = Image.objects.filter(content_hash=content).order_by("page")
    return list(map(bytes, images.values_list("fingerprint", flat=True)))


def _likeness(name: str, looks: list[bytes]) -> int | None:
    digest = hashlib.blake2b(b"/".join([name.rpartition("/")[2].encode(), *looks]), digest_size=8)
    return int.from_bytes(digest.digest(), signed=True) if looks else None


def _hand_on(former: str, content: str) -> None:
    heirs = dict(Image.objects.filter(content_hash=content).values_list("page", "pk"))
    given = Tagging.objects.filter(image__content_hash=former).values_list("image__page", "tag")
    rows = [Tagging(image_id=heirs[page], tag_id=tag) for page, tag in given if page in heirs]
    Tagging.objects.bulk_create(rows, ignore_conflicts=True)
    pages = Image.objects.filter(content_hash=former, page__in=heirs).values_list("pk", "page")
    images_superseded.send(Image, heirs={old: heirs[page] for old, page in pages})


def _hand_on_removal(former: str, content: str) -> None:
    removed = Image.objects.filter(content_hash=former).exclude(removed_at=None)
    for page, removed_at in removed.values_list("page", "removed_at"):
        Image.objects.filter(content_hash=content, page=page, removed_at=None).update(removed_at=removed_at)


def _share_removal(former: str, content: str) -> None:
    """They look the same, so the heir is removed or not as the former was."""
    _hand_on_removal(former, content)
    kept = Image.objects.filter(content_hash=former, removed_at=None).values("page")
    Image.objects.filter(content_hash=content, page__in=kept, purged=False).update(removed_at=None)


def _let_go(former: str, file: File) -> None:
    """The removal has passed to the heir. A record left behind would strike again if the edit is undone."""
    if not any(files.exclude(pk=file.pk).exists() for files in (_holders(former), _awaiting(former))):
        Image.objects.filter(content_hash=former, purged=True).delete()
        Image.objects.filter(content_hash=former).update(removed_at=None)
