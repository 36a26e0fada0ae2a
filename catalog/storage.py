import secrets
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import FileSystemStorage


class AtomicFileStorage(FileSystemStorage):
    """Replaces a file in one step, so that neither a reader nor a killed writer sees half of one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_overwrite=True, **options)

    def _save(self, name: str, content: File) -> str:
        partial = Path(self.path(name)).with_name(f".{secrets.token_hex(8)}")
        partial.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.writelines(content.chunks())
            partial.replace(self.path(name))
        finally:
            partial.unlink(missing_ok=True)
        return name
