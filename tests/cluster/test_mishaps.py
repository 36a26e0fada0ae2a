"""Imports through PostgreSQL, Redis and Celery's own worker processes, while each of them fails."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager

import psycopg2
import pytest

from tests.programs import signed_in, succeeded, wait_for

PHOTOS = 64
UPLOAD = """
from django.core.files.uploadedfile import SimpleUploadedFile
from catalog import samples, uploads
uploads.accept(SimpleUploadedFile("sent.png", (samples.FOLDER / "camera.png").read_bytes()))
"""


@contextmanager
def workers(cluster, count):
    """On hosts of their own. They start at once, on a database that has no tables."""
    hosts = [cluster.host(f"host{number}") for number in range(count)]
    with ExitStack() as stack:
        for number, host in enumerate(hosts):
            stack.enter_context(host.celery_worker(f"--hostname=host{number}@%h"))
        wait_for(lambda: len(hosts[0].rows("SELECT * FROM catalog_worker")) == count)
        yield


def restart(server, how):
    server.stop(how)
    time.sleep(1.5)  # Long enough for each of its clients to find it gone.
    server.start()


def crash_postgresql_in_a_commit(cluster, web, blocker):
    wait_for(lambda: web.rows("SELECT * FROM pg_locks WHERE NOT granted AND locktype = 'relation'"))
    assert web.rows("SELECT * FROM pg_locks WHERE relation = 'catalog_image'::regclass AND mode ~ 'RowExcl'")
    restart(cluster.database, signal.SIGQUIT)
    blocker.close()


def kill_a_worker_and_empty_redis(cluster, web):
    wait_for(cluster.gate.is_symlink)
    pid = int(cluster.gate.readlink().name)
    os.kill(pid, signal.SIGKILL)
    its_own = f"holder LIKE '%:{pid}'"
    # Its lease is made to last until all else is done. Only a message can then get the rest done.
    assert web.rows(f"UPDATE catalog_job SET free_at = 'infinity' WHERE {its_own} RETURNING 1")
    wait_for(lambda: not web.rows(f"SELECT * FROM catalog_job WHERE NOT {its_own}"))
    restart(cluster.broker, signal.SIGKILL)
    assert web.rows("UPDATE catalog_job SET free_at = now() RETURNING 1")


@pytest.mark.parametrize("command", ["import_images", "serve"])
def test_an_import_outlives_postgresql_a_worker_and_redis(cluster, command):
    web, photos = cluster.host("web", RBIR_WORKERS="0"), cluster.make_photos(PHOTOS, gate=40)
    with workers(cluster, 2), ExitStack() as stack:
        # It stops the first batch half-way through its transaction, with its images written.
        blocker = stack.enter_context(closing(psycopg2.connect(web.variables["RBIR_DATABASE_URL"])))
        blocker.cursor().execute("LOCK catalog_vectors IN SHARE MODE")
        if command == "serve":
            get = signed_in(stack.enter_context(web.serving(photos))[1])
        else:
            importing = stack.enter_context(web.started("import_images", photos, "--json"))

        crash_postgresql_in_a_commit(cluster, web, blocker)
        kill_a_worker_and_empty_redis(cluster, web)

        if command == "serve":
            wait_for(lambda: json.loads(get("/api/status"))["waiting"] == 0)
            for _ in range(10):  # Each of the server's threads had a connection.
                assert f"{PHOTOS} photos" in get("/")
            wait_for(lambda: f"{PHOTOS} images" in web.run("check_index").stdout)
        else:
            counts = json.loads(importing.communicate(timeout=120)[0])
            assert (counts["found"], counts["indexed"]) == (PHOTOS, PHOTOS)

    assert web.rows("SELECT status, count(*) FROM catalog_file GROUP BY 1") == [("indexed", PHOTOS)]
    for table in ("image", "regionmap", "vectors"):
        assert web.rows(f"SELECT count(*) FROM catalog_{table}") == [(PHOTOS,)]
    [(first,)] = web.rows("SELECT min(id) FROM catalog_image")
    found = json.loads(succeeded(web.run("search", first, "--json", "-k", 2 * PHOTOS)))["results"]
    assert sorted(result["path"] for result in found) == sorted(path.name for path in photos.iterdir())


def test_an_upload_goes_ahead_of_an_import(cluster):
    web, photos = cluster.host("web"), cluster.make_photos(PHOTOS, gate=0)
    with workers(cluster, 1), web.started("import_images", photos) as importing:
        wait_for(cluster.gate.is_symlink)
        succeeded(web.run("shell", "-c", UPLOAD))
        cluster.gate.unlink()
        assert importing.wait(120) == 0
    names = web.rows("SELECT name FROM catalog_image i JOIN catalog_file f ON f.id = file_id ORDER BY i.id")
    assert (names.index(("sent.png",)), len(names)) == (8, PHOTOS + 1)  # Behind the batch under way.


def test_a_worker_waits_for_postgresql_and_refuses_a_newer_catalogue(cluster):
    host = cluster.host("host")
    succeeded(host.run("reindex", "--resume"))
    host.rows("INSERT INTO django_migrations (app, name, applied) VALUES ('catalog', '9999_later', now())")
    cluster.database.stop()
    with host.celery_worker(stderr=subprocess.PIPE) as worker:
        assert any("Waiting" in line for line in worker.stderr)
        cluster.database.start()
        assert "newer release" in worker.communicate(timeout=60)[1]
        assert worker.returncode == 1
