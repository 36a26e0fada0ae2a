"""Starts, watches, wakes and stops the processes that index."""

import logging
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Self

from django.conf import settings
from django.db import Error

from catalog import heartbeat, jobs
from catalog.models import Job

logger = logging.getLogger(__name__)
WAKE_SECONDS = 2.0


def wake() -> None:
    """Tell Celery's workers that there are jobs. Local workers look by themselves."""
    if settings.BROKER_URL:
        from catalog.tasks import send_wake_up

        send_wake_up()


def sign_off(name: str) -> None:
    """For a worker that is stopped through no fault of its files."""
    try:
        jobs.release(Job.objects.filter(holder=name))
        heartbeat.forget(name)
    except Error as error:
        logger.warning("A worker's leases are left to run out: %s", error)


class Workers:
    """Keeps `count` worker processes on this host for as long as its `with` block calls `tend`."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._processes: list[subprocess.Popen[bytes]] = []
        self._next_wake = 0.0

    def __enter__(self) -> Self:
        return self

    def start(self) -> None:
        """Bring the number of processes up to the count."""
        source = str(Path(__file__).resolve().parent.parent)
        path = os.pathsep.join(filter(None, [source, os.environ.get("PYTHONPATH")]))
        while len(self._processes) < self._count:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "catalog.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,  # Ours may be a program's JSON.
                env=os.environ | {"PYTHONPATH": path},
                # Ctrl-C comes to us alone, so that no file is blamed for it. Not a session of its own:
                # Linux shares the cores out evenly between sessions, however nice they are.
                process_group=0,
            )
            self._processes.append(process)

    def tend(self) -> None:
        """Replace dead workers, and repeat a wake-up that the broker may have lost."""
        for process in [process for process in self._processes if process.poll() is not None]:
            name = heartbeat.holder_name(process.pid)
            logger.warning("The worker %s stopped with status %s.", name, process.returncode)
            jobs.expire(Job.objects.filter(holder=name))
            heartbeat.forget(name)
            process.communicate()
            self._processes.remove(process)
        if time.monotonic() >= self._next_wake and jobs.has_work():
            self._next_wake = time.monotonic() + WAKE_SECONDS
            self.start()
            wake()

    def __exit__(self, *_: object) -> None:
        # Killing is safe, as a batch is one transaction, and is the only thing that stops native code.
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.communicate()
            sign_off(heartbeat.holder_name(process.pid))
