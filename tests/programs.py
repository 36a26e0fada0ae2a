"""Runs RBIR, and the programs that it works with, as real processes."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
MANAGE = [sys.executable, str(ROOT / "manage.py")]


def find_program(name):
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on the PATH")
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
    def __init__(self, folder, command=MANAGE, **variables):
        self.command = command
        self.data_dir = folder / "data"
        variables = {"RBIR_DATA_DIR": str(self.data_dir), "RBIR_WORKERS": "1"} | variables
        self._options = {
            "env": os.environ | variables,
            "cwd": folder,
            "text": True,
            "stdout": subprocess.PIPE,
        }

    def run(self, *arguments):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, stderr=subprocess.PIPE, timeout=120, **self._options)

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
            links = (re.search(r"http://\S+", line) for line in process.stdout)
            yield process, next(filter(None, links)).group()
            process.send_signal(signal.SIGINT)
            process.wait(30)


@contextmanager
def redis_url():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [find_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Ready to accept" in line for line in process.stdout)
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            process.kill()
