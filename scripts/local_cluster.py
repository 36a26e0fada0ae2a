"""Runs PostgreSQL, Redis, indexing workers, shard workers and the web server on loopback, to try them out."""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock, Timeout

from catalog.paths import typed_path
from scripts.servers import PostgreSQL, Redis, ServerError, tethered

MANAGE = [sys.executable, str(Path(__file__).resolve().parent.parent / "manage.py")]
WORKER = [sys.executable, "-P", "-m", "celery", "-A", "rbir_site", "--quiet", "worker", "--without-mingle"]
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOP_SECONDS = 30
# They belong to another installation, or would open this one to the network.
NOT_INHERITED = ("RBIR_LISTEN", "RBIR_URL", "RBIR_PROXY", "RBIR_STORAGE", "RBIR_STORAGE_OPTIONS")
Processes = dict[str, subprocess.Popen[bytes]]


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/cluster", description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", nargs="?", help="photos to import")
    parser.add_argument("--port", metavar="N", type=int, help="default: 8000, or a free one if that is taken")
    parser.add_argument("--workers", metavar="N", type=int, default=2, help="for indexing (default: 2)")
    parser.add_argument("--shards", metavar="N", type=int, default=2, help="default: 2; 0 for a single index")
    parser.add_argument(
        "--data",
        metavar="DIR",
        type=typed_path,
        default=platformdirs.user_data_path("rbir-cluster"),
        help="where everything is kept for next time (default: %(default)s)",
    )
    parser.add_argument("--stop", action="store_true", help="stop the cluster that is running")
    options = parser.parse_args()
    if options.workers < 1 or options.shards < 0:
        parser.error("--workers must be 1 or more, and --shards 0 or more")
    if options.folder and not typed_path(options.folder).is_dir():
        parser.error(f"there is no folder {options.folder}")
    options.data = options.data.resolve()
    return options


@contextmanager
def _processes() -> Iterator[Processes]:
    """Those that are put into the dict are stopped at the end, with their children."""
    processes: Processes = {}
    try:
        yield processes
    finally:
        for process in processes.values():
            process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for process in processes.values():
            try:
                process.wait(deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def _start(command: list[str], variables: dict[str, str], **options: Any) -> subprocess.Popen[bytes]:
    command, environment = tethered(command, signal.SIGTERM), os.environ | variables
    return subprocess.Popen(command, env=environment, start_new_session=True, **options)


def _variables(options: argparse.Namespace, database_url: str, broker_url: str) -> dict[str, str]:
    return dict.fromkeys(NOT_INHERITED, "") | {
        "RBIR_DATA_DIR": str(options.data / "web"),
        "RBIR_MEDIA_DIR": str(options.data / "media"),
        "RBIR_DATABASE_URL": database_url,
        "RBIR_BROKER_URL": broker_url,
        "RBIR_SHARDS": str(options.shards),
        "RBIR_WORKERS": "0",
    }


def _workers(options: argparse.Namespace) -> dict[str, list[str]]:
    queues = [f"shard-{number}-of-{options.shards}" for number in range(1, options.shards + 1)]
    return {"indexing": [f"--concurrency={options.workers}"]} | {queue: ["-Q", queue] for queue in queues}


def _run(options: argparse.Namespace, stack: ExitStack) -> int:
    """Until the web server ends. Gives its exit status."""
    data = options.data
    database = stack.enter_context(PostgreSQL(data))
    broker = stack.enter_context(Redis(data))
    variables = _variables(options, database.ensure_database("rbir"), broker.url)
    (data / "media").mkdir(mode=0o700, exist_ok=True)
    exports = data / "environment"
    exports.touch(mode=0o600)
    exports.write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()))

    processes = stack.enter_context(_processes())
    for name, arguments in _workers(options).items():
        own = variables | {"RBIR_DATA_DIR": str(data / name)}  # As on a host of its own.
        with (data / f"{name}.log").open("ab") as log:
            processes[name] = _start(
                [*WORKER, f"--hostname={name}@%h", *arguments], own, stdout=log, stderr=log
            )
    print(f"The cluster's data and logs are in {data}.")
    print(f"For commands in another shell, first run: . {shlex.quote(str(exports))}", flush=True)
    arguments = [f"--port={options.port}"] * (options.port is not None)
    arguments += ["--", options.folder] if options.folder else []
    server = processes["web"] = _start([*MANAGE, "serve", *arguments], variables)
    while server.poll() is None:
        # The rest go on, so that one can see what the loss of a worker does.
        for name, process in processes.items():
            if process is not server and process.returncode is None and process.poll() is not None:
                print(f"The worker {name} has stopped. See {data / name}.log.", file=sys.stderr)
        time.sleep(0.2)
    return server.returncode


def _leave(*_: object) -> None:
    for number in STOP_SIGNALS:  # A second Ctrl-C must not cut the stopping short.
        signal.signal(number, signal.SIG_IGN)
    sys.exit(0)


def main() -> int | str:
    options = _parse()
    lock, pid_file = FileLock(options.data / "cluster.lock"), options.data / "cluster.pid"
    options.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not options.stop:
            return (
                f"That cluster is running already. To stop it: scripts/cluster --data {options.data} --stop"
            )
        with suppress(ProcessLookupError):
            os.kill(int(pid_file.read_text()), signal.SIGTERM)
        with lock:  # It is let go when the last of them has ended.
            return 0
    with ExitStack() as stack:
        stack.callback(lock.release)
        if options.stop:
            print(f"No cluster is running in {options.data}.")
            return 0
        pid_file.write_text(str(os.getpid()))
        for number in STOP_SIGNALS:
            signal.signal(number, _leave)
        return _run(options, stack)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ServerError, OSError) as error:
        sys.exit(str(error))
