"""The Celery driver. A message carries no work: it only tells a worker to look at the job rows."""

import logging
import sys
import time

from celery import current_app, shared_task, signals
from django.core.exceptions import ImproperlyConfigured
from django.db import Error, connection
from kombu.exceptions import OperationalError

from catalog import heartbeat, jobs, workers
from catalog.database import prepare_database
from catalog.indexing import index_batch
from catalog.models import Worker
from catalog.outages import patiently

logger = logging.getLogger(__name__)
TURN_SECONDS = 10  # Then Celery gets a chance to shut the worker down.
ONE_TRY = {"max_retries": 0, "socket_connect_timeout": 2, "socket_timeout": 2}


def send_wake_up() -> None:
    try:
        # A pooled connection would try for six seconds, and an upload may be waiting for its answer.
        with current_app.connection_for_write(transport_options=ONE_TRY) as broker:
            index.apply_async(expires=6 * TURN_SECONDS, retry=False, connection=broker)
    except OperationalError as error:
        # Nothing is lost: the jobs are rows, and whoever waits for them sends another.
        logger.warning("The broker cannot be reached: %s", error)


@signals.worker_init.connect
def _prepare(**_: object) -> None:
    """A worker may well start before the database server, or before anyone has made the tables."""
    try:
        patiently(prepare_database)
    except (ImproperlyConfigured, Error) as error:
        sys.exit(str(error))  # Celery would log any other exception and carry on.
    connection.close()  # The pool's processes must not inherit it.


@signals.worker_process_init.connect
def _report(**_: object) -> None:
    heartbeat.start(Worker.Driver.CELERY)


@signals.worker_process_shutdown.connect
def _sign_off(**_: object) -> None:
    workers.sign_off(heartbeat.holder_name())


@shared_task
def index() -> None:
    if not patiently(jobs.has_work):
        return
    send_wake_up()  # For an idle worker, or for this one's next turn.
    deadline = time.monotonic() + TURN_SECONDS
    while index_batch() and time.monotonic() < deadline:
        pass
