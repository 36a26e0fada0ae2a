"""Backups: a snapshot of the MetaDB, the part of the media store that cannot be made again, and checksums."""

import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db import DatabaseError, connection
from tqdm import tqdm

from catalog import media, snapshots
from catalog.database import migrations_of, prepare_database, refuse_network_share, use_write_ahead_log
from catalog.models import Library, content_hash
from catalog.paths import readable
from search.models import Statistics

METADB = "metadb.sqlite3"
MEDIA = "media"
CHECKSUMS = "SHA256SUMS"  # Written last, so a backup without it was interrupted.
# Working copies are kept although they are derived: search needs them while the originals are offline.
NOT_KEPT = ("large", "visitors")


def back_up(folder: Path) -> None:
    # A scheduled job that lacks the service's settings must not fill the shelf with empty backups.
    if not (migrations_of(connection)[0] and Library.objects.exists()):
        raise CommandError(
            f"There is nothing to back up in {readable(settings.DATA_DIR)}. "
            "Are RBIR_DATA_DIR and RBIR_DATABASE_URL those of the server?"
        )
    if fault := media.fault():  # An unmounted share would give a backup without the uploads.
        raise CommandError(fault)
    _refuse_destination(folder)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / MEDIA).mkdir(mode=0o700)
    except OSError as error:
        raise CommandError(f"Cannot write to {readable(folder)}: {error.strerror}.") from error
    sums: dict[str, str] = {}
    try:
        # A file is stored before its row and deleted after it. The first pass catches those that are
        # deleted just after the snapshot, and the second those that came just before it.
        _copy_media(folder, sums)
        snapshots.save(folder / METADB)
        _copy_media(folder, sums)
        sums[METADB] = _checksum(folder / METADB)
        os.sync()
        with (folder / CHECKSUMS).open("w", encoding="utf-8") as file:
            file.writelines(f"{digest}  {name}\n" for name, digest in sums.items())
            file.flush()
            os.fsync(file.fileno())
    except (OSError, DatabaseError) as error:
        # What is there is of no use, and may be filling the disk.
        shutil.rmtree(folder / MEDIA, ignore_errors=True)
        for name in (METADB, CHECKSUMS):
            (folder / name).unlink(missing_ok=True)
        raise CommandError(f"The backup failed, and nothing was kept: {error}") from error


def _refuse_destination(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and next(folder.iterdir(), None) is None):
        raise CommandError(f"{readable(folder)} is already there. Name a new or empty folder.")
    roots = Library.objects.filter(kind=Library.Kind.FOLDER).values_list("root", flat=True)
    for root in [*roots, settings.MEDIA_ROOT]:
        if folder.resolve().is_relative_to(root):
            raise CommandError(
                f"{readable(folder)} is inside {readable(root)}, where it would be taken for photos. "
                "Name a folder outside it."
            )


def _stored_names(folder: str = "") -> Iterator[str]:
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    yield from (folder + name for name in files if not name.startswith("."))
    for name in folders:
        if folder + name not in NOT_KEPT and not name.startswith("."):
            yield from _stored_names(f"{folder}{name}/")


def _copy_media(folder: Path, sums: dict[str, str]) -> None:
    names = [name for name in _stored_names() if f"{MEDIA}/{name}" not in sums]
    for name in tqdm(names, desc="Copying", unit="file", delay=1, disable=None):
        try:
            stored = default_storage.open(name, "rb")
        except FileNotFoundError:  # Deleted since it was listed.
            continue
        path = folder / MEDIA / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with stored, path.open("wb") as copy:
            shutil.copyfileobj(stored, copy)
        sums[f"{MEDIA}/{name}"] = _checksum(path)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return content_hash(file)


def restore(folder: Path) -> None:
    """Put a backup into an installation that has no catalogue. The index is then for `catch_up` to build."""
    refuse_network_share()
    migrations_of(connection)
    if connection.introspection.table_names():
        raise CommandError(
            "There is a catalogue here already, and a restore never overwrites one. Set RBIR_DATA_DIR to a "
            "new folder and, with PostgreSQL, RBIR_DATABASE_URL to an empty database."
        )
    try:
        names = _verified_names(folder)
        with snapshots.opened(folder / METADB) as snapshot:
            migrations_of(snapshot)
            # The rows come last and at once, so that an interrupted restore can be run again.
            for name in tqdm(names - {METADB}, desc="Copying", unit="file", delay=1, disable=None):
                with (folder / name).open("rb") as file:
                    default_storage.save(name.removeprefix(f"{MEDIA}/"), File(file))
            snapshots.load(snapshot)
    except (OSError, DatabaseError) as error:
        raise CommandError(f"The restore failed, and can be run again: {error}") from error
    use_write_ahead_log()
    prepare_database()
    # Index files on any host may have followed the log further than this backup, along another history.
    for pk in Statistics.objects.values_list("pk", flat=True):
        Statistics.objects.filter(pk=pk).update(key=uuid.uuid4())


def _verified_names(folder: Path) -> set[str]:
    listing = folder / CHECKSUMS
    lines = listing.read_text("utf-8", "replace").splitlines() if listing.exists() else []
    sums = {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    if METADB not in sums:  # Its line is the last.
        raise CommandError(
            f"{readable(folder)} is not a finished backup: {CHECKSUMS} is missing or cut short."
        )
    for name, digest in tqdm(sums.items(), desc="Checking", unit="file", delay=1, disable=None):
        if not (folder / name).is_file() or _checksum(folder / name) != digest:
            raise CommandError(
                f"The backup is damaged: {name} is missing or has changed. Nothing was restored."
            )
    return set(sums)
