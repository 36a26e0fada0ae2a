"""Each worker process, idle or busy and on any host, keeps a row fresh to show that it lives."""

import logging
import os
import socket
import threading
import time
from datetime import timedelta

from django.db import DatabaseError, connection
from django.db.models import QuerySet
from django.utils import timezone

from catalog.models import Worker

logger = logging.getLogger(__name__)
BEAT_SECONDS = 5
SILENCE = timedelta(seconds=20)  # After which a worker counts as gone.


def holder_name(pid: int | None = None) -> str:
    """What a worker process on this host signs its row and its leases with."""
    return f"{socket.gethostname()}:{pid or os.getpid()}"


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=timezone.now() - SILENCE)


def beat(name: str, driver: Worker.Driver) -> None:
    now = timezone.now()
    if not Worker.objects.filter(name=name).update(driver=driver, seen_at=now):
        Worker.objects.filter(seen_at__lte=now - SILENCE).delete()
        Worker.objects.create(name=name, driver=driver, seen_at=now)


def forget(name: str) -> None:
    Worker.objects.filter(name=name).delete()


def start(driver: Worker.Driver) -> None:
    """Beat for as long as this process runs."""
    threading.Thread(target=_keep_beating, args=[driver], daemon=True).start()


def _keep_beating(driver: Worker.Driver) -> None:
    while True:
        try:
            beat(holder_name(), driver)
        except DatabaseError as error:
            logger.warning("A worker could not report to the MetaDB: %s", error)
        finally:
            connection.close()
        time.sleep(BEAT_SECONDS)
