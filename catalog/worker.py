"""A worker process of ours, run as ``python -m catalog.worker`` by `catalog.workers`."""

import os
import sys
import threading
import time

import django
from django.conf import settings

IDLE_SECONDS = 0.1


def _exit_with_parent() -> None:
    from catalog import heartbeat, indexing, workers

    # The parent holds the other end of the pipe, which closes however it dies.
    os.read(sys.stdin.fileno(), 1)
    try:
        indexing.CLAIMING.acquire()
        workers.sign_off(heartbeat.holder_name())
    finally:
        os._exit(0)


def main() -> None:
    os.nice(5)  # Searches come first. Any nicer, and a busy server would starve indexing.
    django.setup()
    from catalog import heartbeat, indexing
    from catalog.models import Worker

    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if settings.BROKER_URL:
        from celery import current_app

        options = ["--pool=solo", f"--hostname=rbir{os.getpid()}@%h", "--without-mingle", "--without-gossip"]
        current_app.worker_main(["--quiet", "worker", *options])
        return

    heartbeat.start(Worker.Driver.LOCAL)
    while True:
        if not indexing.index_batch():
            time.sleep(IDLE_SECONDS)


if __name__ == "__main__":
    main()
