"""What a person waits for: every feature through every interface, cold and warm, in two sizes of archive."""

import itertools
import json
import statistics
import subprocess
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import platformdirs

from benchmarks.tables import print_header, print_row
from benchmarks.timings import actions, queries
from benchmarks.timings.archives import GROUPS, REAL_PHOTOS, collection, real_photos
from benchmarks.timings.person import Person, Wait
from search.evaluation.installation import Installation

LIMIT_MS = 1_000
REPEATS = 3  # After the cold one.


class Row(NamedTuple):
    name: str
    interface: str
    interactive: bool = True


Timed = Iterator[tuple[Row, list[Wait]]]


def run(options: Namespace) -> None:
    files = sorted(path for folder in options.sets for path in folder.rglob("*.jpg"))
    if len(files) < 2 * REAL_PHOTOS:
        raise SystemExit(f"Name a folder of at least {2 * REAL_PHOTOS} JPEGs.")
    photos, slow = real_photos(files, options.work / "photos"), []
    wanted = set(options.presets.split(",")) if options.presets else None
    for name, group in GROUPS.items():
        if wanted is None or wanted & set(group.presets):
            sizes = REAL_PHOTOS, max(round(group.images * options.scale), REAL_PHOTOS)
            rows: dict[Row, list[list[Wait]]] = defaultdict(list)
            for rbir in [collection(options.work, name, size, photos) for size in sizes]:
                for row, waits in measure(rbir, name, photos, files[REAL_PHOTOS:]):
                    rows[row].append(waits)
            slow += _report(sizes, rows)
    print(f"\nInteractive and over {LIMIT_MS:,} ms in the archive: {'; '.join(slow) or 'none'}.")


def measure(rbir: Installation, group: str, photos: Path, outside: list[Path]) -> Timed:
    presets = GROUPS[group].presets
    with closing(Person(rbir, outside)) as person:
        person.start_server()
        yield Row("`serve`, until the first page is shown", actions.COMMAND, False), [person.waited()]
        if group != "default":
            yield from _timed(person, actions.of_presets(person, presets))
            return
        others = {
            f"`{name}`, a box": lambda p, name=name: queries.box(p, preset=name) for name in presets[1:]
        }
        every = itertools.chain(
            actions.looking(person),
            actions.searches(person, queries.SEARCHES | others),
            actions.around_results(person, photos),
            actions.commands(person, photos),
            actions.curating(person, photos),
        )
        yield from _timed(person, every)
    yield from _library(rbir)


def _timed(person: Person, every: Iterable[actions.Action]) -> Timed:
    for action in every:
        waits = []
        for _ in range(1 + (1 if action.interface == actions.COMMAND or not action.interactive else REPEATS)):
            action.do()
            waits.append(person.waited())
        yield Row(action.name, action.interface, action.interactive), waits


def _library(rbir: Installation) -> Timed:
    [pointer] = rbir.data_dir.glob("index/*-objects*/current")
    command = [
        sys.executable,
        "-P",
        str(Path(__file__).with_name("library.py")),
        str(pointer.with_name(pointer.read_text())),
    ]
    kernels = {"NUMBA_CACHE_DIR": str(platformdirs.user_cache_path("rbir") / "kernels")}
    for line in subprocess.check_output(command, env=kernels | rbir.environment).splitlines():
        name, waits = json.loads(line)
        yield Row(name, "library"), [Wait(*wait) for wait in waits]


def _report(sizes: tuple[int, int], rows: dict[Row, list[list[Wait]]]) -> list[str]:
    """Prints the table, and names the rows that miss the aim."""
    columns = [f"{size:,}, {state}" for size in sizes for state in ("cold", "warm")]
    print_header(["Action", "Interface", *columns, "Slowest warm", "Warm CPU"])
    names, slow = list(dict.fromkeys(row.name for row in rows)), []
    for row in sorted(rows, key=lambda row: names.index(row.name)):
        (small_cold, *small), (cold, *warm) = rows[row]
        ms, cpu_ms = [wait.ms for wait in warm], [wait.cpu_ms for wait in warm]
        cells = [[small_cold.ms], [wait.ms for wait in small], [cold.ms], ms, sorted(ms)[-1:], cpu_ms]
        print_row(row.name, row.interface, *(f"{statistics.median(c):,.0f}" if c else "" for c in cells))
        if row.interactive and max([cold.ms, *ms]) > LIMIT_MS:
            slow.append(f"{row.name} ({row.interface})")
    return slow
