import os
from types import SimpleNamespace

import PIL.Image
import pytest

from tests.programs import Installation, postgresql_server, redis_server

# Python runs this as each process starts. The first worker to open gate.png waits until `gate` is deleted.
GATE = """
import os, sys, time

def on_event(event, arguments):
    folder = os.path.dirname(__file__)
    if event == "open" and str(arguments[0]).endswith("gate.png") and "worker" in sys.argv:
        if not os.path.exists(folder + "/reached"):
            os.mkdir(folder + "/reached")
            os.symlink(str(os.getpid()), folder + "/gate")
            while os.path.islink(folder + "/gate"):
                time.sleep(0.05)

sys.addaudithook(on_event)
"""


@pytest.fixture
def cluster(tmp_path):
    """PostgreSQL and Redis. `host(name)` is an Installation that has a data folder of its own."""

    def host(name, **variables):
        (tmp_path / name).mkdir()
        return Installation(tmp_path / name, **shared | variables)

    def make_photos(count, gate):
        (tmp_path / "photos").mkdir()
        for number in range(count):
            name = f"{number:03}{'gate' * (number == gate)}.png"
            PIL.Image.new("L", (20, 20), number).save(tmp_path / "photos" / name)
        return tmp_path / "photos"

    (tmp_path / "sitecustomize.py").write_text(GATE)
    (tmp_path / "media").mkdir()
    with postgresql_server() as database, redis_server() as broker:
        shared = {
            "RBIR_DATABASE_URL": database.ensure_database("rbir"),
            "RBIR_BROKER_URL": broker.url,
            "RBIR_MEDIA_DIR": str(tmp_path / "media"),
            "RBIR_PRESETS": "whole",
            "PYTHONPATH": os.fspath(tmp_path),
        }
        yield SimpleNamespace(
            database=database, broker=broker, host=host, make_photos=make_photos, gate=tmp_path / "gate"
        )
