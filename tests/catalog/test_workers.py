"""Real worker processes, to which things happen."""

import json
import signal

import PIL.Image
import psutil
import pytest

from tests.programs import Installation, redis_url, wait_for

pytestmark = pytest.mark.database
# Python runs this as each process starts. It acts when a worker opens a photo of one of these names.
MISHAPS = """
import ctypes, os, signal, sys, time

def on_event(event, arguments):
    if event != "open" or not sys.argv[0].endswith("worker.py"):
        return
    name = os.path.basename(str(arguments[0]))
    if name == "kills.png":
        os.kill(os.getpid(), signal.SIGKILL)
    elif name == "hangs.png":  # In native code that holds the interpreter's lock.
        sys.modules["catalog.indexing"].STALL_SECONDS = 0.1
        sys.modules["catalog.extraction"].decode = lambda *_, **__: ctypes.PyDLL(None).sleep(100)
    elif name == "sleeps.png" and not os.path.exists("slept"):
        os.mkdir("slept")
        while not sys.modules["catalog.heartbeat"].live_workers().exists():  # Not while that is written.
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGSTOP)
        sys.modules["catalog.jobs"].claim = lambda _: os.makedirs("woke", exist_ok=True)  # Its batch is over.
    elif name == "slow.png":
        time.sleep(100)

sys.addaudithook(on_event)
"""
EDITING = """
import time
from catalog import jobs, tags
from catalog.models import Image
edits = 0
while not edits or jobs.pending():
    if images := list(Image.objects.values_list("pk", flat=True)):
        tags.add(images, f"tag {edits % 5}")
        edits += 1
    time.sleep(0.02)
"""


@pytest.fixture
def install(tmp_path):
    def install(names, workers):
        (tmp_path / "photos").mkdir()
        for shade, name in enumerate(names):
            PIL.Image.new("L", (20, 20), shade).save(tmp_path / "photos" / name)
        (tmp_path / "sitecustomize.py").write_text(MISHAPS)
        return Installation(
            tmp_path, RBIR_WORKERS=str(workers), RBIR_PRESETS="whole", PYTHONPATH=str(tmp_path)
        )

    return install


def test_files_that_kill_or_hang_their_workers_are_set_aside_and_their_batch_mates_finish(install):
    rbir = install(["a.png", "hangs.png", "kills.png", "z.png"], workers=2)
    imported = rbir.run("import_images", "photos", "--json")
    assert json.loads(imported.stdout)["indexed"] == 2
    for name in ("hangs.png", "kills.png"):
        assert f"{name}: Reading this file stopped or stalled its worker 3 times." in imported.stderr


def test_a_worker_that_sleeps_past_its_lease_does_no_harm_and_works_on(install, tmp_path):
    rbir = install(["a.png", "sleeps.png", "z.png"], workers=2)
    with rbir.serving("photos") as (server, _):
        children = psutil.Process(server.pid).children
        [sleeper] = wait_for(
            lambda: [child for child in children() if child.status() == psutil.STATUS_STOPPED]
        )
        try:
            wait_for(lambda: len(rbir.rows("SELECT * FROM catalog_worker")) == 2)  # The idle one too.
            rbir.rows("UPDATE catalog_job SET free_at = '2000-01-01'")  # As after a long sleep.
            wait_for(lambda: rbir.rows("SELECT count(*) FROM catalog_image") == [(3,)])
            stored = rbir.rows("SELECT * FROM catalog_vectors ORDER BY id")
        finally:
            sleeper.resume()
        wait_for((tmp_path / "woke").exists)
        assert sleeper in children()
    assert rbir.rows("SELECT * FROM catalog_vectors ORDER BY id") == stored
    assert rbir.rows("SELECT DISTINCT status FROM catalog_file") == [("indexed",)]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_command_counts_no_attempt(install, stop):
    rbir = install(["slow.png"], workers=1)
    with rbir.started("import_images", "photos") as process:
        wait_for(lambda: rbir.rows("SELECT * FROM catalog_job WHERE attempts = 1"))
        process.send_signal(stop)
        wait_for(lambda: rbir.rows("SELECT attempts, holder FROM catalog_job") == [(0, "")], 20)


def test_two_workers_and_a_person_editing_never_find_the_database_locked(install):
    rbir = install([f"{number}.png" for number in range(120)], workers=2)
    with rbir.started("import_images", "photos", "--json") as process:
        wait_for(lambda: rbir.rows("SELECT * FROM catalog_job"))
        editing = rbir.run("shell", "-c", EDITING)
        assert (editing.returncode, editing.stderr) == (0, "")
        assert json.loads(process.communicate(timeout=120)[0])["indexed"] == 120
    assert rbir.rows("SELECT * FROM catalog_tagging")


def test_idle_celery_workers_report_and_sign_off(tmp_path):
    with redis_url() as url:
        rbir = Installation(tmp_path, RBIR_BROKER_URL=url)
        with rbir.celery_worker() as worker:
            wait_for(lambda: rbir.rows("SELECT driver FROM catalog_worker") == [("celery",)])
            worker.terminate()
            worker.wait(60)
    assert rbir.rows("SELECT count(*) FROM catalog_worker") == [(0,)]
