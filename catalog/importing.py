"""Compares a folder with the catalogue, and queues what is new, changed or incomplete."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

from catalog import jobs, workers
from catalog.changes import changing, chunks, forget_samples, set_missing
from catalog.models import File, Image, Job, Library
from catalog.paths import readable
from catalog.spaces import fetch_models, spaces_of
from catalog.walk import Found, Walk

logger = logging.getLogger(__name__)
OUTCOMES = ("indexed", "unchanged", "duplicate", "skipped", "failed")


@dataclass
class Import:
    """What a scan decided at once, and the files whose outcome the workers will decide."""

    decided: Counter[str] = field(default_factory=Counter)
    queued: list[int] = field(default_factory=list)
    failed_before: list[int] = field(default_factory=list)

    def counts(self) -> dict[str, int]:
        outcomes = self.decided.copy()
        for chunk in chunks(self.queued):
            outcomes.update(File.objects.filter(pk__in=chunk).values_list("status", flat=True))
        outcomes["failed"] += outcomes.pop(File.Status.UNREADABLE, 0)
        return {"found": outcomes.total()} | {outcome: outcomes[outcome] for outcome in OUTCOMES}


class _Known(NamedTuple):
    pk: int
    size: int
    mtime_ns: int
    status: str
    content_hash: str
    missing: bool


def folder_library(folder: Path, presets: list[str] | None) -> Library:
    """The folder's library, with these presets added. With none named, a new one gets the default.

    Raises ModelUnavailable before anything is changed.
    """
    root = str(folder.resolve())
    known = Library.objects.filter(root=root).values_list("presets", flat=True).first() or []
    presets = presets or known or settings.PRESETS
    fetch_models(known + presets)
    library, _ = Library.objects.get_or_create(root=root)
    library.add_presets(presets)
    return library


def turn_on(library: Library, presets: Iterable[str]) -> int:
    """Add presets to a library, and queue the files that lack them. Returns how many that is."""
    if not library.add_presets(presets):
        return 0
    incomplete = _incomplete_contents(library)
    files = library.files.filter(missing=False).values_list("pk", "content_hash", "status")
    # A worker that holds a queued file has read the old presets, so that file is queued afresh too.
    stale = [pk for pk, content, status in files if content in incomplete or status == File.Status.QUEUED]
    jobs.enqueue(stale, Job.Priority.REINDEX)
    workers.wake()
    return len(stale)


def scan(library: Library) -> Import:
    walk = Walk(Path(library.root), settings.DATA_DIR)
    result, unseen = register(library, walk)
    result.decided["skipped"] += walk.skipped
    for path, cause in walk.unreadable.items():
        logger.warning("Could not look into %s: %s", readable(walk.root / path), cause)
    # What we could not look at is not missing, and its photos stay searchable.
    if not library.is_offline():
        unknown = tuple(f"{path}/" for path in walk.unreadable)
        set_missing((pk for path, pk in unseen.items() if not f"{path}/".startswith(unknown)), True)
    return result


def register(library: Library, found: Iterable[Found]) -> tuple[Import, dict[str, int]]:
    """Queue the found files that need work. Also gives the ids of the files not found, by path."""
    known = {path: _Known(*rest) for path, *rest in library.files.values_list("path", *_Known._fields)}
    incomplete = _incomplete_contents(library)
    result = Import()
    stream = iter(found)
    # Chunk by chunk, so that workers start while a large tree is still being walked.
    while chunk := list(islice(stream, 500)):
        new, stale, returned = [], [], []
        for item in chunk:
            row = known.pop(item.path, None)
            if row is None:
                new.append(item)
            elif _needs_work(row, item) or row.content_hash in incomplete:
                stale.append(row.pk)
            else:
                settled = row.status in (File.Status.FAILED, File.Status.SKIPPED)
                result.decided[row.status if settled else "unchanged"] += 1
                result.failed_before += [row.pk] * (row.status == File.Status.FAILED)
                returned += [row.pk] * row.missing
        set_missing(returned, False)
        if new or stale:
            if library.kind != Library.Kind.SAMPLES:
                forget_samples()
            result.queued += _queue(library, new, stale)
            workers.wake()
    return result, {path: row.pk for path, row in known.items() if not row.missing}


def _needs_work(row: _Known, item: Found) -> bool:
    unfinished = row.status in (File.Status.QUEUED, File.Status.UNREADABLE)
    return unfinished or (row.size, row.mtime_ns) != (item.size, item.mtime_ns)


def _incomplete_contents(library: Library) -> set[str]:
    """The hashes of the images that lack vectors for one of the library's presets."""
    wanted = Image.objects.filter(removed_at=None)
    return {
        content_hash
        for space in spaces_of(library.presets)
        for content_hash in wanted.exclude(vectors__space=space).values_list("content_hash", flat=True)
    }


@changing()
def _queue(library: Library, new: list[Found], stale: list[int]) -> list[int]:
    rows = File.objects.bulk_create(
        [File(library=library, name=readable(item.path), **item._asdict()) for item in new],
        # Another import of the same folder may have added some since we looked.
        update_conflicts=True,
        unique_fields=["library", "path"],
        update_fields=["name"],
    )
    file_ids = stale + [row.pk for row in rows]
    jobs.enqueue(file_ids, Job.Priority.IMPORT)
    return file_ids
