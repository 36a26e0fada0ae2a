"""Keeps a lease, on a batch of jobs or on a scan, for as long as the work goes on."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import Error, connection

logger = logging.getLogger(__name__)
RENEWALS = 4  # In the length of a lease, so that a few may fail.


@contextmanager
def renewing(lease: timedelta, renew: Callable[[], object]) -> Iterator[None]:
    """Call `renew` from a thread, in good time before a lease of that length runs out."""
    finished = threading.Event()

    def keep() -> None:
        while not finished.wait(lease.total_seconds() / RENEWALS):
            try:
                renew()
            except Error as error:
                logger.warning("Could not renew a lease: %s", error)
            finally:
                connection.close()

    thread = threading.Thread(target=keep, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
