"""The engine's thread pool. numba's own aborts under concurrent searches and after a fork."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numba

# The cores that this process may use, unless NUMBA_NUM_THREADS says otherwise.
THREADS: int = numba.config.NUMBA_NUM_THREADS


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(THREADS - 1, 1), thread_name_prefix="search")


os.register_at_fork(after_in_child=_pool.cache_clear)


def run_together(threads: int, phase: Callable[..., None], *arguments: Any) -> None:
    """Call ``phase(*arguments)`` here and on pool threads. The calls share out the work themselves.

    This thread returns from its call only when no work is left to take, so a search never waits for
    pool threads that are busy with another.
    """
    others = [_pool().submit(phase, *arguments) for _ in range(1, threads)]
    try:
        phase(*arguments)
    finally:
        # Even after Ctrl-C, the segments must stay mapped until no thread reads them.
        started = [other for other in others if not other.cancel()]
        wait(started)
    for other in started:
        other.result()
