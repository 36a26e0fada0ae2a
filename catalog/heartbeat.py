"""Each worker process, idle or busy and on any host, keeps a row fresh to show that it lives."""

import logging
import os
import socket
import threading
import time
from datetime import timedelta

from django.db import Error, connection
from django.db.models import QuerySet

from catalog import clock, media
from catalog.models import Worker

logger = logging.getLogger(__name__)
BEAT_SECONDS = 5
SILENCE = timedelta(seconds=20)  # After which a worker counts as gone.


def holder_name(pid: int | None = None) -> str:
    """What a worker process on this host signs its row and its leases with."""
    return f"{socket.gethostname()}:{pid or os.getpid()}"


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=clock.now() - SILENCE)


def beat(name: str, driver: Worker.Driver, fault: str = "") -> None:
    now = clock.now()
    if not Worker.objects.filter(name=name).update(driver=driver, seen_at=now, fault=fault):
        Worker.objects.filter(seen_at__lte=now - SILENCE).delete()
        Worker.objects.create(name=name, driver=driver, seen_at=now, fault=fault)


def forget(name: str) -> None:
    Worker.objects.filter(name=name).delete()


def start(driver: Worker.Driver) -> None:
    """Beat for as long as this process runs."""
    threading.Thread(target=_keep_beating, args=[driver], daemon=True).start()


def _keep_beating(driver: Worker.Driver) -> None:
    reported = ""
    while True:
        try:
            fault = media.fault()
            if fault and fault != reported:
                logger.error("This worker takes no jobs. %s", fault)
            beat(holder_name(), driver, reported := fault)
        except Error as error:
            logger.warning("A worker could not report to the MetaDB: %s", error)
            connection.close()
        time.sleep(BEAT_SECONDS)
