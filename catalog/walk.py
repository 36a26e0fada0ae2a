"""Finds the files of a folder, without ever leaving it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from segmentation.decode import IMAGE_SUFFIXES

# Thumbnails, snapshots and bins that NAS and desktop systems keep among people's files.
SYSTEM_FOLDERS = {
    "#recycle",
    "#snapshot",
    "$recycle.bin",
    "@eadir",
    "@recently-snapshot",
    "@recycle",
    "__macosx",
    "lost+found",
    "system volume information",
}
_TYPE_SUFFIX = re.compile(r"\.([a-z][a-z0-9]{1,5}|3gp|3fr|7z)$")


class Found(NamedTuple):
    path: str  # Relative to the root.
    size: int
    mtime_ns: int


def claims_to_be_image(name: str) -> bool:
    return Path(name).suffix.lower() in IMAGE_SUFFIXES


def _may_be_image(name: str) -> bool:
    """A name that gives no type, such as ``scan`` or ``Mr. Jones 1.2``, leaves it to the content."""
    suffix = _TYPE_SUFFIX.search(name.lower())
    return not name.startswith(".") and (suffix is None or suffix.group() in IMAGE_SUFFIXES)


@dataclass
class Walk:
    """Iterate to get the files that may be images. The attributes then tell what was passed over."""

    root: Path
    ours: Path  # The data folder, which may lie inside.
    skipped: int = 0
    unreadable: dict[str, str] = field(default_factory=dict)  # Relative path: cause.

    def __iter__(self) -> Iterator[Found]:
        folders = [""]
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(self.root / folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError as error:
                self.unreadable[folder.rstrip("/")] = str(error.strerror)
                continue
            inner = []
            for entry in entries:
                try:
                    # A linked folder is either inside, and reached by its own name, or not ours to read.
                    if entry.is_dir(follow_symlinks=False):
                        inner += [f"{folder}{entry.name}/"] * self._enters(entry)
                    elif self._takes(entry):
                        stat = entry.stat()
                        yield Found(folder + entry.name, stat.st_size, stat.st_mtime_ns)
                    else:
                        self.skipped += 1
                except OSError as error:
                    self.unreadable[folder + entry.name] = str(error.strerror)
            folders += reversed(inner)

    def _enters(self, entry: os.DirEntry[str]) -> bool:
        hidden = entry.name.startswith(".") or entry.name.lower() in SYSTEM_FOLDERS
        return not hidden and Path(entry.path) != self.ours

    def _takes(self, entry: os.DirEntry[str]) -> bool:
        if not _may_be_image(entry.name):
            return False
        if entry.is_symlink():
            target = Path(os.path.realpath(entry.path))
            return target.is_relative_to(self.root) and target.is_file()
        return entry.is_file()
