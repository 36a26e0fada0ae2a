"""The job queue: rows with a lease and an attempt count. Messages only wake workers.

Every write is made in `changing`. Writers that locked job rows in their own orders would deadlock.
"""

import logging
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import F, QuerySet, Sum
from django.db.models.functions import Greatest

from catalog import clock, media
from catalog.changes import changing
from catalog.chunks import chunks
from catalog.heartbeat import holder_name, live_workers
from catalog.models import Backlog, Batch, Counter, File, Image, Job, Library, Worker

logger = logging.getLogger(__name__)
BATCH_SIZE = 8
MAX_ATTEMPTS = 3
LEASE = timedelta(seconds=30)
PAUSE = timedelta(seconds=30)
PATIENCE = timedelta(seconds=15)  # How long workers get to start before we say that there are none.
RATE_WINDOW = timedelta(minutes=2)
FULL_DISK_BYTES = 2**20
PAUSED_BY_ADMIN = "An admin has paused indexing. Resume it on the Status page, or with `reindex --resume`."
DISK_FULL = "The disk of the data folder is full."
ONE_ATTEMPT_LESS = Greatest(F("attempts") - 1, 0)


def enqueue(
    file_ids: Iterable[int], priority: Job.Priority, *, force: bool = False, preset: str = ""
) -> None:
    """Queue files afresh. A worker that holds one of them loses it, as it may have read old bytes.

    A job that already waits keeps what it forces, and its priority if that is higher.
    """
    for chunk in chunks(list(file_ids)):
        with changing():
            files = File.objects.filter(pk__in=chunk)
            files.update(status=File.Status.QUEUED, cause="")
            now = clock.now()
            new = {
                pk: Job(file_id=pk, priority=priority, force=force, preset=preset, free_at=now)
                for pk in files.values_list("pk", flat=True)
            }
            for old in Job.objects.filter(pk__in=chunk):
                job = new[old.pk]
                job.priority = min(job.priority, old.priority)
                if old.force:
                    job.force, job.preset = True, "" if force and preset != old.preset else old.preset
            Job.objects.bulk_create(
                new.values(),
                update_conflicts=True,
                unique_fields=["file"],
                update_fields=["priority", "force", "preset", "attempts", "holder", "free_at", "pause"],
            )


def enqueue_idle(file_ids: list[int], priority: Job.Priority) -> None:
    """Queue the files that have no job. One that is there keeps its priority, its attempts and its worker."""
    for chunk in chunks(file_ids):
        idle = File.objects.filter(pk__in=chunk, job=None).values_list("pk", flat=True)
        if idle.exists():
            with changing():
                enqueue(idle, priority)


def reindex(files: QuerySet[File], preset: str = "") -> tuple[list[int], str]:
    """Queue files to be extracted again, for one preset or all. Search answers from the old vectors.

    Gives their ids, and a sentence on the folders that are left out because they are not there.
    """
    libraries = [
        library
        for library in Library.objects.all()
        if (not preset or preset in library.presets) and files.filter(library=library).exists()
    ]
    offline = [library for library in libraries if library.is_offline()]
    present = files.filter(missing=False, library__in=set(libraries) - set(offline))
    file_ids = sorted(present.values_list("pk", flat=True))
    # Making all the jobs here would hold up the caller, and every other writer with it.
    backlog = [Backlog(size=len(ids), preset=preset, file_ids=ids) for ids in chunks(file_ids)]
    with changing():
        Backlog.objects.bulk_create(backlog)
        _take_from_backlog()
    return file_ids, "".join(f"The folder {library} is not there, so it is left out. " for library in offline)


def _take_from_backlog() -> None:
    if row := Backlog.objects.first():
        enqueue(row.file_ids, Job.Priority.REINDEX, force=True, preset=row.preset)
        row.delete()


@changing()
def set_paused(paused: bool) -> None:
    """Batches that are under way still finish. Resuming also tries at once what has been put off."""
    Counter.objects.filter(pk=Counter.row().pk).update(paused=paused)
    if not paused:
        Worker.objects.update(shunned=[])
        Job.objects.exclude(pause="").filter(holder="").update(free_at=clock.now(), pause="")


def is_paused() -> bool:
    return Counter.objects.filter(paused=True).exists()


def pending() -> bool:
    return Job.objects.exists() or Backlog.objects.exists()


def _free() -> QuerySet[Job]:
    """For this worker."""
    return Job.objects.filter(free_at__lte=clock.now()).exclude(file__library__in=_shunned(holder_name()))


def _shunned(holder: str) -> list[int]:
    lately = Worker.objects.filter(name=holder, shunned_at__gt=clock.now() - PAUSE)
    return lately.values_list("shunned", flat=True).first() or []


def has_work() -> bool:
    """Whether a worker on this host would find something to do now."""
    return (_free().exists() or Backlog.objects.exists()) and not (is_paused() or media.fault())


