"""A worker process of ours, run as ``python -m catalog.worker`` by `catalog.workers`."""

import os
import sys
import threading
import time

import django
from django.conf import settings

IDLE_SECONDS = 0.1


def _exit_with_parent() -> None:
    # The parent holds the other end of the pipe, which closes however it dies.
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.nice(10)  # Searches come first.
    django.setup()
    if settings.BROKER_URL:
        from celery import current_app

        options = ["--pool=solo", f"--hostname=rbir{os.getpid()}@%h", "--without-mingle", "--without-gossip"]
        current_app.worker_main(["--quiet", "worker", *options])
        return

    from catalog.indexing import index_batch

    while True:
        if not index_batch():
            time.sleep(IDLE_SECONDS)


if __name__ == "__main__":
    main()
