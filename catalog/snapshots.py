"""Copies the whole MetaDB to an SQLite file and back, whichever kind of database holds it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from django.db import connection, connections, models, transaction
from django.db.backends.base.base import BaseDatabaseWrapper as Database
from django.db.backends.sqlite3.base import DatabaseWrapper as SQLite
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.utils import ConnectionHandler

_ALIAS = "snapshot"
_ROWS = 500  # A row of vectors is about 25 KB.


@contextmanager
def opened(path: Path, *, writable: bool = False) -> Iterator[Database]:
    """A snapshot as a second database of Django's."""
    name = path.resolve().as_uri() + ("" if writable else "?immutable=1")
    config = ConnectionHandler({"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": name}})
    connections[_ALIAS] = snapshot = SQLite(config.settings["default"], _ALIAS)
    try:
        yield snapshot
    finally:
        snapshot.close()
        del connections[_ALIAS]


def save(path: Path) -> None:
    """Write the MetaDB as it is at one moment. Those who write to it meanwhile do not wait."""
    unfinished = path.with_suffix(".unfinished")
    unfinished.unlink(missing_ok=True)
    unfinished.touch(mode=0o600)
    try:
        if connection.vendor == "sqlite":
            connection.cursor().execute("VACUUM INTO CAST(%s AS TEXT)", [os.fsencode(unfinished)])
        else:
            with opened(unfinished, writable=True) as snapshot, transaction.atomic():
                connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                _copy_rows(connections["default"], snapshot)
        with unfinished.open("rb") as file:
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def load(snapshot: Database) -> None:
    """Fill a MetaDB that has no tables: wholly, or not at all."""
    if connection.vendor == "sqlite":
        snapshot.ensure_connection()
        connection.ensure_connection()
        snapshot.connection.backup(connection.connection)
    else:
        with transaction.atomic():
            _copy_rows(snapshot, connections["default"])
        connection.cursor().execute("ANALYZE")


def _copy_rows(source: Database, target: Database) -> None:
    """The tables are made as the source has them, which may be as an older release made them."""
    loader = MigrationLoader(source)
    applied = list(loader.applied_migrations)
    nodes = loader.graph.node_map
    latest = [
        key for key in applied if not any(c.key in applied and c[0] == key[0] for c in nodes[key].children)
    ]
    tables = MigrationExecutor(target).migrate(latest).apps.get_models(include_auto_created=True)
    with transaction.atomic(target.alias):  # Foreign keys are checked when it ends.
        if target.vendor == "postgresql":  # Migrations make some of them immediate.
            target.cursor().execute("SET CONSTRAINTS ALL DEFERRED")
        for table in tables:
            _copy_table(table, source, target)


def _copy_table(table: type[models.Model], source: Database, target: Database) -> None:
    fields = table._meta.concrete_fields
    for field in fields:
        vars(field).update(auto_now=False, auto_now_add=False)  # These are the migrations' own copies.
    # Migrations may have put rows in.
    target.cursor().execute(f"DELETE FROM {target.ops.quote_name(table._meta.db_table)}")
    rows = table._base_manager.using(source.alias).iterator(_ROWS)
    while chunk := list(islice(rows, _ROWS)):
        table._base_manager.using(target.alias).bulk_create(chunk)
    if isinstance(table._meta.pk, models.AutoField):
        _carry_last_id(table._meta.db_table, str(table._meta.pk.column), source, target)


def _carry_last_id(table: str, column: str, source: Database, target: Database) -> None:
    """The ids of deleted rows stay used: addresses, saved searches and the change log name them."""
    with source.cursor() as cursor:
        if source.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        else:
            cursor.execute("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))", [table, column])
        if not (last := cursor.fetchone()[0]):
            return
    with target.cursor() as cursor:
        if target.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])
        else:
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, column, last])
