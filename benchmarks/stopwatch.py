import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# Idle BLAS and OpenMP threads spin for up to a fifth of a second, on the cores of the next contestant.
_SPINNING_SECONDS = 0.3


class Timed(NamedTuple):
    ms: float
    answers: list[Any]


def timed(search: Callable[[Any], Any], queries: Sequence[Any]) -> Timed:
    """The median time of a query, after one to warm up, and all the answers."""
    time.sleep(_SPINNING_SECONDS)
    search(queries[0])
    seconds, answers = [], []
    for query in queries:
        started = time.perf_counter()
        answers.append(search(query))
        seconds.append(time.perf_counter() - started)
    return Timed(1000 * statistics.median(seconds), answers)
