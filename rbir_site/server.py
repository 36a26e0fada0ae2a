"""What `serve` runs: waitress and its background duties in threads, and the workers as processes."""

import gc
import logging
import resource
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import waitress
from django.conf import settings
from django.core.management import CommandError
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections

from catalog import media, removal, samples, storage
from catalog.importing import folder_library
from catalog.outages import patiently
from catalog.scans import schedule
from catalog.spaces import fetch_models, indexed_presets
from catalog.workers import Workers
from rbir_site import accounts, logs
from search import visitors
from search.catch_up import catch_up
from search.rehearsal import rehearse
from search.upgrading import upgrade
from search.warming import warm_up

logger = logging.getLogger(__name__)
DEFAULT_PORT = 8000
OPEN_FILES = 10_240  # The most that macOS gives.
# Each runs in a thread of its own, with this many seconds between its turns.
DUTIES: dict[Callable[[], object], float] = {
    catch_up: 0.5,
    schedule.scan_due: 1,
    upgrade: 60,
    visitors.delete_expired: 600,
    storage.delete_abandoned: 600,
    removal.purge_expired: 3600,
}


def serve(folder: Path | None, port: int | None, say: Callable[[str], None]) -> None:
    """Run until a signal handler raises SystemExit."""
    logs.announce("serve")
    listener = _listen(port)
    media.claim()
    if cause := media.fault():
        raise CommandError(cause)
    library = folder_library(folder, None) if folder else None
    fetch_models(indexed_presets() or settings.PRESETS)
    if library is None:
        samples.add()
    else:
        schedule.ask(library)
    tempfile.tempdir = str(settings.DATA_DIR)  # waitress spools uploads there, and /tmp may be small.
    _allow_many_files()
    server = waitress.create_server(
        get_wsgi_application(),
        sockets=[listener],
        threads=8,
        max_request_body_size=settings.MAX_UPLOAD_BYTES + 2**20,
        ident="RBIR",
        asyncore_use_poll=True,  # select() fails once a descriptor is above 1,023.
        **settings.NETWORK.waitress_options,
    )
    with Workers(settings.WORKERS) as workers:
        workers.start()
        _in_background(partial(_repeat, server.run, 0))
        _in_background(_get_ready)
        for duty, seconds in DUTIES.items():
            _in_background(partial(_repeat, duty, seconds))
        say(f"RBIR keeps its catalogue in {settings.DATA_DIR}. Ctrl-C stops it.")
        say(accounts.greeting(listener.getsockname()[1]))
        sys.stdout.flush()
        _repeat(workers.tend, 0.5)


def _get_ready() -> None:
    warm_up(indexed_presets())
    rehearse()
    gc.freeze()  # Collections then skip what was loaded, and can be frequent: garbage may hold photos.
    gc.set_threshold(2_000)


def _allow_many_files() -> None:
    """Each file of an upload request is open until it is answered, and shells allow as few as 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))


def _listen(port: int | None) -> socket.socket:
    network = settings.NETWORK
    address = (str(network.listen), DEFAULT_PORT if port is None else port)
    family = socket.AF_INET6 if network.listen.version == 6 else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except (OSError, OverflowError) as error:
        if port is None and not network.is_shared:  # A proxy or a bookmark expects its port.
            return _listen(0)
        raise CommandError(
            f"Cannot listen on port {address[1]}: {error}. Choose another with --port."
        ) from error


def _in_background(duty: Callable[[], object]) -> None:
    threading.Thread(target=duty, daemon=True).start()


def _repeat(duty: Callable[[], object], seconds: float) -> None:
    while True:
        try:
            patiently(duty)
        except Exception:  # A full disk or a restarted database passes, and the server must outlive it.
            logger.exception("%s failed, and will be tried again.", duty.__name__)
            close_old_connections()
            time.sleep(10)
        time.sleep(seconds)
