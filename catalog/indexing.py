"""The one function that does a batch of jobs, for local workers and for Celery's alike."""

import faulthandler
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial

from django.db import Error, connection
from django.db.models import QuerySet
from django.db.models.functions import Left

from catalog import changes, clock, inheritance, jobs
from catalog.extraction import Extraction, Page, Paused, extract
from catalog.heartbeat import holder_name
from catalog.models import File, Image, Job, RegionMap, Space, Vectors
from catalog.outages import is_outage
from catalog.renewal import renewing
from catalog.spaces import spaces_of
from segmentation.encoder import ModelUnavailable

logger = logging.getLogger(__name__)
STALL_SECONDS = 600  # For one page, which may come over a slow share.
RETRY_SECONDS = 1
ROWS_AT_ONCE = 100  # A file may have thousands of pages.
CLAIMING = threading.Lock()  # A process that is about to exit takes it, so as to lease nothing more.
STDERR = 2  # Celery puts an object with no descriptor in sys.stderr.


def index_batch() -> int:
    """Lease a batch, extract it and commit it. Returns how many jobs were leased."""
    holder = holder_name()
    try:
        with CLAIMING:
            batch = jobs.claim(holder)
    except Error as error:
        _recover_from(error)
        return 0
    if not batch:
        return 0
    with _holding(holder, batch):
        try:
            started_at = clock.now()
            done = _extract_batch(holder, batch)
            _commit(holder, done, started_at)
        except Error as error:
            _give_back(holder, batch, error)
            return len(batch)
    for extraction in done:
        if extraction.refusal in File.FAILURES:
            logger.info("%s failed: %s", extraction.job.file, extraction.cause)
    try:
        changes.delete_orphans()
    except Error as error:
        _recover_from(error)
    return len(batch)


def _recover_from(error: Error) -> None:
    logger.error("The MetaDB refused a worker: %s", error)
    connection.close()
    time.sleep(RETRY_SECONDS)


def _give_back(holder: str, batch: list[Job], error: Error) -> None:
    """Take the batch's attempt back, however long a disk stays full or a database server away."""
    while True:
        _recover_from(error)
        _advance()
        try:
            with changes.changing():
                held = Job.objects.filter(pk__in=jobs.still_held(holder, batch))
                if is_outage(error):  # It is over, or this would not be written.
                    jobs.release(held)
                else:
                    jobs.pause(Job.objects.all(), holder, f"The MetaDB cannot be written to: {error}.")
            return
        except Error as again:
            error = again


def _extract_batch(holder: str, batch: list[Job]) -> list[Extraction]:
    spaces = {library: spaces_of(library.presets) for library in {job.file.library for job in batch}}
    done = []
    for job in batch:
        _advance()
        try:
            done.append(_extract(job, spaces[job.file.library]))
        except (Paused, ModelUnavailable) as reason:
            # The library's other files would meet the same, and must not keep the workers busy.
            unfinished = Job.objects.exclude(pk__in=[extraction.job.pk for extraction in done])
            affected = unfinished.filter(file__library=job.file.library)
            if isinstance(reason, Paused) and reason.folder:
                affected = _below(affected, reason.folder)
            jobs.decline(affected, job.file.library, holder, str(reason))
            jobs.release(unfinished.filter(holder=holder))
            break
        except Error:
            raise
        except Exception as error:
            logger.exception("Indexing %s failed", job.file)
            done.append(Extraction(job, job.file.content_hash, [], File.Status.FAILED, repr(error)))
    return done


def _below(waiting: QuerySet[Job], folder: str) -> QuerySet[Job]:
    # Not `startswith`, which ignores case on SQLite.
    return waiting.alias(top=Left("file__name", len(folder))).filter(top=folder)


def _extract(job: Job, spaces: list[Space]) -> Extraction:
    """Only the job's preset is extracted, if the file's content already has all the other spaces."""
    if job.preset and job.file.content_hash:
        own = spaces_of([job.preset])
        images = Image.objects.filter(content_hash=job.file.content_hash, removed_at=None)
        if not any(images.exclude(vectors__space=space).exists() for space in set(spaces) - set(own)):
            extraction = extract(job, own, _advance)
            if extraction.content_hash == job.file.content_hash:
                return extraction
    return extract(job, spaces, _advance)


@contextmanager
def _holding(holder: str, batch: list[Job]) -> Iterator[None]:
    """Keep a batch's lease while pages advance."""
    held = Job.objects.filter(holder=holder, pk__in=[job.pk for job in batch])
    with renewing(jobs.LEASE, partial(jobs.renew, held)):
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()


def _advance() -> None:
    """End the process unless this is called again in time."""
    # Unlike a thread of ours, this works while native code holds the interpreter's lock.
    faulthandler.dump_traceback_later(STALL_SECONDS, exit=True, file=STDERR)


def _commit(holder: str, done: list[Extraction], started_at: datetime) -> None:
    with changes.changing() as changed:
        held = jobs.still_held(holder, [extraction.job for extraction in done])
        done = [extraction for extraction in done if extraction.job.pk in held]
        added, contents = _store_new_pages([page for extraction in done for page in extraction.pages]), set()
        for extraction in done:
            contents |= {extraction.job.file.content_hash, extraction.content_hash}
            changed |= _store(extraction, added)
        if held:
            jobs.finish(held, started_at)
        changed |= changes.settle(contents)


def _store_new_pages(pages: list[Page]) -> set[int]:
    """Those that no image has yet, all at once, since every other writer waits. Gives the images' ids."""
    known = Image.objects.filter(content_hash__in={page.image.content_hash for page in pages})
    seen, new = set(known.values_list("content_hash", "page")), []
    for page in pages:
        if (key := (page.image.content_hash, page.image.page)) not in seen:
            seen.add(key)
            new.append(page)
    Image.objects.bulk_create((page.image for page in new), ROWS_AT_ONCE)
    RegionMap.objects.bulk_create((row for page in new for row in page.region_maps), ROWS_AT_ONCE)
    Vectors.objects.bulk_create((row for page in new for row in page.vectors), ROWS_AT_ONCE)
    return {page.image.pk for page in new}


def _store(extraction: Extraction, added: set[int]) -> changes.Changed:
    file, changed = extraction.job.file, set()
    for page in extraction.pages:
        rows = page.vectors if page.image.pk in added else _store_again(page, extraction.job.force)
        changed |= {(row.space_id, page.image.pk) for row in rows}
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


def _store_again(page: Page, force: bool) -> list[Vectors]:
    """For a page that has an image. Gives the vectors that were stored."""
    image = Image.objects.get(content_hash=page.image.content_hash, page=page.image.page)
    page.image.pk = image.pk  # The page's other rows point at this object.
    vectors = page.vectors
    if force:
        for row in page.region_maps:
            image.region_maps.filter(segmenter=row.segmenter, version=row.version).delete()
        image.vectors.filter(space__in=[row.space for row in vectors]).delete()
    else:  # A copy of the file may have been indexed meanwhile.
        stored = set(image.vectors.values_list("space", flat=True))
        vectors = [row for row in vectors if row.space_id not in stored]
    RegionMap.objects.bulk_create(page.region_maps, ignore_conflicts=True)
    Vectors.objects.bulk_create(vectors)
    return vectors