def claim(holder: str) -> list[Job]:
    """Lease the next batch, and commit the attempt before any of it is decoded.

    A job whose worker died goes alone, so that a bad file's batch mates are not blamed again. It also
    goes behind the others, so that workers which die for other reasons do not all die on one file.
    """
    if not has_work():
        return []
    with changing():
        _take_from_backlog()
        while waiting := list(_free().order_by("priority", "attempts", "file_id")[:BATCH_SIZE]):
            first = waiting[0]
            if first.attempts >= MAX_ATTEMPTS:
                _set_aside(first)
                continue
            alike = [job.pk for job in waiting if not job.attempts]
            batch = Job.objects.filter(pk__in=[first.pk] if first.attempts else alike)
            batch.update(
                holder=holder,
                free_at=clock.now() + LEASE,
                attempts=F("attempts") + 1,
                pause="",
                priority=Job.Priority.LAST_TRY if first.attempts else F("priority"),
            )
            return list(batch.select_related("file__library").order_by("priority", "file_id"))
    return []


def _set_aside(job: Job) -> None:
    cause = f"Reading this file stopped or stalled its worker {MAX_ATTEMPTS} times."
    logger.warning("%s is set aside. %s", job.file, cause)
    File.objects.filter(pk=job.pk).update(status=File.Status.FAILED, cause=cause)
    job.delete()


@changing()
def renew(held: QuerySet[Job]) -> None:
    held.update(free_at=clock.now() + LEASE)


def still_held(holder: str, batch: Sequence[Job]) -> set[int]:
    """The ids of the batch's jobs that are still the holder's. Call it in `changing`.

    The others were queued anew, or went to another worker while this one slept. It has outlived
    them, so its attempt is taken back.
    """
    rows = Job.objects.filter(pk__in=[job.pk for job in batch])
    rows.exclude(holder=holder).update(attempts=ONE_ATTEMPT_LESS)
    return set(rows.filter(holder=holder).values_list("pk", flat=True))


def finish(job_ids: set[int], started_at: datetime) -> None:
    now = clock.now()
    Job.objects.filter(pk__in=job_ids).delete()
    # Work is going on again, so a pause that has run out is over.
    Job.objects.filter(pk__in=Job.objects.exclude(pause="").values("pk"), free_at__lte=now).update(pause="")
    if pending():
        Batch.objects.filter(finished_at__lt=now - RATE_WINDOW).delete()
        Batch.objects.create(started_at=started_at, finished_at=now, files=len(job_ids))
    else:  # The idle time until the next import is no part of its rate.
        Batch.objects.all().delete()


@changing()
def expire(held: QuerySet[Job]) -> None:
    """Free the jobs of a worker that died. The attempt counts."""
    held.update(holder="", free_at=clock.now())


@changing()
def release(held: QuerySet[Job]) -> None:
    """Give a worker's jobs back with no attempt counted, since the files are not at fault."""
    held.update(holder="", free_at=clock.now(), attempts=ONE_ATTEMPT_LESS)


@changing()
def pause(affected: QuerySet[Job], holder: str, reason: str) -> None:
    """Put off those of the jobs that are free or the holder's, with no attempt counted."""
    release(affected.filter(holder=holder))
    affected.filter(holder="").update(free_at=clock.now() + PAUSE, pause=reason)


@changing()
def decline(affected: QuerySet[Job], library: Library, holder: str, reason: str) -> None:
    """The holder cannot do these jobs. That may be its host's fault, so they are put off only if none can."""
    others = live_workers().filter(fault="").exclude(name=holder).values_list("name", flat=True)
    shunned = [*_shunned(holder), library.pk]
    if any(library.pk not in _shunned(name) for name in others):
        logger.warning("This worker leaves %s to the others. %s", library, reason)
        Worker.objects.filter(name=holder).update(shunned=shunned, shunned_at=clock.now())
    else:
        pause(affected, holder, reason)
        Worker.objects.update(shunned=[])


@dataclass(frozen=True)
class Progress:
    images: int
    waiting: int
    failed: int
    pause: str  # Why some or all of the waiting files are put off, if any are. It may name a folder.
    no_worker: bool


def no_worker() -> bool:
    """Whether work has been lying there for a while, and no worker gives a sign of life."""
    now = clock.now()
    return (
        not live_workers().filter(fault="").exists()
        and Job.objects.filter(free_at__lt=now - PATIENCE).exists()
        and not Job.objects.filter(free_at__gt=now, pause="").exists()
    )


def standstill() -> str:
    """Why no job at all can be done now, if that is so."""
    if is_paused():
        return PAUSED_BY_ADMIN
    if fault := media.fault():
        return fault
    if faults := dict(live_workers().values_list("fault", "name")):
        fault, name = min(faults.items())
        if fault:
            return f"No worker can index. {name} says: {fault}"
    # No row can tell of this, as none can be written.
    return DISK_FULL if shutil.disk_usage(settings.DATA_DIR).free < FULL_DISK_BYTES else ""


def failed_files() -> QuerySet[File]:
    return File.objects.filter(status__in=File.FAILURES, missing=False)


def progress() -> Progress:
    return Progress(
        images=Image.objects.visible().count(),
        waiting=Job.objects.count() + Backlog.objects.aggregate(files=Sum("size", default=0))["files"],
        failed=failed_files().count(),
        pause=standstill() or Job.objects.exclude(pause="").values_list("pause", flat=True).first() or "",
        no_worker=no_worker(),
    )
