"""What three shards add to a query, beside the single index of the same catalogue."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path
from typing import Any

import django

from benchmarks.tables import print_header, print_row
from scripts.servers import PostgreSQL, Redis
from search.evaluation.installation import Installation

SHARDS = 3
FILES = 500
QUERIES = 30
LIMIT_MS = 30
PART, OTHER = {"regions": [3]}, {"regions": [5]}
RELATED = {"parts": [PART, OTHER], "relations": [{"parts": [0, 1], "is": "near"}]}
KINDS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {  # The reference's keys, and the query's.
    "One part, one pass": ({"parts": [PART]}, {"second_pass": False}),
    "One part": ({"parts": [PART]}, {}),
    "Two parts with a relation": (RELATED, {}),
    "One part, all hits": ({"parts": [PART]}, {"k": 10_000}),
    "One part in a range": ({"parts": [PART]}, {"range": [10, 400]}),
    "Feedback": ({"parts": [PART]}, {"feedback": {"right": [2, 20, 40], "wrong": [3, 21, 41]}}),
    "Jigsaw": ({"parts": [{"box": [0.2, 0.2, 0.8, 0.8]}]}, {"preset": "jigsaw", "candidates": 500}),
}


def run(options: Namespace) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rbir-servers-")))
        folder.chmod(0o755)
        for name in ("postgresql", "redis", "photos"):
            (folder / name).mkdir()
        database = stack.enter_context(PostgreSQL(folder / "postgresql")).ensure_database("rbir")
        broker = stack.enter_context(Redis(folder / "redis")).url
        for photo in Path(str(files("skimage")), "data").glob("[a-c]*.png"):
            shutil.copy(photo, folder / "photos")
        rbir = Installation(folder / "data", RBIR_DATABASE_URL=database)
        rbir.run("import_images", (options.sets or [folder / "photos"])[0], "--presets", "objects,jigsaw")
        os.environ.update(
            rbir.environment, RBIR_BROKER_URL=broker, DJANGO_SETTINGS_MODULE="rbir_site.settings"
        )
        for number in range(1, SHARDS + 1):
            queue = f"shard-{number}-of-{SHARDS}"
            command = [sys.executable, "-m", "celery", "-A", "rbir_site", "--quiet", "worker"]
            worker = stack.enter_context(subprocess.Popen([*command, "-Q", queue, "-n", queue]))
            stack.callback(worker.terminate)
        django.setup()
        added = _measure(round(FILES * options.scale))
    if max(added) > LIMIT_MS:
        raise SystemExit(f"Fan-out added over {LIMIT_MS} ms.")


def _measure(size: int) -> list[float]:
    from django.db import connection
    from django.test import override_settings

    from benchmarks import replicas
    from search.builds import all_indexes
    from search.catch_up import catch_up_index

    replicas.grow(size, whole_rows=True)
    connection.cursor().execute("VACUUM ANALYZE")  # What autovacuum would have done during a real import.
    for shards in (0, SHARDS):
        with override_settings(SHARDS=shards):
            for index in all_indexes():
                catch_up_index(index)
    print_header(
        [f"{size:,} files", "Single index, ms", f"{SHARDS} shards, ms", "Added", "Added, 95th percentile"]
    )
    medians = []
    for name, (own, keys) in KINDS.items():
        queries = [{"references": [{"image": 1 + n % 5} | own], **keys} for n in range(QUERIES + 1)]
        single, sharded = zip(*[_side_by_side(query) for query in queries][1:], strict=True)
        added = [there - here for here, there in zip(single, sharded, strict=True)]
        figures = [*map(statistics.median, (single, sharded, added)), statistics.quantiles(added, n=20)[-1]]
        print_row(name, *(f"{figure:.1f}" for figure in figures))
        medians.append(statistics.median(added))
    return medians


def _side_by_side(fields: dict[str, Any]) -> list[float]:
    """The milliseconds of one query on the single index and on the shards, which must agree."""
    from django.test import override_settings

    from search.answers import answer
    from search.query import Query

    query, answers = Query.model_validate(fields), []
    for shards in (0, SHARDS):
        with override_settings(SHARDS=shards):
            started = time.perf_counter()
            answers.append((answer(query), 1000 * (time.perf_counter() - started)))
    (single, _), (sharded, _) = answers
    if sharded.partial or sharded.results != single.results:
        raise SystemExit(f"The shards' answer differs for {fields}.")
    return [ms for _, ms in answers]
