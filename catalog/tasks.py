"""The Celery driver. A message carries no work: it only tells a worker to look at the job rows."""

import logging
import time

from celery import shared_task, signals
from kombu.exceptions import OperationalError

from catalog import heartbeat, jobs, workers
from catalog.indexing import index_batch
from catalog.models import Worker

logger = logging.getLogger(__name__)
TURN_SECONDS = 10  # Then Celery gets a chance to shut the worker down.


def send_wake_up() -> None:
    try:
        index.apply_async(expires=6 * TURN_SECONDS, retry=False)
    except OperationalError as error:
        # Nothing is lost: the jobs are rows, and whoever waits for them sends another.
        logger.warning("The broker cannot be reached: %s", error)


@signals.worker_process_init.connect
def _report(**_: object) -> None:
    heartbeat.start(Worker.Driver.CELERY)


@signals.worker_process_shutdown.connect
def _sign_off(**_: object) -> None:
    workers.sign_off(heartbeat.holder_name())


@shared_task
def index() -> None:
    if not jobs.has_work():
        return
    send_wake_up()  # For an idle worker, or for this one's next turn.
    deadline = time.monotonic() + TURN_SECONDS
    while index_batch() and time.monotonic() < deadline:
        pass
