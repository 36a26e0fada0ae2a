"""The commands as people run them: real processes, real workers, a new data folder."""

import json
import os
import signal
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.programs import ROOT, Installation, children, is_running, redis_url, signed_in, wait_for


def count(rbir, rows):
    return sum(number for (number,) in rbir.rows(f"SELECT count(*) FROM {rows}"))


@pytest.mark.database
def test_import_then_search_then_reindex(tmp_path, photos):
    rbir = Installation(tmp_path)
    (photos / "notes.jpg").write_text("text")
    imported = rbir.run("import_images", "photos", "--json")
    expected = {"found": 7, "indexed": 6, "unchanged": 0, "duplicate": 0, "skipped": 0, "failed": 1}
    assert json.loads(imported.stdout) == expected
    assert "notes.jpg: The file is not" in imported.stderr
    assert "7/7" in imported.stderr
    assert stat.S_IMODE(rbir.data_dir.stat().st_mode) == 0o700

    found = json.loads(
        rbir.run("search", "photos/chelsea.png", "--box", "0.2,0.1,0.85,0.95", "--json").stdout
    )
    assert {result["path"] for result in found["results"][:2]} == {"chelsea.png", "trip/cat_pasted.jpg"}
    assert "6 indexed" in rbir.run("reindex").stdout


def test_a_killed_worker_loses_nothing_and_duplicates_nothing(tmp_path, photos):
    rbir = Installation(tmp_path)
    with rbir.started("import_images", photos, "--json") as process:
        wait_for(lambda: count(rbir, "catalog_job WHERE holder != ''"))
        [worker] = children(process.pid)
        os.kill(int(worker), signal.SIGKILL)
        assert json.loads(process.communicate(timeout=120)[0])["indexed"] == 6
    assert (count(rbir, "catalog_image"), count(rbir, "catalog_job")) == (6, 0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_serve_shows_the_samples_and_takes_its_workers_with_it(tmp_path, stop):
    rbir = Installation(tmp_path)
    with rbir.serving() as (process, link):
        assert link.startswith("http://127.0.0.1:")
        wait_for(lambda: count(rbir, "catalog_image"))
        assert "/images/1/" in signed_in(link)("/")
        assert "already serving" in rbir.run("serve", "--port", 0).stderr
        [worker] = children(process.pid)
        process.send_signal(stop)
        process.wait(30)
        wait_for(lambda: not is_running(worker), 10)
    if stop == signal.SIGINT:
        assert process.returncode == 0
        assert count(rbir, "catalog_job WHERE attempts > 0") == 0


def test_with_a_broker_celery_workers_do_the_jobs(tmp_path, photos):
    with redis_url() as url:
        rbir = Installation(tmp_path, RBIR_BROKER_URL=url)
        with rbir.serving(photos / "trip"):
            wait_for(lambda: count(rbir, "catalog_image") == 1)

        with rbir.celery_worker() as worker:
            assert json.loads(rbir.run("import_images", photos, "--json").stdout)["indexed"] == 5
            worker.terminate()
            worker.wait(30)


def test_the_wheel_works_outside_the_checkout(tmp_path, photos):
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    command = [sys.executable, "-c", "from rbir_site.cli import main; main()"]
    with Installation(tmp_path, command, PYTHONPATH=str(tmp_path / "site")).serving() as (_, link):
        get = signed_in(link)
        assert "<form" in get("/upload/")
        for path in (ROOT / "static").rglob("*.*"):
            assert get(f"/static/{path.relative_to(ROOT / 'static')}")


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"RBIR_WORKERS": "many"}, "RBIR_WORKERS must be a whole number"),
        ({"RBIR_PRESETS": "object"}, "no preset 'object'"),
        ({"RBIR_DATABASE_URL": "metadb.sqlite3"}, "RBIR_DATABASE_URL"),
        ({"RBIR_BROKER_URL": "redis://:pass/word@127.0.0.1"}, "write / as %2F"),
        ({"RBIR_DATA_DIR": os.devnull}, "Set RBIR_DATA_DIR"),
    ],
)
def test_a_bad_setting_is_refused_with_its_name(tmp_path, variables, cause):
    refused = Installation(tmp_path, **variables).run("import_images", tmp_path)
    assert refused.returncode == 1
    assert cause in refused.stderr
    assert "Traceback" not in refused.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache with XDG_CACHE_HOME")
def test_without_the_model_it_stops_and_names_the_ways_out(tmp_path, photos):
    rbir = Installation(tmp_path, RBIR_MODEL_DIR=str(tmp_path), XDG_CACHE_HOME=str(tmp_path / "cache"))
    refused = rbir.run("import_images", photos)
    assert refused.returncode == 1
    assert "RBIR_MODEL_DIR" in refused.stderr
    assert count(rbir, "catalog_job") == 0
