"""`scripts/cluster`, as someone who tries it out runs it."""

import json
import signal
import stat
import subprocess
from contextlib import contextmanager

import psutil
import psycopg2
import pytest
import redis

from tests.programs import MANAGE, ROOT, is_running, printed_link, shared_postgresql, signed_in, wait_for

CLUSTER = ROOT / "scripts" / "cluster"


@contextmanager
def running(data, *arguments):
    shared_postgresql()  # Which skips if it is not installed.
    command = [CLUSTER, "--data", data, "--port", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, signed_in(printed_link(process))
        finally:
            process.kill()


def search(data, photo):
    """As the cluster says to run commands."""
    script = '. "$0" && exec "$@"'
    command = ["sh", "-c", script, data / "environment", *MANAGE, "search", photo, "--json"]
    result = subprocess.run([*command, "--box", "0.2,0.1,0.85,0.95"], capture_output=True, timeout=120)
    answer = json.loads(result.stdout or "{}")
    return [] if answer.get("partial", True) else [result["path"] for result in answer["results"]]


def check_privacy(data, processes):
    assert stat.S_IMODE(data.stat().st_mode) == 0o700
    passwords = [path.read_text() for path in data.glob("*.password")]
    assert len(passwords) == 2
    assert not any(word in " ".join(process.cmdline()) for word in passwords for process in processes)
    ports = {
        process.name(): link.laddr
        for process in processes
        for link in process.net_connections("all")
        if link.status == psutil.CONN_LISTEN
    }
    assert {address.ip for address in ports.values()} == {"127.0.0.1"}
    with pytest.raises(redis.AuthenticationError), redis.Redis(*ports["redis-server"]) as client:
        client.ping()
    with pytest.raises(psycopg2.OperationalError, match="password"):
        psycopg2.connect(host="127.0.0.1", port=ports["postgres"].port, user="rbir")


def test_it_indexes_searches_stops_and_keeps_its_data(tmp_path, photos):
    data = tmp_path / "the cluster"
    with running(data, photos) as (process, get):
        wait_for(lambda: json.loads(get("/api/status"))["images"] == 6)
        found = wait_for(lambda: len(paths := search(data, photos / "chelsea.png")) == 6 and paths)
        assert set(found[:2]) == {"chelsea.png", "trip/cat_pasted.jpg"}
        assert get("/images/1/")
        assert len(list(data.glob("shard-?-of-2/shards"))) == 2
        again = subprocess.run([CLUSTER, "--data", data], capture_output=True, text=True)
        assert "running already" in again.stderr
        started = psutil.Process(process.pid).children()
        check_privacy(data, started)

        everything = psutil.Process(process.pid).children(recursive=True)
        subprocess.run([CLUSTER, "--data", data, "--stop"], check=True, timeout=120)
        assert process.wait(10) == 0
        assert not any(is_running(child.pid) for child in everything)

    with running(data, "--shards", "0", "--workers", "1") as (process, get):
        assert json.loads(get("/api/status"))["images"] == 6
        everything = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGKILL)
        wait_for(lambda: not any(is_running(child.pid) for child in everything))
