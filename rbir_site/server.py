"""What `serve` runs: waitress and its background duties in threads, and the workers as processes."""

import logging
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import waitress
from django.conf import settings
from django.core.management import CommandError
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections

from catalog import samples
from catalog.importing import folder_library, scan
from catalog.spaces import fetch_models, indexed_presets
from catalog.workers import Workers
from rbir_site.accounts import owner_link
from search import visitors
from search.catch_up import catch_up
from search.warming import warm_up

logger = logging.getLogger(__name__)
HOST = "127.0.0.1"
DEFAULT_PORT = 8000


def serve(folder: Path | None, port: int | None, say: Callable[[str], None]) -> None:
    """Run until a signal handler raises SystemExit."""
    listener = _listen(port)
    library = folder_library(folder, None) if folder else None
    fetch_models(indexed_presets() or settings.PRESETS)
    if library is None:
        samples.add()
    server = waitress.create_server(
        get_wsgi_application(),
        sockets=[listener],
        threads=8,
        max_request_body_size=settings.MAX_UPLOAD_BYTES + 2**20,
        ident="RBIR",
    )
    with Workers(settings.WORKERS) as workers:
        workers.start()
        _in_background(server.run)
        _in_background(lambda: _repeat(catch_up, 0.5))
        _in_background(lambda: _repeat(visitors.delete_expired, 600))
        _in_background(lambda: warm_up(indexed_presets()))
        if library:
            _in_background(lambda: scan(library))
        link = f"http://{HOST}:{listener.getsockname()[1]}{owner_link()}"
        say(f"RBIR keeps its catalogue in {settings.DATA_DIR}. Ctrl-C stops it.")
        say(f"This link signs you in:\n\n    {link}\n\n")
        sys.stdout.flush()
        _repeat(workers.tend, 0.5)


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, DEFAULT_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(0)
        raise CommandError(f"Cannot listen on port {port}: {error}. Choose another with --port.") from error


def _in_background(duty: Callable[[], object]) -> None:
    threading.Thread(target=duty, daemon=True).start()


def _repeat(duty: Callable[[], None], seconds: float) -> None:
    while True:
        try:
            duty()
        except Exception:  # A full disk or a restarted database passes, and the server must outlive it.
            logger.exception("%s failed, and will be tried again.", duty.__name__)
            close_old_connections()
            time.sleep(10)
        time.sleep(seconds)
