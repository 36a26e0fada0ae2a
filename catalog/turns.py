"""Keeps a long series of transactions from starving SQLite's other writers.

SQLite has no queue. A writer that finds it busy looks again every tenth of a second, and would almost never
meet the instant between two transactions of a loop.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

TURN_SECONDS = 0.4
PAUSE_SECONDS = 0.11  # Every waiting writer looks once in this time.


class _Turn(threading.local):
    """This thread's transactions since it last paused."""

    began = ended = 0.0


_turn = _Turn()


@contextmanager
def taking_turns() -> Iterator[None]:
    """Goes around a transaction."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    idle = time.monotonic() - _turn.ended
    if idle >= PAUSE_SECONDS or _turn.ended - _turn.began >= TURN_SECONDS:
        time.sleep(max(PAUSE_SECONDS - idle, 0))
        _turn.began = time.monotonic()
    try:
        yield
    finally:
        _turn.ended = time.monotonic()
