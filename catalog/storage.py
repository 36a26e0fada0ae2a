"""The media store, which holds uploaded originals and previews."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage

PARTIAL = ".partial"  # One in each top folder of the store, since those may be on different disks.
ABANDONED_SECONDS = 3600


class AtomicFileStorage(FileSystemStorage):
    """Replaces a file in one step, so that nobody sees half of one. A saved file outlives a power cut."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_overwrite=True, **options)

    def _save(self, name: str, content: File) -> str:
        target, folders = Path(self.path(name)), Path(name).parents
        partial = Path(self.location, *folders[0].parts[:1], PARTIAL, secrets.token_hex(8))
        partial.parent.mkdir(parents=True, exist_ok=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.writelines(content.chunks())
            _sync(partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        for folder in folders:  # Any of them may be new.
            _sync(Path(self.location, folder))
        return name


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def delete_abandoned() -> None:
    """Delete the half-written files that killed writers have left."""
    for partial in Path(settings.MEDIA_ROOT).glob(f"*/{PARTIAL}/*"):
        with suppress(FileNotFoundError):  # Its writer has just finished.
            if partial.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                partial.unlink()
