import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from catalog import samples
from tests.programs import Installation, succeeded, wait_for

FILL = """
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from catalog import samples, tags, uploads
from catalog.models import Image
from tests.indexing import index_now
uploads.accept(SimpleUploadedFile("sent.png", (samples.FOLDER / "camera.png").read_bytes()))
index_now()
tags.add([Image.objects.get(file__name="coffee.png").pk], "Café")
User.objects.create_user("archivist")
"""


def installation(folder, **variables):
    folder.mkdir(exist_ok=True)
    return Installation(folder, **variables)


def hits(rbir, *options):
    return json.loads(succeeded(rbir.run("search", 1, "--json", *options)))["results"]


def file_rows(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


@pytest.fixture(scope="module")
def backed_up(tmp_path_factory):
    """An installation whose folder has gone offline, and its backup."""
    folder = tmp_path_factory.mktemp("original")
    rbir, photos = Installation(folder), folder / "photos"
    photos.mkdir()
    for name in ("chelsea.png", "coffee.png", "rocket.jpg"):
        shutil.copy(samples.FOLDER / name, photos)
    succeeded(rbir.run("import_images", photos))
    succeeded(rbir.run("shell", "-c", FILL))
    assert "4 photos" in succeeded(rbir.run("backup", "the backup?"))
    photos.rename(folder / "offline")
    return rbir, folder / "the backup?"


@pytest.mark.database
def test_a_restore_answers_alike_without_the_originals(backed_up, tmp_path):
    original, backup = backed_up
    restored = installation(tmp_path, RBIR_WORKERS="0")

    assert "4 photos" in succeeded(restored.run("restore", backup))

    assert hits(restored, "--box", "0.1,0.1,0.6,0.7") == hits(original, "--box", "0.1,0.1,0.6,0.7")
    [upload] = (restored.data_dir / "media" / "uploads").glob("*/*")
    assert upload.read_bytes() == (samples.FOLDER / "camera.png").read_bytes()
    assert restored.rows("SELECT name FROM catalog_tag") == [("Café",)]
    assert restored.rows("SELECT username FROM auth_user") == [("archivist",)]
    if "RBIR_DATABASE_URL" not in restored.variables:
        assert restored.rows("PRAGMA journal_mode") == [("wal",)]


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="needs sha256sum")
def test_the_usual_tool_checks_a_backup(backed_up):
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=backed_up[1], check=True)


@pytest.mark.database
def test_nothing_is_overwritten_and_nothing_lands_in_a_library(backed_up):
    rbir, backup = backed_up
    assert "already there" in rbir.run("backup", backup).stderr
    assert "a catalogue here already" in rbir.run("restore", backup).stderr
    assert "is inside" in rbir.run("backup", "photos/backup").stderr
    assert not (backup.parent / "photos").exists()


def test_the_wrong_data_folder_gives_no_backup(tmp_path):
    result = installation(tmp_path).run("backup", "backup")
    assert result.returncode == 1
    assert "nothing to back up" in result.stderr
    assert not (tmp_path / "backup").exists()


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("SHA256SUMS", "not a finished"), ("*.sqlite3", "damaged"), ("media/up*/*/*", "damaged")],
)
def test_a_backup_that_is_cut_short_restores_nothing(backed_up, tmp_path, pattern, cause):
    copy = shutil.copytree(backed_up[1], tmp_path / "copy")
    [file] = copy.glob(pattern)
    file.write_bytes(file.read_bytes()[:-10])
    rbir = installation(tmp_path)

    assert cause in rbir.run("restore", copy).stderr
    assert not (rbir.data_dir / "media").exists()


@pytest.mark.database
def test_a_backup_taken_during_an_import_goes_on_from_there(tmp_path):
    running, restored = installation(tmp_path / "running"), installation(tmp_path / "restored")
    photos = tmp_path / "photos"
    photos.mkdir()
    for number in range(120):
        (photos / f"{number}.jpg").write_bytes((samples.FOLDER / "rocket.jpg").read_bytes() + bytes(number))
    with running.started("import_images", photos):
        wait_for(lambda: len(list(running.data_dir.glob("media/small/*/*.jpg"))) > 8)
        succeeded(running.run("backup", tmp_path / "backup"))
    succeeded(restored.run("restore", tmp_path / "backup"))

    images = {content for (content,) in restored.rows("SELECT content_hash FROM catalog_image")}
    [(waiting,)] = restored.rows("SELECT count(*) FROM catalog_job")
    assert images
    assert len(images) + waiting == 120
    assert images <= {path.name[:64] for path in restored.data_dir.glob("media/small/*/*.jpg")}
    succeeded(restored.run("check_index"))


def test_an_upgrade_keeps_the_catalogue_as_it_was(tmp_path):
    rbir = installation(tmp_path, RBIR_DATABASE_URL="")
    succeeded(rbir.run("check_index"))
    assert not list(rbir.data_dir.glob("*before*"))
    succeeded(rbir.run("migrate", "sessions", "zero"))
    rbir.rows("INSERT INTO catalog_tag (name, key) VALUES ('kept', x'01')")

    with rbir.serving():
        pass

    [copy] = rbir.data_dir.glob("metadb-before-upgrade-*")
    sessions = "SELECT name FROM sqlite_master WHERE name = 'django_session'"
    assert file_rows(copy, "SELECT name FROM catalog_tag") == [("kept",)]
    assert not file_rows(copy, sessions)
    assert rbir.rows(sessions)
