"""What a person waits for, through the command line and over HTTP."""

import random
import statistics
import time
import urllib.request
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar
from urllib.parse import urljoin

from benchmarks.tables import print_header, print_row
from search.evaluation.installation import Installation
from search.evaluation.labelled import LabelledSet

T = TypeVar("T")
REQUESTS = 60


def _report(action: str, do: Callable[[T], object], inputs: Iterable[T]) -> None:
    times = []
    for item in inputs:
        started = time.perf_counter()
        do(item)
        times.append(1000 * (time.perf_counter() - started))
    print_row(action, f"{statistics.median(times):,.0f}", f"{max(times):,.0f}")


def run(options: Namespace) -> None:
    for labelled in map(LabelledSet.load, options.sets):
        rbir = Installation(options.work / labelled.key)
        photos = len(list(labelled.images.iterdir()))
        print_header([f"{labelled.name}, {photos:,} photos", "Median ms", "Slowest ms"])
        _commands(rbir, labelled)
        with rbir.start("serve", "--port", 0) as server:
            try:
                _pages(next(line.strip() for line in server.stdout or () if "http://" in line), photos)
            finally:
                server.terminate()


def _commands(rbir: Installation, labelled: LabelledSet) -> None:
    def command(arguments: Sequence[object]) -> None:
        rbir.run(*arguments)

    if not rbir.data_dir.exists():
        _report("`import_images`", command, [["import_images", labelled.images]])
    _report("`import_images`, nothing changed", command, [["import_images", labelled.images]] * 3)
    _report("`search --help`", command, [["search", "--help"]] * 3)
    _report(
        "`search ID --regions`", command, [["search", image, "--regions", "1,2"] for image in range(1, 6)]
    )
    boxes = [[labelled.images / q.image, "--box", ",".join(map(str, q.box))] for q in labelled.queries[:5]]
    _report("`search FILE --box`", command, [["search", *arguments] for arguments in boxes])


def _pages(link: str, images: int) -> None:
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )

    def get(path: str) -> None:
        with browser.open(urljoin(link, path)) as response:
            response.read()

    get(link)
    get("/search/?image=1&box=0,0,0.5,0.5")  # Loads the model and the kernels.
    rng = random.Random(0)

    def results(selection: Callable[[], str]) -> list[str]:
        """Each on another photo, so that no cache of prepared images helps."""
        return [f"/search/?image={image}&{selection()}" for image in rng.sample(range(2, images), REQUESTS)]

    def regions(count: int) -> str:
        return "regions=" + ",".join(map(str, rng.sample(range(8), count)))

    def box() -> str:
        x, y = rng.uniform(0, 0.6), rng.uniform(0, 0.6)
        return f"box={x:.3f},{y:.3f},{x + 0.3:.3f},{y + 0.3:.3f}"

    _report("Browse page", get, ["/"] * REQUESTS)
    _report("Results page, one clicked region", get, results(lambda: regions(1)))
    _report("Results page, four clicked regions", get, results(lambda: regions(4)))
    _report("Results page, a box", get, results(box))
    _report("Image page", get, [f"/images/{image}/" for image in rng.sample(range(1, images), REQUESTS)])
