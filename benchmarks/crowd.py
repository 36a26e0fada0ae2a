"""Eight clients search a real server, and one more tags, while another process imports."""

import json
import random
import re
import statistics
import time
import urllib.error
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import PIL.Image

from benchmarks.serving import Browser, Site
from benchmarks.tables import print_header, print_row

CLIENTS = 8
SECONDS = 120
FIRST_PHOTOS = 40  # Searchable from the start. The import then doubles the collection again and again.
IMPORTED = 5_000


class Outcome(NamedTuple):
    action: str
    ms: float
    error: str


class Person(Browser):
    """Signs in by the server's link, and then acts without a pause."""

    def __init__(self, link: str, seed: int) -> None:
        super().__init__(link)
        self.random = random.Random(seed)

    def post(self, path: str, body: dict[str, Any]) -> str:
        return self.ask(path, json.dumps(body).encode(), {"Content-Type": "application/json"})

    def act_until(self, deadline: float, actions: dict[str, Callable[["Person"], object]]) -> list[Outcome]:
        outcomes = [self._timed("Sign in", lambda _: self.ask(self.link))]
        while time.monotonic() < deadline:
            outcomes.append(self._timed(*self.random.choice(list(actions.items()))))
        return outcomes

    def _timed(self, name: str, action: Callable[["Person"], object]) -> Outcome:
        started, error = time.perf_counter(), ""
        try:
            action(self)
        except urllib.error.HTTPError as refusal:
            text = " ".join(re.sub("<[^>]*>", " ", refusal.read().decode()).split())
            error = f"{refusal.code} from {refusal.url}: {text[:400]}"
        except (OSError, LookupError) as fault:
            error = repr(fault)
        return Outcome(name, 1000 * (time.perf_counter() - started), error)

    def photo(self) -> int:
        return self.random.randint(1, FIRST_PHOTOS)

    def box(self) -> list[float]:
        x, y = self.random.uniform(0, 0.6), self.random.uniform(0, 0.6)
        return [round(side, 3) for side in (x, y, x + 0.3, y + 0.3)]

    def search_page(self, selection: str) -> None:
        preset = self.random.choice(["objects", "same"])
        if "/search/compare/" not in self.ask(f"/search/?image={self.photo()}&preset={preset}&{selection}"):
            raise LookupError("The page has no hits.")

    def search_api(self, part: dict[str, Any]) -> None:
        query = {"references": [{"image": self.photo(), "parts": [part]}], "k": 24}
        if len(json.loads(self.post("/api/search", query))["results"]) != query["k"]:
            raise LookupError("The answer lacks hits.")

    def tag(self, verb: str) -> None:
        images = self.random.sample(range(1, FIRST_PHOTOS + 1), 10)
        self.post(f"/api/tags/{verb}", {"images": images, "tag": f"tag {self.random.randrange(5)}"})
        time.sleep(0.2)


SEARCHING: dict[str, Callable[[Person], object]] = {
    "Results page, a click": lambda person: person.search_page(f"regions={person.random.randrange(2)}"),
    "Results page, a box": lambda person: person.search_page("box=" + ",".join(map(str, person.box()))),
    "API search, a click": lambda person: person.search_api({"regions": [person.random.randrange(2)]}),
    "API search, a box": lambda person: person.search_api({"box": person.box()}),
    "Image page": lambda person: person.ask(f"/images/{person.photo()}/"),
    "Browse page": lambda person: person.ask("/"),
}
TAGGING: dict[str, Callable[[Person], object]] = {
    "Tag ten photos, then pause 200 ms": lambda person: person.tag("add"),
    "Untag ten photos, then pause 200 ms": lambda person: person.tag("remove"),
}


def run(options: Namespace) -> None:
    work = options.work / "crowd"
    work.mkdir(parents=True)
    rbir = Site(work / "data", work / "log", RBIR_DATABASE_URL=options.database)
    photos = sorted(path for path in options.sets[0].rglob("*") if path.suffix.lower() in (".jpg", ".png"))
    rbir.run("import_images", _copies(photos, range(FIRST_PHOTOS), work / "first"))
    later = _copies(photos, range(FIRST_PHOTOS, IMPORTED), work / "later")
    with rbir.listening() as (_, link):
        outcomes, indexed = _crowd(rbir, link, later, SECONDS * options.scale)
    _report(outcomes, indexed, rbir.log.read_text())


def _copies(photos: list[Path], numbers: range, folder: Path) -> Path:
    """As many distinct files as are wanted, however few the photos."""
    folder.mkdir()
    for number in numbers:
        with PIL.Image.open(photos[number % len(photos)]) as photo:
            photo.convert("RGB").save(folder / f"{number}.jpg", comment=str(number))
    return folder


def _crowd(rbir: Site, link: str, folder: Path, seconds: float) -> tuple[list[Outcome], int]:
    """Also gives how many photos were indexed meanwhile."""
    watcher = Person(link, 0)
    watcher.ask(link)
    with rbir.running("import_images", folder) as importer, ThreadPoolExecutor(CLIENTS + 1) as pool:
        while not json.loads(watcher.ask("/progress/"))["waiting"]:
            if importer.poll() is not None:
                raise SystemExit(f"The import did not start.\n{rbir.log.read_text()}")
            time.sleep(0.1)
        deadline = time.monotonic() + seconds
        roles = enumerate([SEARCHING] * CLIENTS + [TAGGING], 1)
        people = [pool.submit(Person(link, seed).act_until, deadline, actions) for seed, actions in roles]
        outcomes = [outcome for person in people for outcome in person.result()]
        if importer.poll() is not None:
            outcomes.append(Outcome("Import", 0, "The import ended before the clients did."))
        return outcomes, json.loads(watcher.ask("/progress/"))["newer"] - FIRST_PHOTOS


def _report(outcomes: list[Outcome], indexed: int, log: str) -> None:
    by_action = defaultdict(list)
    for outcome in outcomes:
        by_action[outcome.action].append(outcome)
    print_header(["Action", "Requests", "Errors", "Median ms", "95th percentile", "Slowest"])
    for action, own in sorted(by_action.items()):
        ms = sorted(outcome.ms for outcome in own)
        figures = (f"{figure:,.0f}" for figure in (statistics.median(ms), ms[len(ms) * 95 // 100], ms[-1]))
        print_row(action, len(own), sum(bool(outcome.error) for outcome in own), *figures)
    errors = [f"{outcome.action}: {outcome.error}" for outcome in outcomes if outcome.error]
    logged = [line for line in log.splitlines() if re.search("ERROR|Traceback|database is locked", line)]
    print(f"\n{len(outcomes):,} requests and {len(errors):,} errors, while {indexed:,} photos were indexed.")
    locked = log.count("database is locked")
    print(f'The log has {len(logged):,} lines of errors, and {locked:,} times "database is locked".')
    if not indexed:
        errors.append("No photo was indexed, so the searches met no import.")
    if errors or logged:
        raise SystemExit("\n".join([*errors[:10], log[-4000:]]))
