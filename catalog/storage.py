"""The media store, which holds uploaded originals and previews."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.files import File
from django.core.files.storage import FileSystemStorage, Storage
from django.utils.module_loading import import_string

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


class AdaptedStorage(Storage):
    """Makes any backend behave as a folder does, so that nothing else need know which it is.

    Saving replaces, an open file is a local one, and every failure is an OSError: for an absent file,
    FileNotFoundError.
    """

    def __init__(self, backend: str, options: dict[str, Any]) -> None:
        try:
            self._backend: Storage = import_string(backend)(**options)
        except (ImportError, TypeError, ImproperlyConfigured) as error:
            raise ImproperlyConfigured(f"RBIR_STORAGE={backend} cannot be used: {error}") from error

    @contextmanager
    def _as_os_errors(self, name: str = "") -> Iterator[None]:
        try:
            try:
                yield
            except Exception as error:
                if name and not self._backend.exists(name):
                    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name) from error
                raise
        except Exception as error:
            if isinstance(error, OSError) and error.strerror:
                raise
            # Pages show `strerror`, and the backend's own words may name its hosts and keys.
            raise OSError(errno.EIO, f"the storage gave {type(error).__name__}", str(error)) from error

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: File) -> str:
        with self._as_os_errors():
            if self._backend.get_available_name(name) != name:
                self._backend.delete(name)
            content.seek(0)
            if (saved := self._backend.save(name, content)) != name:
                self._backend.delete(saved)  # Another writer was first, and a name stands for its content.
        return name

    def _open(self, name: str, mode: str = "rb") -> File:
        """Fetched at once, or a broken connection would be taken for a broken photo."""
        copy = TemporaryFile(dir=settings.DATA_DIR)  # noqa: SIM115
        try:
            with self._as_os_errors(name), self._backend.open(name, mode) as stored:
                shutil.copyfileobj(stored, copy)
        except OSError:
            copy.close()
            raise
        copy.seek(0)
        return File(copy, name)

    def exists(self, name: str) -> bool:
        with self._as_os_errors():
            return self._backend.exists(name)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), self._as_os_errors(name):
            self._backend.delete(name)

    def listdir(self, path: str) -> tuple[list[str], list[str]]:
        with self._as_os_errors():
            return self._backend.listdir(path)

    def size(self, name: str) -> int:
        with self._as_os_errors(name):
            return self._backend.size(name)

    def get_modified_time(self, name: str) -> datetime:
        with self._as_os_errors(name):
            return self._backend.get_modified_time(name)


def free_bytes() -> int | None:
    """On the media store's disk, if it has one apart from the data folder's."""
    with suppress(OSError):  # It is made when it is first needed.
        if (
            not settings.STORAGE
            and Path(settings.MEDIA_ROOT).stat().st_dev != settings.DATA_DIR.stat().st_dev
        ):
            return shutil.disk_usage(settings.MEDIA_ROOT).free
    return None


def delete_abandoned() -> None:
    """Delete the half-written files that killed writers have left."""
    for partial in Path(settings.MEDIA_ROOT).glob(f"*/{PARTIAL}/*"):
        with suppress(FileNotFoundError):  # Its writer has just finished.
            if partial.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                partial.unlink()
