import hashlib
import os
import time

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from catalog import disk_use, storage


def test_a_file_and_the_folders_above_it_are_synced_before_save_returns(data_dir, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, target.exists())))
    target = data_dir / "media" / "uploads" / "ab" / "original"
    default_storage.save("uploads/ab/original", ContentFile(b"photo"))
    folders = [(folder.stat().st_ino, True) for folder in target.parents[:3]]
    assert synced == [(target.stat().st_ino, False), *folders]


def test_only_old_half_written_files_are_deleted(data_dir):
    default_storage.save("uploads/ab/original", ContentFile(b"photo"))
    uploads = data_dir / "media" / "uploads"
    for name in ("old", "fresh"):
        (uploads / storage.PARTIAL / name).touch()
    for path in (uploads / storage.PARTIAL / "old", uploads / "ab" / "original"):
        os.utime(path, (0, time.time() - 2 * storage.ABANDONED_SECONDS))
    storage.delete_abandoned()
    assert {path.name for path in uploads.glob("*/*")} == {"fresh", "original"}


def test_disk_use_is_exact_for_few_files_and_close_for_many(data_dir, monkeypatch):
    for number in range(900):
        name = hashlib.sha256(bytes(number)).hexdigest()
        folder = data_dir / "media" / "small" / name[:2]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(bytes(100))
    assert disk_use.parts()["Previews"] == 90_000
    assert disk_use.parts()["MetaDB"] > 0
    monkeypatch.setattr(disk_use, "SAMPLE_FILES", 200)
    assert 90_000 != disk_use.parts()["Previews"] == pytest.approx(90_000, rel=0.2)
