"""What the data folder's parts take, at a cost that does not grow with the collection."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import connection

from catalog.previews import SIDES

SHARDS = 256  # The media store spreads files by the first byte of their content's hash.
SAMPLE_FILES = 1_000


def parts() -> dict[str, int]:
    """Bytes by part. Past `SAMPLE_FILES` files, a folder of the media store is estimated."""
    media = Path(settings.MEDIA_ROOT)
    ours = {"MetaDB": _database_bytes(), "Index files": sum(_sizes(settings.DATA_DIR / "index"))}
    if settings.STORAGE:  # It would take a request for each file.
        return ours
    return ours | {
        "Previews": sum(_sharded_bytes(media / size) for size in SIDES),
        "Uploads": _sharded_bytes(media / "uploads"),
    }


def _database_bytes() -> int:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()")
        else:
            cursor.execute("SELECT pg_database_size(current_database())")
        return cursor.fetchone()[0]


def _sizes(folder: Path) -> Iterator[int]:
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # Writers go on meanwhile.
                yield os.stat(f"{parent}/{name}").st_size  # noqa: PTH116  A third of a Path's time.


def _sharded_bytes(folder: Path) -> int:
    """Hashes are uniform, so the first shards are a fair sample."""
    sizes: list[int] = []
    shards = 0
    while shards < SHARDS and len(sizes) < SAMPLE_FILES:
        sizes += _sizes(folder / f"{shards:02x}")
        shards += 1
    return sum(sizes) * SHARDS // shards
