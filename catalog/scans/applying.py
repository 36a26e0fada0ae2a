"""Writes what a survey has found into a library's rows, and queues the files that need a worker."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from catalog import clock, inheritance, jobs, workers
from catalog.changes import changing, forget_files, forget_samples, set_missing, settle
from catalog.chunks import chunks
from catalog.models import File, Job, Library
from catalog.paths import readable
from catalog.scans.leases import Report
from catalog.scans.survey import Pair, Row, Survey
from catalog.scans.walk import Found, shot_of

OUTCOMES = ("indexed", "unchanged", "duplicate", "skipped", "failed")


@dataclass
class Import:
    """What a scan decided at once, and the files whose outcome the workers will decide."""

    decided: Counter[str] = field(default_factory=Counter)
    queued: list[int] = field(default_factory=list)
    failed_before: list[int] = field(default_factory=list)
    twins: set[int] = field(default_factory=set)  # Those of `queued` that are another library's rows.
    report: Report = field(default_factory=Report)

    def counts(self) -> dict[str, int]:
        outcomes = self.decided.copy()
        for chunk in chunks([pk for pk in self.queued if pk not in self.twins]):
            outcomes.update(File.objects.filter(pk__in=chunk).values_list("status", flat=True))
        outcomes["failed"] += outcomes.pop(File.Status.UNREADABLE, 0)
        return {"found": outcomes.total()} | {outcome: outcomes[outcome] for outcome in OUTCOMES}


def apply(library: Library, plan: Survey) -> Import:
    """Every step can be done twice, and a scan that is cut short between two finds the rest next time."""
    result, seen_at = Import(plan.decided, failed_before=plan.failed), timezone.now()
    if plan.new and library.kind != Library.Kind.SAMPLES:
        forget_samples()
    paused = Job.objects.filter(file__library=library, holder="").exclude(pause="")
    if paused.exists():  # The folder is there and the disk has room, so the cause may have passed.
        with changing():
            paused.update(pause="", free_at=clock.now())
    for is_lacking, priority in [(False, Job.Priority.IMPORT), (True, Job.Priority.REINDEX)]:
        file_ids = [row.pk for row in plan.unfinished if (row.status in File.SETTLED) == is_lacking]
        jobs.enqueue_idle(file_ids, priority)
        result.queued += file_ids
    set_missing(plan.returned, False)
    for rows in chunks(plan.displaced):
        _park(rows)
    # Before anything arrives, so that a worker can tell a move from a copy. The relieved go with their heirs.
    set_missing({row.pk for row in plan.gone} - {row.pk for row in plan.relieved.values()}, True)
    for pairs in chunks(plan.restamped):
        _restamp(library, pairs)
    result.twins = _tell_overlapping(library, plan, seen_at)
    for pairs in chunks(plan.moved + plan.changed):
        result.queued += _queue_changed(library, pairs, plan.relieved, seen_at)
    for items in chunks(plan.new):
        result.queued += _queue_new(library, items, plan.relieved)
        workers.wake()
    result.queued += result.twins
    _forget_superfluous(library, plan)
    if result.queued:
        workers.wake()
    return result


def _file(library: Library, item: Found) -> File:
    return File(library=library, name=readable(item.path), **item._asdict())


def _write(library: Library, items: Iterable[Found], fields: list[str]) -> None:
    # An upsert is many times quicker than bulk_update.
    files = [_file(library, item) for item in items]
    File.objects.bulk_create(
        files, update_conflicts=True, unique_fields=["library", "path"], update_fields=fields
    )


@changing()
def _restamp(library: Library, pairs: Sequence[Pair]) -> None:
    kept = set(File.objects.filter(pk__in=[row.pk for row, _ in pairs]).values_list("path", flat=True))
    _write(library, (item for _, item in pairs if item.path in kept), ["ctime_ns"])


@changing()
def _park(rows: Sequence[Row]) -> None:
    """Free the paths of missing files, which keep their tags for the day that they turn up."""
    files = File.objects.filter(pk__in=[row.pk for row in rows], missing=True)
    Job.objects.filter(file__in=files).delete()
    for file in files:
        File.objects.filter(pk=file.pk).update(path=file.parked_path)


def _queue_changed(
    library: Library, pairs: Sequence[Pair], relieved: dict[str, Row], seen_at: datetime
) -> list[int]:
    items = [item for _, item in pairs]
    with changing() as changed:
        rows = library.files.filter(path__in=[item.path for item in items])
        taken = set(rows.values_list("path", flat=True))  # Another scan may have been here since we looked.
        moved = [(row, item) for row, item in pairs if item.path not in taken]
        for row, item in moved:
            File.objects.filter(pk=row.pk).update(path=item.path, name=readable(item.path))
        inheritance.expect_overwrite([row.pk for row, _ in pairs], seen_at)
        # With the stat stored now, a file that is set aside unread is not queued again at every scan.
        _write(library, items, ["size", "mtime_ns", "ctime_ns"])
        _relieve(library, items, relieved)
        file_ids = list(rows.values_list("pk", flat=True))
        jobs.enqueue(file_ids, Job.Priority.IMPORT)
        changed |= settle(row.content_hash for row, _ in moved)
    return file_ids


@changing()
def _queue_new(library: Library, items: Sequence[Found], relieved: dict[str, Row]) -> list[int]:
    rows = library.files.filter(path__in=[item.path for item in items])
    taken = dict(rows.values_list("path", "pk"))
    files = File.objects.bulk_create(_file(library, item) for item in items if item.path not in taken)
    _relieve(library, items, relieved)
    jobs.enqueue([file.pk for file in files], Job.Priority.IMPORT)
    return [*taken.values(), *(file.pk for file in files)]


def _relieve(library: Library, items: Iterable[Found], relieved: dict[str, Row]) -> None:
    """The arriving file inherits tags and saved searches, as if it had overwritten the other."""
    for item in items:
        if row := relieved.get(item.path):
            heir = library.files.filter(path=item.path, former_hash="")
            heir.update(former_hash=row.content_hash, former_size=row.size, changed_at=timezone.now())
            set_missing([row.pk], True)


def _forget_superfluous(library: Library, plan: Survey) -> None:
    """Drop the rows of RAWs that a JPEG now stands for, and of missing files that moved or held no image."""
    raws = [row.pk for row in plan.relieved.values() if shot_of(row.path)[2]]
    for chunk in chunks(raws):
        forget_files(File.objects.filter(pk__in=chunk))
    # The sum keeps SQLite on the index of contents. It would walk the library's once for each missing file.
    copies = File.objects.filter(content_hash=OuterRef("content_hash")).alias(owner=F("library_id") + 0)
    present = copies.filter(owner=library.pk, missing=False)
    missing = library.files.filter(missing=True, former_hash="", job=None)
    superfluous = missing.filter(Q(content_hash="") | Exists(present))
    if superfluous.exists():
        forget_files(superfluous)


def _tell_overlapping(library: Library, plan: Survey, seen_at: datetime) -> set[int]:
    """Libraries inside or around this one must not go on showing what a file held. Gives the queued ids."""
    root, queued = Path(library.root), set()
    changed = [row.path for row, _ in plan.changed]
    gone = [row.path for row in plan.gone] + [row.path for row, _ in plan.moved]
    for other in Library.objects.filter(kind=Library.Kind.FOLDER).exclude(pk=library.pk):
        if root.is_relative_to(other.root) or Path(other.root).is_relative_to(root):
            set_missing(_ids_in(other, root, gone), True)
            queued |= set(_ids_in(other, root, changed))
    for chunk in chunks(sorted(queued)):
        with changing():
            inheritance.expect_overwrite(chunk, seen_at)
            jobs.enqueue(chunk, Job.Priority.IMPORT)
    return queued


def _ids_in(library: Library, root: Path, paths: list[str]) -> list[int]:
    places = (root / path for path in paths)
    inside = [str(place.relative_to(library.root)) for place in places if place.is_relative_to(library.root)]
    rows = (library.files.filter(path__in=chunk) for chunk in chunks(inside))
    return [pk for chunk in rows for pk, missing in chunk.values_list("pk", "missing") if not missing]
