"""Runs RBIR, and the programs that it works with, as real processes."""

import atexit
import hashlib
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.parse import urljoin

import psycopg2
import pytest
from django.conf import settings

from scripts import servers

ROOT = Path(__file__).resolve().parent.parent
MANAGE = [sys.executable, str(ROOT / "manage.py")]
CELERY = [sys.executable, "-m", "celery", "-A", "rbir_site"]


def _lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def find_program(name):
    path = shutil.which(name)
    if path is None:
        _lacking(f"{name} is not on the PATH")
    return path


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return result


def children(pid):
    return subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


class Installation:
    """A data folder in `folder`. Unless a variable says otherwise, its MetaDB is of the suite's kind."""

    def __init__(self, folder, command=MANAGE, **variables):
        self.command = command
        self.data_dir = folder / "data"
        variables = {"RBIR_DATA_DIR": str(self.data_dir), "RBIR_WORKERS": "1"} | variables
        if settings.TESTS_ON_POSTGRESQL and "RBIR_DATABASE_URL" not in variables:
            variables["RBIR_DATABASE_URL"] = postgresql_url(folder)
        self.variables = variables
        self._options = {
            "env": os.environ | variables,
            "cwd": folder,
            "text": True,
            "stdout": subprocess.PIPE,
        }

    def run(self, *arguments):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, stderr=subprocess.PIPE, timeout=120, **self._options)

    def rows(self, sql):
        """Runs a statement on the MetaDB. There are no rows until it is migrated."""
        file = self.data_dir / "metadb.sqlite3"
        if url := self.variables.get("RBIR_DATABASE_URL"):
            database = psycopg2.connect(url)
            database.autocommit = True
        elif file.exists():
            database = sqlite3.connect(file, 60, isolation_level=None)
        else:
            return []
        with closing(database):
            cursor = database.cursor()
            try:
                cursor.execute(sql)
            except (psycopg2.errors.UndefinedTable, sqlite3.OperationalError):
                return []
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def celery_worker(self, *arguments, **options):
        """`celery -A rbir_site worker` with these variables. Its pool ends with it."""
        command = [*CELERY, "--workdir", ROOT, "--quiet", "worker", "--without-mingle", *map(str, arguments)]
        command = servers.tethered(command, signal.SIGKILL)
        with subprocess.Popen(command, start_new_session=True, **self._options | options) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    @contextmanager
    def started(self, *arguments):
        with subprocess.Popen([*self.command, *map(str, arguments)], **self._options) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def serving(self, *arguments):
        """Gives the server's process and its sign-in link."""
        with self.started("serve", "--port", 0, *arguments) as process:
            yield process, printed_link(process)
            process.send_signal(signal.SIGINT)
            process.wait(30)


@contextmanager
def _throwaway(kind, **config):
    if sys.platform != "linux":
        pytest.skip("the tests' servers are started on Linux only")
    with tempfile.TemporaryDirectory(prefix="rbir-server-") as folder, ExitStack() as stack:
        try:
            server = stack.enter_context(kind(Path(folder), **config))
        except servers.NotInstalled as error:
            _lacking(str(error))
        yield server


def redis_server():
    """A context that gives a server of the test's own, which it may stop and start."""
    return _throwaway(servers.Redis)


def postgresql_server():
    """The same for PostgreSQL. Without fsync it outlives its own crash, if not the machine's."""
    return _throwaway(servers.PostgreSQL, fsync="off")


@contextmanager
def redis_url():
    with redis_server() as server:
        yield server.url


@cache
def shared_postgresql():
    """One server for this process, which no test may stop."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(postgresql_server())


def postgresql_url(folder):
    """The folder's own database on the shared server. It is empty when first asked for."""
    return shared_postgresql().ensure_database(hashlib.sha256(os.fsencode(folder)).hexdigest()[:32])


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def printed_link(process):
    return next(filter(None, (re.search(r"http://\S+", line) for line in process.stdout))).group()


def signed_in(link):
    """A function that gives the text of a path on the link's server, as its owner."""
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    browser.open(link).close()

    def get(path):
        with browser.open(urljoin(link, path)) as response:
            return response.read().decode(errors="replace")

    return get
