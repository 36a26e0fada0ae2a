"""The Celery driver. A message carries no work: it only tells a worker to look at the job rows."""

import logging
import time

from celery import shared_task
from kombu.exceptions import OperationalError

from catalog import jobs
from catalog.indexing import index_batch

logger = logging.getLogger(__name__)
TURN_SECONDS = 10  # Then Celery gets a chance to shut the worker down.


def send_wake_up() -> None:
    try:
        index.apply_async(expires=6 * TURN_SECONDS, retry=False)
    except OperationalError as error:
        # Nothing is lost: the jobs are rows, and whoever waits for them sends another.
        logger.warning("The broker cannot be reached: %s", error)


@shared_task
def index() -> None:
    if not jobs.claimable().exists():
        return
    send_wake_up()  # For an idle worker, or for this one's next turn.
    deadline = time.monotonic() + TURN_SECONDS
    while index_batch() and time.monotonic() < deadline:
        pass
