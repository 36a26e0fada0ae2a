"""The one function that does a batch of jobs, for local workers and for Celery's alike."""

import logging
import os
import threading
import time
from typing import Self

from django.db import DatabaseError, close_old_connections, connection
from django.utils import timezone

from catalog import changes, inheritance, jobs
from catalog.extraction import Extraction, Page, Paused, extract
from catalog.models import Counter, File, Image, Job, RegionMap, Vectors
from catalog.spaces import spaces_of
from segmentation.encoder import ModelUnavailable

logger = logging.getLogger(__name__)
STALL_SECONDS = 600  # For one page, which may come over a slow share.


def index_batch() -> int:
    """Lease a batch, extract it and commit it. Returns how many jobs were leased."""
    holder = jobs.holder_name()
    batch = jobs.claim(holder)
    if not batch:
        return 0
    try:
        with _Heartbeat(holder) as heartbeat:
            libraries = {job.file.library for job in batch}
            spaces = {library: spaces_of(library.presets) for library in libraries}
            done = []
            for job in batch:
                try:
                    done.append(extract(job, spaces[job.file.library], heartbeat.advance))
                except (Paused, ModelUnavailable) as reason:
                    # The library's other files would meet the same, and must not keep the workers busy.
                    jobs.pause(Job.objects.filter(file__library=job.file.library), holder, str(reason))
                    jobs.release(holder, but=[extraction.job.pk for extraction in done])
                    break
                except DatabaseError:
                    raise
                except Exception as error:
                    logger.exception("Indexing %s failed", job.file)
                    done.append(Extraction(job, job.file.content_hash, [], File.Status.FAILED, repr(error)))
            _commit(holder, done)
    except DatabaseError as error:
        logger.error("The MetaDB refused a batch: %s", error)
        close_old_connections()
        jobs.pause(Job.objects.all(), holder, f"The MetaDB cannot be written to: {error}.")
    return len(batch)


class _Heartbeat(threading.Thread):
    """Renews the lease while pages advance, and ends the process if one hangs in native code."""

    def __init__(self, holder: str) -> None:
        super().__init__(daemon=True)
        self._holder = holder
        self._finished = threading.Event()
        self.advance()

    def advance(self) -> None:
        self._advanced_at = time.monotonic()  # Stands still while the machine sleeps.

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self.join()

    def run(self) -> None:
        while not self._finished.wait(jobs.LEASE.total_seconds() / 4):
            if time.monotonic() - self._advanced_at > STALL_SECONDS:
                logger.error("A file has stalled this worker for %s s. Stopping.", STALL_SECONDS)
                os._exit(1)
            try:
                jobs.renew(self._holder)
            except DatabaseError as error:
                logger.warning("Could not renew a lease: %s", error)
            finally:
                connection.close()


def _commit(holder: str, done: list[Extraction]) -> None:
    with changes.changing() as changed:
        # The update locks the rows that are still ours. Others went to another worker or were queued anew.
        ours = Job.objects.filter(holder=holder)
        ours.update(pause="")
        held = set(ours.values_list("pk", flat=True))
        contents = set()
        for extraction in done:
            if extraction.job.pk in held:
                contents |= {extraction.job.file.content_hash, extraction.content_hash}
                changed |= _store(extraction)
        ours.delete()
        if held:  # Work is going on again, so a pause that has run out is over.
            jobs.claimable().exclude(pause="").update(pause="")
        changed |= changes.settle(contents)
        Counter.objects.update(worked_at=timezone.now())
    changes.delete_orphans()


def _store(extraction: Extraction) -> changes.Changed:
    file = extraction.job.file
    changed = {change for page in extraction.pages for change in _store_page(page, extraction.job.force)}
    if extraction.refusal:
        file.status = extraction.refusal
    elif changed:
        file.status = File.Status.INDEXED
    elif file.content_hash == extraction.content_hash:
        file.status = File.Status.UNCHANGED
    else:
        file.status = File.Status.DUPLICATE
    inheritance.note_overwrite(file, extraction.content_hash)
    file.content_hash, file.cause = extraction.content_hash, extraction.cause
    file.save(update_fields=["size", "mtime_ns", "content_hash", "former_hash", "status", "cause", "missing"])
    return changed


def _store_page(page: Page, force: bool) -> changes.Changed:
    facts = ("width", "height", "fingerprint", "taken_at", "embedded_keywords")
    image, is_new = Image.objects.get_or_create(
        content_hash=page.image.content_hash,
        page=page.image.page,
        defaults={name: getattr(page.image, name) for name in facts},
    )
    page.image.pk = image.pk  # The page's other rows point at this object.
    vectors = page.vectors
    if force:
        for row in page.region_maps:
            image.region_maps.filter(segmenter=row.segmenter, version=row.version).delete()
        image.vectors.filter(space__in=[row.space for row in vectors]).delete()
    elif not is_new:  # A copy of the file may have been indexed meanwhile.
        stored = set(image.vectors.values_list("space", flat=True))
        vectors = [row for row in vectors if row.space_id not in stored]
    RegionMap.objects.bulk_create(page.region_maps, ignore_conflicts=True)
    Vectors.objects.bulk_create(vectors)
    return {(row.space_id, image.pk) for row in vectors}
