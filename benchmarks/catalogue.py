"""The time and the SQL queries of every page, in a small catalogue and in an archive's."""

import os
import shutil
import statistics
import time
from argparse import Namespace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

import django

from benchmarks.tables import print_header, print_row
from search.evaluation.installation import Installation

if TYPE_CHECKING:
    from benchmarks.pages import Visit

FILES = 200_000
FEW_FILES = 2_000
VISITS = 3
LIMIT_MS = 200


def run(options: Namespace) -> None:
    rbir = Installation(options.work / "catalogue", RBIR_DATABASE_URL=options.database)
    if rbir.data_dir.exists():
        raise SystemExit(f"This benchmark grows its catalogue from nothing. Delete {rbir.data_dir} first.")
    rbir.run("import_images", options.sets[0] if options.sets else _some_photos(options.work))
    os.environ.update(rbir.environment, DJANGO_SETTINGS_MODULE="rbir_site.settings")
    django.setup()
    from benchmarks import replicas
    from catalog.models import Job

    size = round(FILES * options.scale)
    _grow(min(FEW_FILES, size))
    few = _visit_all()
    replicas.queue_replicas()
    few_waiting = _visit_all()
    Job.objects.all().delete()
    _grow(size)
    faults = _report(f"{size:,} files", _visit_all(), few)
    replicas.queue_replicas()
    faults += _report(f"{size:,} files, each with a waiting job", _visit_all(), few_waiting)
    if faults:
        raise SystemExit(f"Over {LIMIT_MS} ms, failing, or with more queries: {'; '.join(faults)}")


def _some_photos(work: Path) -> Path:
    (work / "photos").mkdir(parents=True, exist_ok=True)
    for photo in sorted(Path(str(files("skimage")), "data").glob("[a-c]*.png")):
        shutil.copy(photo, work / "photos")
    return work / "photos"


def _grow(size: int) -> None:
    from django.db import connection

    from benchmarks import replicas
    from search.catch_up import catch_up

    started = time.perf_counter()
    replicas.grow(size, whole_rows=False)
    if connection.vendor == "postgresql":  # What autovacuum would have done over a real import's hours.
        connection.cursor().execute("VACUUM ANALYZE")
    catch_up()
    print(f"Grown to {size:,} files and indexed in {time.perf_counter() - started:.0f} s.", flush=True)


def _visit_all() -> dict[str, list["Visit"]]:
    """Finding the pages also warms them."""
    from benchmarks.pages import Tour

    tour = Tour()
    return {
        label: [tour.visit(address) for _ in range(VISITS)] for label, address in tour.addresses().items()
    }


def _report(title: str, visits: dict[str, list["Visit"]], few: dict[str, list["Visit"]]) -> list[str]:
    """Prints the slowest form of each page, and gives the labels of all that miss the aim."""
    ms = {label: statistics.median(visit.ms for visit in own) for label, own in visits.items()}
    print_header(
        [f"{title}: page", "Forms", "Slowest form", "Median ms", "CPU ms", "Queries", "In the small one"]
    )
    pages: dict[str, list[str]] = {}
    for label in sorted(ms, key=ms.__getitem__, reverse=True):
        pages.setdefault(label.split()[0], []).append(label)
    for page, labels in pages.items():
        slowest = labels[0]
        cpu_ms = statistics.median(visit.cpu_ms for visit in visits[slowest])
        counts = (len(each[slowest][-1].queries) if slowest in each else "" for each in (visits, few))
        print_row(
            page, len(labels), slowest.removeprefix(page), f"{ms[slowest]:.0f}", f"{cpu_ms:.0f}", *counts
        )
    return [
        label
        for label, (*_, last) in visits.items()
        if ms[label] > LIMIT_MS
        or last.status not in (200, 302, 403)  # The admin refuses to add or delete derived rows.
        or (label in few and len(last.queries) > len(few[label][-1].queries))
    ]
