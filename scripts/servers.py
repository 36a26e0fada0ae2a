"""Private PostgreSQL and Redis servers for `scripts/cluster` and the tests: on loopback, with passwords."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import psycopg2
import redis

START_SECONDS = 120
# PostgreSQL refuses to run as root.
ACCOUNT = "postgres" if os.geteuid() == 0 else None


class ServerError(Exception):
    """The message says what to do."""


class NotInstalled(ServerError):
    pass


def _program(name: str, package: str) -> str:
    # Debian keeps PostgreSQL's server off the PATH, in a folder for each version.
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if path := shutil.which(name, path=os.pathsep.join(map(str, [*os.get_exec_path(), *versions]))):
        return path
    raise NotInstalled(f"{name} is not installed. On Debian or Ubuntu: apt install {package}")


def tethered(command: Sequence[str], stop: signal.Signals, account: str | None = None) -> list[str]:
    """The command, made to get `stop` when we die, however that happens."""
    user = [f"--reuid={account}", f"--regid={account}", "--clear-groups"] if account else []
    return [_program("setpriv", "util-linux"), *user, f"--pdeathsig={stop.name}", *command]


class Server(ABC):
    """Runs for the length of its `with` block. A restart keeps the port and the password."""

    process: subprocess.Popen[bytes]

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder, self.log = folder, folder / f"{type(self).__name__.lower()}.log"
        secret = self.log.with_suffix(".password")
        secret.touch(mode=0o600)
        if not secret.read_text():
            secret.write_text(secrets.token_hex(24))
        self.password = secret.read_text()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    @abstractmethod
    def _spawn(self, **options: Any) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    def _answers(self) -> bool: ...

    def start(self) -> None:
        with self.log.open("ab") as log:
            # In a session of its own, so that Ctrl-C does not stop it before its clients.
            self.process = self._spawn(stdout=log, stderr=log, cwd="/", start_new_session=True)
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise self._failure()
            time.sleep(0.05)

    def _failure(self) -> ServerError:
        ending = "\n".join(self.log.read_text(errors="replace").splitlines()[-5:])
        return ServerError(f"{type(self).__name__} did not start. {self.log} ends with:\n{ending}")

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        self.process.send_signal(how)
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Redis(Server):
    """It stores nothing, so it is empty after each start."""

    @property
    def url(self) -> str:
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def _spawn(self, **options: Any) -> subprocess.Popen[bytes]:
        command = tethered([_program("redis-server", "redis-server"), "-"], signal.SIGTERM)
        process = subprocess.Popen(command, stdin=subprocess.PIPE, **options)
        assert process.stdin
        with process.stdin as config:  # Anyone can read a command line.
            config.write(f'bind 127.0.0.1\nport {self.port}\nrequirepass {self.password}\nsave ""\n'.encode())
        return process

    def _answers(self) -> bool:
        try:
            with redis.from_url(self.url) as client:
                return bool(client.ping())
        except redis.ConnectionError:
            return False


class PostgreSQL(Server):
    """Its data is kept in the folder. `config` holds PostgreSQL's own settings."""

    def __init__(self, folder: Path, **config: object) -> None:
        super().__init__(folder)
        self._config = config | {"listen_addresses": "127.0.0.1", "unix_socket_directories": ""}

    def url(self, database: str) -> str:
        return f"postgresql://rbir:{self.password}@127.0.0.1:{self.port}/{database}"

    def ensure_database(self, name: str) -> str:
        """Gives its URL."""
        with closing(psycopg2.connect(self.url("postgres"))) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name])
            if not cursor.rowcount:
                cursor.execute(f'CREATE DATABASE "{name}"')
        return self.url(name)

    def _spawn(self, **options: Any) -> subprocess.Popen[bytes]:
        data = self.folder / "postgresql"
        if not data.exists():
            self._initialise(data, **options)
        config = [f"--{name}={value}" for name, value in self._config.items()]
        return self._run("postgres", data, [f"--port={self.port}", *config], **options)

    def _initialise(self, data: Path, **options: Any) -> None:
        unfinished = data.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(mode=0o700)
        arguments = ["--username=rbir", "--auth=scram-sha-256", "--pwfile=/dev/stdin", "--encoding=UTF8"]
        # Text is sorted by the rules of a language, as on most servers, whichever locales are installed.
        arguments += ["--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en"]
        arguments += ["--no-sync"] * (self._config.get("fsync") == "off")
        with tempfile.NamedTemporaryFile("w+") as password:
            print(self.password, file=password, flush=True)
            if ACCOUNT:
                shutil.chown(unfinished, ACCOUNT)
                shutil.chown(password.name, ACCOUNT)
            if self._run("initdb", unfinished, arguments, stdin=password, **options).wait():
                raise self._failure()
        unfinished.rename(data)

    def _run(self, name: str, data: Path, arguments: list[str], **options: Any) -> subprocess.Popen[bytes]:
        # By descriptor, since the account may not pass through the private folders above its own.
        descriptor = os.open(data, os.O_RDONLY)
        try:
            command = [_program(name, "postgresql"), "-D", f"/proc/self/fd/{descriptor}", *arguments]
            command = tethered(command, signal.SIGINT, ACCOUNT)
            return subprocess.Popen(command, pass_fds=[descriptor], **options)
        finally:
            os.close(descriptor)

    def _answers(self) -> bool:
        try:
            psycopg2.connect(self.url("postgres")).close()
        except psycopg2.OperationalError:
            return False
        return True
