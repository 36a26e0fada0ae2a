"""Outlives a restart of the database server."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from django.db import DatabaseError, InterfaceError, OperationalError, connection

logger = logging.getLogger(__name__)
T = TypeVar("T")
PATIENCE_SECONDS = 300
RETRY_SECONDS = 1
# PostgreSQL's codes for a broken connection, a server that stops or starts, and a session that it ended.
_OUTAGE_CODES = ("08", "57P", "25P03")


def is_outage(error: BaseException) -> bool:
    """Whether the error comes of a lost connection, rather than of a statement that was refused."""
    cause = error.__cause__
    if cause is None or not hasattr(cause, "pgcode"):
        return cause is not None and is_outage(cause)
    if cause.pgcode is None:  # The server gave no answer at all.
        return type(error) in (DatabaseError, InterfaceError, OperationalError)
    return cause.pgcode.startswith(_OUTAGE_CODES)


def patiently(action: Callable[[], T]) -> T:
    """Repeat an action, which must be safe to do twice, while the database is away for a short time."""
    deadline = None
    while True:
        try:
            return action()
        except Exception as error:
            if not is_outage(error) or (deadline and time.monotonic() > deadline):
                raise
            if not deadline:
                logger.warning("Waiting up to %d s for the MetaDB: %s", PATIENCE_SECONDS, str(error).strip())
                deadline = time.monotonic() + PATIENCE_SECONDS
        connection.close()
        time.sleep(RETRY_SECONDS)
