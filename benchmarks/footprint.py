"""Work done in a new process, with the memory that it takes. This needs Linux's /proc."""

import multiprocessing
import re
import signal
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from os import getpid, kill
from pathlib import Path
from typing import Any, NamedTuple

from numba.core import event
from numpy.random import default_rng
from numpy.typing import NDArray

from benchmarks.synthetic import Photos, build
from search.engine import METHODS, nearest_images
from search.index import DynRegFile

_SAMPLING_SECONDS = 0.005


class Footprint(NamedTuple):
    result: Any
    peak_mb: float  # Anonymous resident memory: all but the mapped files, with Python and its libraries.


def in_a_new_process(work: Callable[..., Any], *arguments: Any) -> Footprint:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process = pool.submit(getpid).result()
        status = Path(f"/proc/{process}/status")
        future, peak_kb = pool.submit(work, *arguments), 0
        try:
            while not future.done():
                wait([future], _SAMPLING_SECONDS)
                peak_kb = max(peak_kb, int(re.findall(r"RssAnon:\s*(\d+)", status.read_text())[0]))
        except KeyboardInterrupt:  # Or leaving the pool would wait for minutes of work.
            kill(process, signal.SIGKILL)
            raise
        return Footprint(future.result(), peak_kb * 1024 / 1e6)


def building(folder: Path, photos: Photos, images: int) -> float:
    """The seconds that it takes to generate and index the photos."""
    started = time.perf_counter()
    build(folder, photos(default_rng(1)), images)
    return time.perf_counter() - started


def searching(folder: Path, queries: list[NDArray]) -> tuple[float, int]:
    """The seconds to open the index and answer once, and how many functions all methods then compiled."""
    with event.install_recorder("numba:compile") as recorder:
        started = time.perf_counter()
        index = DynRegFile.open(folder)
        nearest_images(index, queries[0])
        seconds = time.perf_counter() - started
        for method in METHODS:
            for query in queries:
                nearest_images(index, query, method=method)
    return seconds, sum(happened.is_start for _, happened in recorder.buffer)
