"""What `import_images` and `reindex` share: run workers until the queued files are searchable."""

import sys
import threading
import time
from functools import partial
from multiprocessing.pool import ThreadPool

from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from tqdm import tqdm

from catalog import jobs, storage
from catalog.chunks import chunks
from catalog.importing import Import
from catalog.models import Backlog, Job
from catalog.outages import patiently
from catalog.paths import printable
from catalog.spaces import indexed_presets
from catalog.workers import Workers

POLL_SECONDS = 0.1
SHOWN_FAILURES = 50
INDEXES_AT_ONCE = 2  # Each holds the sample that its statistics are fitted to.
NO_WORKER = "no worker is running: see RBIR_WORKERS and RBIR_BROKER_URL"


def index_and_wait(result: Import) -> Import:
    """Return when all that the import queued is searchable."""
    storage.delete_abandoned()
    pause = _index(set(result.queued)) if result.queued else ""
    patiently(_catch_up_side_by_side)
    patiently(partial(_list_failures, result.failed_before + result.queued))
    if pause:
        raise CommandError(f"{pause} Nothing is lost: run the command again to go on.")
    return result


def _index(file_ids: set[int]) -> str:
    # With a broker, the work is for the Celery workers that listen to it.
    with Workers(0 if settings.BROKER_URL else settings.WORKERS) as workers:
        patiently(workers.tend)
        # Imported while the workers start, since loading the engine takes about as long.
        from search.warming import warm_up

        warming = threading.Thread(target=warm_up, args=[patiently(indexed_presets)], daemon=True)
        warming.start()
        pause = _wait(file_ids, workers)
        warming.join()
    return pause


def _wait(waiting: set[int], workers: Workers) -> str:
    """Wait for these files. If all that are left are paused, give up and return the reason."""
    interval = 0.1 if sys.stderr.isatty() else 10
    with tqdm(total=len(waiting), unit="file", desc="Indexing", mininterval=interval, smoothing=0.05) as bar:
        while waiting:
            # A look takes time from the workers, and more when there are more jobs.
            time.sleep(POLL_SECONDS + min(1, len(waiting) / 500) + len(waiting) / 20_000)
            if reason := patiently(partial(_look, waiting, workers, bar)):
                return reason
    return ""


def _look(waiting: set[int], workers: Workers, bar: tqdm) -> str:
    """Take the finished files out of `waiting`. Gives the reason if the rest cannot be done."""
    # In this order, since files move from the backlog to the jobs.
    pauses = {pk: "" for ids in Backlog.objects.values_list("file_ids", flat=True) for pk in ids}
    pauses |= dict(Job.objects.values_list("pk", "pause"))
    waiting.intersection_update(pauses)
    bar.update(bar.total - len(waiting) - bar.n)
    if waiting and (reason := jobs.standstill()):
        return reason
    if waiting and all(pauses[pk] for pk in waiting):
        return pauses[waiting.pop()]
    workers.tend()
    if jobs.no_worker() != bool(bar.postfix):
        bar.set_postfix_str("" if bar.postfix else NO_WORKER)
    return ""


def _catch_up_side_by_side() -> None:
    """The workers have left their cores free, and somebody is waiting."""
    from search.builds import Index, all_indexes
    from search.catch_up import catch_up_index

    def in_thread(index: Index) -> None:
        try:
            catch_up_index(index)
        finally:
            connection.close()

    with ThreadPool(INDEXES_AT_ONCE) as pool:  # Unlike an executor, it lets Ctrl-C through at once.
        pool.map(in_thread, all_indexes(), chunksize=1)


def _list_failures(file_ids: list[int]) -> None:
    failed = [file for chunk in chunks(file_ids) for file in jobs.failed_files().filter(pk__in=chunk)]
    for file in failed[:SHOWN_FAILURES]:
        print(f"{printable(file.name)}: {file.cause}", file=sys.stderr)
    if len(failed) > SHOWN_FAILURES:
        print(f"{len(failed) - SHOWN_FAILURES} more are listed on the page /failures/.", file=sys.stderr)


def summary(counts: dict[str, int]) -> str:
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if outcome != "found")
    return f"Found {counts['found']:,} files: {outcomes}."
