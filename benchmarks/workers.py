"""The steady rate of `import_images` with one worker and with two, on a FOLDER of 500 or more photos.

The same photos are timed each time, by the workers' own records of their batches: from the commit that
passes `WARM_PHOTOS` to the one `TIMED_PHOTOS` later. So start-up, loading the model, and writing the index
files at the end are left out. All else is in, with the database, the broker and the waiting command on
the same cores.
"""

import sqlite3
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import psutil
import psycopg2

from benchmarks.tables import print_header, print_row
from scripts.servers import PostgreSQL, Redis
from search.evaluation.installation import Installation

WARM_PHOTOS = 48
TIMED_PHOTOS = 320
POLL_SECONDS = 2  # Each look takes a little from the workers.


class Moment(NamedTuple):
    """CPU seconds so far."""

    at: float
    workers: float
    others: float  # Of ours: the command, the database and the broker.
    machine: float


def run(options: Namespace) -> None:
    [folder] = options.sets
    photos = folder.resolve() / "images" if (folder / "images").is_dir() else folder.resolve()
    options.work.mkdir(parents=True, exist_ok=True)
    cores = ["Cores: workers", "our other processes", "strangers"]
    print_header(["Driver", "Workers", "Photos/s", "Times one worker", "Worker CPU ms a photo", *cores])
    for name, measure in {"Local, SQLite": _local, "Celery, PostgreSQL": _celery}.items():
        rates = []
        for count in (1, 2):
            with ExitStack() as stack:
                rate, (workers, *rest) = measure(stack, Path(mkdtemp(dir=options.work)), photos, count)
            rates.append(rate)
            figures = [f"{rate:.1f}", f"{rate / rates[0]:.2f}", f"{1000 * workers / rate:.1f}"]
            print_row(name, count, *figures, *(f"{share:.2f}" for share in (workers, *rest)))


def _local(stack: ExitStack, work: Path, photos: Path, count: int) -> tuple[float, list[float]]:
    rbir = Installation(work, RBIR_WORKERS=str(count))
    command = _start(stack, rbir, "manage.py", "import_images", photos)
    connect = partial(sqlite3.connect, f"file:{work}/metadb.sqlite3?mode=ro", uri=True)
    return _watch(command, connect, command.children)


def _celery(stack: ExitStack, work: Path, photos: Path, count: int) -> tuple[float, list[float]]:
    url = stack.enter_context(PostgreSQL(work / "postgresql")).ensure_database("rbir")
    broker = stack.enter_context(Redis(work / "redis")).url
    rbir = Installation(work / "data", RBIR_DATABASE_URL=url, RBIR_BROKER_URL=broker)
    command = _start(stack, rbir, "manage.py", "import_images", photos)
    worker = ["-m", "celery", "--quiet", "-A", "rbir_site", "worker", "--concurrency=1"]
    parents = [_start(stack, rbir, *worker, f"--hostname=worker{number}@%h") for number in range(count)]
    return _watch(command, partial(psycopg2.connect, url), lambda: [c for p in parents for c in p.children()])


def _start(stack: ExitStack, rbir: Installation, *arguments: object) -> psutil.Popen:
    command, source = [sys.executable, *map(str, arguments)], Path(__file__).parents[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(command, env=rbir.environment, cwd=source, **quiet)
    stack.callback(_kill, process)
    return process


def _kill(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            member.kill()
    process.wait()


def _watch(
    command: psutil.Popen, connect: Callable[[], Any], workers: Callable[[], list[psutil.Process]]
) -> tuple[float, list[float]]:
    """Photos a second, and the cores that workers, our other processes and strangers used meanwhile."""
    began = None
    commits: list[tuple[int, datetime]] = []
    while not commits or commits[-1][0] < WARM_PHOTOS + TIMED_PHOTOS:
        time.sleep(POLL_SECONDS)
        if command.poll() is not None:
            sys.exit("The import ended early. Does import_images find 500 or more photos in the folder?")
        commits = _commits(connect)
        if not began and commits and commits[-1][0] >= WARM_PHOTOS:
            began = _moment(workers())
    assert began
    first, last = (next(c for c in commits if c[0] >= n) for n in (WARM_PHOTOS, WARM_PHOTOS + TIMED_PHOTOS))
    seconds, ours, others, machine = (b - a for a, b in zip(began, _moment(workers()), strict=True))
    shares = [ours / seconds, others / seconds, max(machine - ours - others, 0) / seconds]
    return (last[0] - first[0]) / (last[1] - first[1]).total_seconds(), shares


def _commits(connect: Callable[[], Any]) -> list[tuple[int, datetime]]:
    """For each batch, how many photos were done by its commit, and when."""
    try:
        with closing(connect()) as database:
            cursor = database.cursor()
            cursor.execute("SELECT files, finished_at FROM catalog_batch ORDER BY finished_at")
            rows = cursor.fetchall()
    except (sqlite3.OperationalError, psycopg2.ProgrammingError):  # The table is not made yet.
        return []
    times = [datetime.fromisoformat(str(at)) for _, at in rows]
    return list(zip(accumulate(files for files, _ in rows), times, strict=True))


def _moment(workers: list[psutil.Process]) -> Moment:
    used = {}
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            used[process.pid] = sum(process.cpu_times()[:4])  # With the children that have ended.
    theirs, machine = sum(used[worker.pid] for worker in workers), psutil.cpu_times()
    return Moment(
        time.monotonic(), theirs, sum(used.values()) - theirs, machine.user + machine.nice + machine.system
    )
