import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from catalog import samples
from tests.programs import Installation, postgresql_url, succeeded

FILL = """
from pathlib import Path
from django.contrib.auth.models import Group, User
from django.core.files.uploadedfile import SimpleUploadedFile
from catalog import changes, samples, tags, uploads
from catalog.models import File, Image
from search import tokens
from tests.indexing import import_now, index_now
import_now(Path("photos"))
for name in ("camera.png", "coins.png"):
    uploads.accept(SimpleUploadedFile(name, (samples.FOLDER / name).read_bytes()))
    index_now()
changes.forget_files(File.objects.filter(name="coins.png"))  # It had the highest id, 5.
index_now()
tags.add([2], "Café")
user = User.objects.create_user("archivist", password="open sesame")
user.groups.add(Group.objects.get(name="editor"))
user.saved_searches.create(name="Cups", query={"references": [{"image": 2}], "filters": {"tags": ["Café"]}})
open("token", "w").write(tokens.make(user, "script"))
"""
# Every row as Django reads it, whichever database holds it.
DUMP = """
import json
from django.apps import apps
def plain(value):
    return bytes(value).hex() if isinstance(value, bytes | memoryview) else str(value)
tables = {
    model._meta.label: list(model._base_manager.order_by("pk").values())
    for model in apps.get_models(include_auto_created=True)
}
print(json.dumps(tables, default=plain))
"""
GO_ON = """
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from catalog import samples, uploads
from tests.indexing import index_now
assert User.objects.get().check_password("open sesame")
client = Client(headers={"Host": "localhost", "Authorization": "Bearer " + open("token").read()})
assert client.get("/api/status").json()["images"] == 4
uploads.accept(SimpleUploadedFile("new.png", (samples.FOLDER / "moon.png").read_bytes()))
index_now()
"""


def state(rbir):
    tables = json.loads(succeeded(rbir.run("shell", "-v", 0, "-c", DUMP)))
    del tables["catalog.Counter"][0]["media_mark"]  # The move sets it.
    found = json.loads(succeeded(rbir.run("search", 4, "--box", "0.1,0.1,0.6,0.7", "--json")))["results"]
    files = {path: path.stat().st_mtime_ns for path in rbir.data_dir.glob("index/*/*/*")}
    return tables, found, files


def test_a_move_keeps_every_row_and_answer_and_needs_no_originals(tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("chelsea.png", "coffee.png", "rocket.jpg"):
        shutil.copy(samples.FOLDER / name, tmp_path / "photos")
    before = Installation(tmp_path, RBIR_DATABASE_URL="")
    url = postgresql_url(tmp_path)
    after = Installation(tmp_path, RBIR_DATABASE_URL=url)
    succeeded(before.run("reindex", "--resume"))
    succeeded(before.run("shell", "-c", FILL))
    shutil.rmtree(tmp_path / "photos")
    expected = state(before)
    assert all(expected)

    with closing(sqlite3.connect(before.data_dir / "metadb.sqlite3")) as running:
        running.execute("SELECT * FROM catalog_tag").fetchall()
        assert "Stop RBIR" in after.run("move_to_postgresql").stderr
    assert "move_to_postgresql" in after.run("check_index").stderr
    assert "4 photos" in succeeded(after.run("move_to_postgresql"))
    other_host = Installation(tmp_path, RBIR_DATABASE_URL=url, RBIR_DATA_DIR=str(tmp_path / "other"))
    assert "not this installation's media store" in other_host.run("backup", "backup").stderr

    assert state(after) == expected
    succeeded(after.run("shell", "-c", GO_ON))
    assert after.rows("SELECT id FROM catalog_image ORDER BY id") == [(1,), (2,), (3,), (4,), (6,)]
    assert "has moved to PostgreSQL" in before.run("check_index").stderr


@pytest.fixture
def pair(tmp_path):
    before = Installation(tmp_path, RBIR_DATABASE_URL="")
    succeeded(before.run("reindex", "--resume"))
    return before, Installation(tmp_path, RBIR_DATABASE_URL=postgresql_url(tmp_path))


def test_a_move_that_fails_changes_nothing_and_none_overwrites(pair):
    before, after = pair
    assert "Set RBIR_DATABASE_URL" in before.run("move_to_postgresql").stderr

    before.rows(f"INSERT INTO auth_group (name) VALUES ('{'too long ' * 20}')")
    assert "nothing was changed" in after.run("move_to_postgresql").stderr
    assert after.rows("SELECT * FROM pg_tables WHERE schemaname = 'public'") == []
    assert before.rows("PRAGMA journal_mode") == [("wal",)]

    after.rows("CREATE TABLE precious (id integer)")
    assert "never overwritten" in after.run("move_to_postgresql").stderr
