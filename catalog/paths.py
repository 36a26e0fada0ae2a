"""File names are bytes, and not always UTF-8. The MetaDB keeps the bytes and shows text."""

import os
import re
from pathlib import Path
from typing import Any

from django.db import models


def readable(path: str | os.PathLike[str]) -> str:
    """The path as text that can be stored and shown: a stray byte becomes ``\\xe9``."""
    return os.fsencode(path).decode(errors="backslashreplace")


def typed_path(text: str | Path) -> Path:
    """A path as a person typed it. Unlike Path.expanduser, this takes ``~draft.png`` for a file's name."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def printable(name: str) -> str:
    """The name with no control character that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found.group())[1:-1], name)


class PathField(models.Field):
    """A path as `os` gives it, stored as its bytes."""

    def get_internal_type(self) -> str:
        return "BinaryField"

    def get_prep_value(self, value: str) -> bytes:
        return os.fsencode(value)

    def from_db_value(self, value: bytes | memoryview | None, *_: Any) -> str | None:
        return None if value is None else os.fsdecode(bytes(value))
