"""Where an upload waits while its request is read."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler


class Unstored(UploadedFile):
    """Stands in for an upload that there was no room for."""

    def __init__(self, name: str | None, size: int, cause: str) -> None:
        super().__init__(io.BytesIO(), name, size=size)
        self.cause = cause


class SpoolingHandler(FileUploadHandler):
    """Takes the place of Django's handler for large uploads, which answers a full disk with a crash.

    The file lies in the data folder, since /tmp may be small, and has no name, so a kill leaves nothing.
    """

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        self._cause = ""
        self._spool: BinaryIO = io.BytesIO()
        with self._noting_failure():
            self._spool = TemporaryFile(dir=settings.DATA_DIR)  # noqa: SIM115

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        if not self._cause:
            with self._noting_failure():
                self._spool.write(raw_data)
                self._spool.flush()

    def file_complete(self, file_size: int) -> UploadedFile:
        if self._cause:
            return Unstored(self.file_name, file_size, self._cause)
        self._spool.seek(0)
        return UploadedFile(self._spool, self.file_name, self.content_type, file_size, self.charset)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._cause = str(error.strerror)
            with suppress(OSError):  # Closing flushes, and meets the same.
                self._spool.close()
