"""The job queue: rows with a lease and an attempt count. Messages only wake workers."""

import os
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from catalog.changes import changing, chunks
from catalog.models import Counter, File, Image, Job, Library

BATCH_SIZE = 8
MAX_ATTEMPTS = 3
LEASE = timedelta(seconds=30)
PAUSE = timedelta(seconds=30)
PATIENCE = timedelta(seconds=15)  # How long waiting work may lie untouched before we say so.


def holder_name(pid: int | None = None) -> str:
    """What a worker process on this host signs its leases with."""
    return f"{socket.gethostname()}:{pid or os.getpid()}"


def enqueue(file_ids: Iterable[int], priority: Job.Priority, *, force: bool = False) -> None:
    """Queue files afresh. A worker that holds one of them loses it, as it may have read old bytes."""
    for chunk in chunks(list(file_ids)):
        with changing():
            File.objects.filter(pk__in=chunk).update(status=File.Status.QUEUED, cause="")
            Job.objects.bulk_create(
                [Job(file_id=pk, priority=priority, force=force) for pk in chunk],
                update_conflicts=True,
                unique_fields=["file"],
                update_fields=["priority", "attempts", "holder", "free_at", "pause"] + ["force"] * force,
            )


def reindex(files: QuerySet[File]) -> tuple[list[int], str]:
    """Queue files to be extracted again. Search answers from their old vectors meanwhile.

    Gives their ids, and a sentence on the folders that are left out because they are not there.
    """
    libraries = Library.objects.filter(pk__in=files.values("library"))
    offline = [library for library in libraries if library.is_offline()]
    file_ids = list(files.filter(missing=False).exclude(library__in=offline).values_list("pk", flat=True))
    enqueue(file_ids, Job.Priority.REINDEX, force=True)
    return file_ids, "".join(f"The folder {library} is not there, so it is left out. " for library in offline)


def claimable() -> QuerySet[Job]:
    return Job.objects.filter(free_at__lte=timezone.now())


def claim(holder: str) -> list[Job]:
    """Lease the next batch, and commit the attempt before any of it is decoded."""
    while waiting := list(claimable().order_by("priority", "file_id")[:BATCH_SIZE]):
        first = waiting[0]
        if first.attempts >= MAX_ATTEMPTS:
            _set_aside(first)
            continue
        # A job whose worker died goes alone, so that a bad file's batch mates are not blamed again.
        batch = [first] if first.attempts else [job for job in waiting if not job.attempts]
        # A conditional UPDATE, because select_for_update does nothing on SQLite.
        if (
            claimable()
            .filter(pk__in=[job.pk for job in batch])
            .update(holder=holder, free_at=timezone.now() + LEASE, attempts=F("attempts") + 1, pause="")
        ):
            held = Job.objects.filter(holder=holder, pk__in=[job.pk for job in batch])
            return list(held.select_related("file__library").order_by("file_id"))
    return []


@transaction.atomic
def _set_aside(job: Job) -> None:
    if claimable().filter(pk=job.pk, attempts__gte=MAX_ATTEMPTS).delete()[0]:
        cause = f"Reading this file stopped or stalled its worker {MAX_ATTEMPTS} times."
        File.objects.filter(pk=job.pk).update(status=File.Status.FAILED, cause=cause)


def renew(holder: str) -> None:
    Job.objects.filter(holder=holder).update(free_at=timezone.now() + LEASE)


def expire(holder: str) -> None:
    """Free the jobs of a worker that died. The attempt counts."""
    Job.objects.filter(holder=holder).update(holder="", free_at=timezone.now())


def release(holder: str, but: Iterable[int] = ()) -> None:
    """Give a worker's jobs back with no attempt counted, since the files are not at fault."""
    held = Job.objects.filter(holder=holder).exclude(pk__in=but)
    held.update(holder="", free_at=timezone.now(), attempts=F("attempts") - 1)


@transaction.atomic
def pause(affected: QuerySet[Job], holder: str, reason: str) -> None:
    """Put off those of the jobs that are free or the holder's, with no attempt counted."""
    affected.filter(holder=holder).update(holder="", attempts=F("attempts") - 1)
    affected.filter(holder="").update(free_at=timezone.now() + PAUSE, pause=reason)


@dataclass(frozen=True)
class Progress:
    images: int
    waiting: int
    failed: int
    pause: str  # Why some of the waiting files are put off, if any are.
    no_worker: bool


def no_worker() -> bool:
    """Whether work has been lying there for a while with nobody holding or finishing any."""
    now = timezone.now()
    return (
        Job.objects.filter(free_at__lt=now - PATIENCE).exists()
        and not Job.objects.filter(free_at__gt=now).exists()
        and Counter.row().worked_at < now - PATIENCE
    )


def failed_files() -> QuerySet[File]:
    return File.objects.filter(status__in=File.FAILURES, missing=False)


def progress() -> Progress:
    return Progress(
        images=Image.objects.visible().count(),
        waiting=Job.objects.count(),
        failed=failed_files().count(),
        pause=Job.objects.exclude(pause="").values_list("pause", flat=True).first() or "",
        no_worker=no_worker(),
    )
