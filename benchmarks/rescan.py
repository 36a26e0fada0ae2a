"""Rescanning an unchanged tree, beside `find` with a stat of each file. This needs GNU find and Linux.

The files are a byte each and their rows are written directly, since a rescan opens none of them.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path

import django
from numpy.random import Generator, default_rng

from benchmarks.tables import print_header, print_row
from search.evaluation.installation import COMMAND, Installation
from segmentation.fingerprint import fingerprint

FILES = 200_000
FILES_A_FOLDER = 100
ROUNDS = 5
PRESETS = "whole,static"  # Two spaces, like the default presets, with vectors that take little disk.


def run(options: Namespace) -> None:
    count = round(FILES * options.scale)
    tree, rbir = options.work / f"tree-{count}", Installation(options.work / f"rescan-{count}")
    itself = [sys.executable, "-m", __name__]
    if not tree.exists():
        subprocess.run([*itself, "build", tree, str(count)], env=rbir.environment, check=True)
    counts = json.loads(rbir.run("import_images", tree, "--json"))
    assert counts["found"] == counts["unchanged"] == count, counts

    contestants = {
        "find": ["find", tree, "-type", "f", "-printf", r"%p %s %T@\n"],
        "the scan, as `serve` runs it": [*itself, "scan", tree],
        "`import_images`, from start to exit": [*COMMAND, "import_images", tree],
    }
    rounds = [[_measure(command, rbir) for command in contestants.values()] for _ in range(ROUNDS)]
    seconds = [statistics.median(row[0] for row in column) for column in zip(*rounds, strict=True)]
    print_header([f"{count:,} unchanged files", "Seconds", "Times find", "Peak MB"])
    for name, taken, (_, peak) in zip(contestants, seconds, rounds[-1], strict=True):
        print_row(name, f"{taken:.2f}", f"{taken / seconds[0]:.1f}", peak if name != "find" else "")


def _measure(command: list, rbir: Installation) -> tuple[float, int]:
    """Seconds and peak megabytes. The scan tells its own seconds, which leave Python's start out."""
    tells = "scan" in command
    started = time.perf_counter()
    output = subprocess.PIPE if tells else subprocess.DEVNULL
    with subprocess.Popen(command, env=rbir.environment, stdout=output, text=True) as process:
        told = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return float(told) if tells else time.perf_counter() - started, usage.ru_maxrss * 1024 // 10**6


def _build(tree: Path, count: int) -> None:
    from django.conf import settings

    from catalog.changes import changing
    from catalog.chunks import chunks
    from catalog.database import prepare_database
    from catalog.importing import folder_library
    from catalog.models import File, Image, Vectors
    from catalog.scans.walk import Walk
    from catalog.spaces import spaces_of

    for number in range(count):
        event = number // FILES_A_FOLDER
        path = tree / str(2000 + event % 25) / f"event {event}" / f"IMG_{number:06}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"\0")
    prepare_database()
    library = folder_library(tree, PRESETS.split(","))
    spaces, random = spaces_of(library.presets), default_rng(0)
    for items in chunks(list(Walk(tree, settings.DATA_DIR)), 5000):
        with changing() as changed:
            facts = {"library": library, "status": File.Status.INDEXED}
            files = File.objects.bulk_create(
                File(name=item.path, content_hash=random.bytes(32).hex(), **facts, **item._asdict())
                for item in items
            )
            images = Image.objects.bulk_create(
                Image(
                    content_hash=file.content_hash,
                    file=file,
                    width=4,
                    height=3,
                    fingerprint=_fingerprint(random),
                )
                for file in files
            )
            for space in spaces:
                shape = (5 if space.segmenter == "static" else 1, space.size)
                Vectors.objects.bulk_create(
                    Vectors(image=image, space=space, data=space.pack(random.random(shape)))
                    for image in images
                )
                changed |= {(space.pk, image.pk) for image in images}


def _fingerprint(random: Generator) -> bytes:
    return fingerprint(random.integers(0, 256, (8, 8, 3), "uint8"))


def _scan(tree: Path) -> None:
    from catalog.importing import folder_library, scan

    started = time.perf_counter()
    result = scan(folder_library(tree, None))
    print(time.perf_counter() - started)
    assert not result.queued


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "rbir_site.settings"
    django.setup()
    if sys.argv[1] == "build":
        _build(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        _scan(Path(sys.argv[2]))
