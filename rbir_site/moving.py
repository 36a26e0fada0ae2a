"""Moves a data folder's catalogue from SQLite to PostgreSQL. Media and index files stay as they are."""

from django.conf import settings
from django.core.management import CommandError
from django.db import DatabaseError, OperationalError, connection
from django.db.backends.base.base import BaseDatabaseWrapper as Database

from catalog import media, snapshots
from catalog.database import MOVED, SQLITE_FILE, migrating, migrations_of, prepare_database
from catalog.paths import readable


def move_to_postgresql() -> None:
    file = settings.DATA_DIR / SQLITE_FILE
    if connection.vendor != "postgresql":
        raise CommandError("Set RBIR_DATABASE_URL to the empty PostgreSQL database that is to be filled.")
    if not file.exists():
        raise CommandError(f"There is no SQLite catalogue in {readable(file.parent)}. See RBIR_DATA_DIR.")
    migrations_of(connection)
    with snapshots.opened(file, writable=True) as source, migrating():
        if connection.introspection.table_names():
            raise CommandError(
                "That database has tables already, and is never overwritten. Name an empty one."
            )
        _shut_others_out(source)
        migrations_of(source)
        try:
            snapshots.load(source)
        except (DatabaseError, ValueError) as error:  # The latter for text that PostgreSQL cannot hold.
            raise CommandError(f"The move failed, and nothing was changed: {error}") from error
        source.cursor().execute("PRAGMA journal_mode=DELETE")  # Folds the write-ahead log into the file.
        # It must not be taken up again by mistake: from now on it is behind the media and the index.
        file.rename(file.with_name(MOVED))
    prepare_database()
    media.claim()  # Before another host takes its own empty folder for the store.


def _shut_others_out(source: Database) -> None:
    """What another process wrote from now on would be lost."""
    try:
        for statement in ("PRAGMA locking_mode=EXCLUSIVE", "BEGIN EXCLUSIVE", "COMMIT"):
            source.cursor().execute(statement)
    except OperationalError as error:
        raise CommandError(f"Stop RBIR and its workers first. SQLite says: {error}.") from error
