"""Makes the MetaDB ready, so that nobody has to run `migrate`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, OperationalError, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper as Database
from django.db.migrations.loader import MigrationLoader
from filelock import FileLock

from catalog import snapshots

logger = logging.getLogger(__name__)
SQLITE_FILE = "metadb.sqlite3"
MOVED = "metadb-before-move.sqlite3"
MIGRATION_LOCK = int.from_bytes(b"RBIR")
NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "ceph", "lustre", "davfs", "webdav"),
    *("fuse.sshfs", "fuse.rclone", "fuse.glusterfs", "fuse.gvfsd-fuse", "fuse.s3fs"),
}


def migrations_of(database: Database) -> tuple[int, int]:
    """How many migrations it has had, and how many it lacks. Refuses one from a newer release."""
    try:
        loader = MigrationLoader(database)
    except DatabaseError as error:
        raise ImproperlyConfigured(f"Cannot open the MetaDB: {error}") from error
    applied, shipped = set(loader.applied_migrations), set(loader.disk_migrations)
    if applied - shipped:
        raise ImproperlyConfigured("This catalogue was written by a newer release of RBIR. Upgrade RBIR.")
    return len(applied), len(shipped - applied)


def refuse_network_share() -> None:
    """SQLite's write-ahead log needs memory and locks that a share does not give, and is corrupted there."""
    if connection.vendor != "sqlite":
        return
    folder = Path(connection.settings_dict["NAME"]).resolve().parent
    # Of two mounts on one folder, the later hides the earlier.
    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    kind = next((kinds[above] for above in (folder, *folder.parents) if above in kinds), "")
    if kind in NETWORK_FILE_SYSTEMS:
        raise ImproperlyConfigured(
            f"The data folder {folder} is on a network share ({kind}), where SQLite is not safe. Set "
            "RBIR_DATA_DIR to a folder on a local disk. The photos can stay on the share."
        )


def use_write_ahead_log() -> None:
    """Readers then never wait for a writer. The mode stays with the file."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA journal_mode=WAL")


def _refuse_moved() -> None:
    """Without its variable, an installation that has moved would seem to have lost every photo."""
    if connection.vendor == "sqlite":
        file = Path(connection.settings_dict["NAME"])
        if file.with_name(MOVED).exists() and not (file.exists() and file.stat().st_size):
            raise ImproperlyConfigured(
                f"The catalogue of {file.parent} has moved to PostgreSQL. Set RBIR_DATABASE_URL."
            )


def _refuse_unmoved() -> None:
    """New tables would hide every photo, and stand in the way of the move."""
    file = settings.DATA_DIR / SQLITE_FILE
    if connection.vendor != "sqlite" and file.exists() and file.stat().st_size:
        raise ImproperlyConfigured(
            f"The PostgreSQL database is empty, and {file} holds a catalogue. Take it along with "
            "`rbir move_to_postgresql`, or start afresh with another RBIR_DATA_DIR."
        )


@contextmanager
def migrating() -> Iterator[None]:
    """One process at a time, of all hosts. The lock goes with its holder."""
    if connection.vendor == "sqlite":
        with FileLock(settings.DATA_DIR / "migrate.lock"):
            yield
        return
    connection.cursor().execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
    try:
        yield
    finally:
        connection.close()


def prepare_database() -> None:
    refuse_network_share()
    _refuse_moved()
    database = connections["default"]
    if not migrations_of(database)[1]:
        return
    with migrating():
        applied, lacking = migrations_of(database)  # Another process may have been first.
        if applied and lacking and database.vendor == "sqlite":
            _back_up(applied)
        if not applied:
            _refuse_unmoved()
        use_write_ahead_log()
        call_command("migrate", verbosity=0)


def _back_up(applied: int) -> None:
    # Named by the schema, so that a service which restarts on a failing upgrade does not fill the disk.
    path = settings.DATA_DIR / f"metadb-before-upgrade-{applied}.sqlite3"
    logger.warning("Upgrading the catalogue. A copy of it as it was is kept as %s.", path)
    try:
        snapshots.save(path)
    except (OSError, OperationalError) as error:
        raise ImproperlyConfigured(
            f"The catalogue was not upgraded, because {path} could not be written: {error}"
        ) from error
