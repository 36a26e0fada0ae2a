from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from catalog.database import prepare_database

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite needs a local disk")


def mount(monkeypatch, *mounts):
    table = [SimpleNamespace(mountpoint=str(folder), fstype=kind) for folder, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)


@pytest.fixture
def folder(db):
    return Path(connection.settings_dict["NAME"]).resolve().parent


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "smbfs"])
def test_a_data_folder_on_a_share_is_refused(monkeypatch, folder, kind):
    mount(monkeypatch, ("/", "ext4"), (folder.parent, "autofs"), (folder.parent, kind))
    with pytest.raises(ImproperlyConfigured, match=f"network share .{kind}.*RBIR_DATA_DIR"):
        prepare_database()


def test_a_share_above_or_beside_the_local_disk_is_no_obstacle(monkeypatch, folder):
    mount(
        monkeypatch, ("/", "nfs"), (folder.parent, "ext4"), (str(folder)[:-1], "nfs"), (folder / "in", "nfs")
    )
    prepare_database()
