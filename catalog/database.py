"""Makes the MetaDB ready, so that nobody has to run `migrate`."""

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.loader import MigrationLoader
from filelock import FileLock


def _is_behind() -> bool:
    loader = MigrationLoader(connection)
    applied, shipped = set(loader.applied_migrations), set(loader.disk_migrations)
    if applied - shipped:
        raise ImproperlyConfigured("This catalogue was written by a newer release of RBIR. Upgrade RBIR.")
    return bool(shipped - applied)


def prepare_database() -> None:
    try:
        if not _is_behind():
            return
    except OperationalError as error:
        raise ImproperlyConfigured(f"Cannot open the MetaDB: {error}") from error
    with FileLock(settings.DATA_DIR / "migrate.lock"):
        if connection.vendor == "sqlite":
            # Readers then never wait for a writer. The mode stays with the file.
            with connection.cursor() as cursor:
                cursor.execute("PRAGMA journal_mode=WAL")
        call_command("migrate", verbosity=0)
