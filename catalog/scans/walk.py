"""Finds the files of a folder, without ever leaving it."""

import os
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from segmentation.decode import IMAGE_SUFFIXES, RAW_ADVICE, RAW_SUFFIXES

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
_TYPE = re.compile(r"[a-z][a-z0-9]{1,5}|3gp|3fr|7z")
_USUAL = (".jpg", ".JPG", ".heic", ".HEIC", ".jpeg", ".png")  # These need no closer look.

# What is skipped is counted by its suffix, or as one of these.
HIDDEN = "hidden"
NO_FILE = "link or special file"
BESIDE = "RAW beside its JPEG"


def storable(time_ns: int) -> int:
    """A database's integers end at the years 1677 and 2262, and file systems' times do not."""
    return max(-(2**63), min(time_ns, 2**63 - 1))


class Found(NamedTuple):
    path: str  # Relative to the root.
    size: int
    mtime_ns: int
    ctime_ns: int

    def stored(self) -> "Found":
        """As a row would hold it. A walk leaves this to those few files that match no row."""
        return Found(self.path, self.size, storable(self.mtime_ns), storable(self.ctime_ns))


def claims_to_be_image(name: str) -> bool:
    return Path(name).suffix.lower() in IMAGE_SUFFIXES


def shot_of(path: str) -> tuple[str, str, bool]:
    """The folder and stem that a RAW shares with its JPEG, and whether this is the RAW."""
    folder, _, name = path.rpartition("/")
    stem, _, ending = name.lower().rpartition(".")
    return folder, stem or name, f".{ending}" in RAW_SUFFIXES


@lru_cache(1024)
def _suffix(ending: str) -> str:
    """An ending that gives no type, as in ``Mr. Jones 1.2``, leaves it to the content."""
    ending = ending.lower()
    return f".{ending}" if f".{ending}" in IMAGE_SUFFIXES or _TYPE.fullmatch(ending) else ""


def raw_advice(skipped: Iterable[str]) -> str:
    """How to have them read, if camera RAW is among the skipped types."""
    return RAW_ADVICE if (RAW_SUFFIXES - IMAGE_SUFFIXES).intersection(skipped) else ""


def _is_passed_by(folder: str) -> bool:
    return folder.startswith(".") or folder.lower() in SYSTEM_FOLDERS


def _suffix_of(path: str) -> str:
    _, dot, ending = path.rpartition("/")[2].rpartition(".")
    return dot and _suffix(ending)


def skip_causes(paths: Iterable[str]) -> dict[str, str]:
    """Which of these relative paths a walk would skip for their names, and why."""
    suffixes = {path: _suffix_of(path) for path in paths}
    causes = {}
    for path, suffix in suffixes.items():
        *folders, name = path.split("/")
        if name.startswith(".") or any(map(_is_passed_by, folders)):
            causes[path] = "A hidden or system file."
        elif suffix and suffix not in IMAGE_SUFFIXES:
            causes[path] = RAW_ADVICE if suffix in RAW_SUFFIXES else f"A {suffix} file is not a photo."
    developed = {shot_of(path) for path, suffix in suffixes.items() if suffix and path not in causes}
    for path, suffix in suffixes.items():
        if suffix in RAW_SUFFIXES and (*shot_of(path)[:2], False) in developed:
            causes[path] = f"A {BESIDE}."
    return causes


def _device(descriptor: int) -> int:
    return os.fstat(descriptor).st_dev


@dataclass
class Walk:
    """Iterate to get the files that may be images. The attributes then tell what was passed over."""

    root: Path
    ours: Path  # The data folder, which may lie inside.
    broken: Container[Found] = ()  # These give no image, so they do not stand for the RAW beside them.
    media: Path | None = None  # So may the media store.
    skipped: Counter[str] = field(default_factory=Counter)  # By type.
    unreadable: dict[str, str] = field(default_factory=dict)  # Relative path: cause.
    mounts: set[str] = field(default_factory=set)  # Folders on another device than their parents.
    bare: set[str] = field(default_factory=set)  # Folders with nothing but hidden entries.

    def __iter__(self) -> Iterator[Found]:
        folders: list[tuple[str, int | None]] = [("", None)]
        while folders:
            folder, outer_device = folders.pop()
            try:
                # With a descriptor, each stat looks up one name and not the whole path.
                descriptor = os.open(self.root / folder, os.O_RDONLY | os.O_DIRECTORY)
                try:
                    device = _device(descriptor)
                    files, inner = self._list(descriptor, f"{folder}/" if folder else "")
                finally:
                    os.close(descriptor)
            except OSError as error:
                self.unreadable[folder] = str(error.strerror)
                continue
            if outer_device not in (None, device):
                self.mounts.add(folder)
            folders += [(path, device) for path in reversed(inner)]
            yield from files

    def _list(self, descriptor: int, prefix: str) -> tuple[list[Found], list[str]]:
        """One folder's files and folders. A rescan spends most of its time in this loop."""
        with os.scandir(descriptor) as listing:
            entries = sorted(listing, key=attrgetter("name"))
        if all(entry.name[0] == "." for entry in entries):
            self.bare.add(prefix[:-1])
        files, raws, inner = [], [], []
        make = tuple.__new__  # Twice as quick as calling Found.
        for entry in entries:
            name = entry.name
            try:
                if not (name.endswith(_USUAL) and name[0] != "." and entry.is_file(follow_symlinks=False)):
                    # A linked folder is either inside, and reached by its own name, or not ours to read.
                    if entry.is_dir(follow_symlinks=False):
                        inner += [prefix + name] * self._enters(prefix, name)
                        continue
                    if kind := self._skipped_as(entry, prefix):
                        self.skipped[kind] += 1
                        continue
                    if (suffix := _suffix_of(name)) in RAW_SUFFIXES:
                        raws.append((entry, suffix))
                        continue
                stat = entry.stat()
                files.append(make(Found, (prefix + name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)))
            except OSError as error:
                self._passed_over(prefix + name, error)
        if raws:
            files += self._lone_raws(raws, files, prefix)
        return files, inner

    def _skipped_as(self, entry: os.DirEntry[str], prefix: str) -> str:
        if entry.name[0] == ".":
            return HIDDEN
        suffix = _suffix_of(entry.name)
        if suffix and suffix not in IMAGE_SUFFIXES and suffix not in RAW_SUFFIXES:
            return suffix
        is_file = entry.is_file(follow_symlinks=False) or self._leads_inside(prefix + entry.name)
        return "" if is_file else NO_FILE

    def _lone_raws(
        self, raws: list[tuple[os.DirEntry[str], str]], others: list[Found], prefix: str
    ) -> list[Found]:
        developed = {
            shot_of(item.path)[1]
            for item in others
            if _suffix_of(item.path) and not (self.broken and item.stored() in self.broken)
        }
        lone = []
        for entry, suffix in raws:
            if shot_of(entry.name)[1] in developed:
                self.skipped[BESIDE] += 1
            elif suffix not in IMAGE_SUFFIXES:
                self.skipped[suffix] += 1
            else:
                try:
                    stat = entry.stat()
                    lone.append(Found(prefix + entry.name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
                except OSError as error:
                    self._passed_over(prefix + entry.name, error)
        return lone

    def _passed_over(self, path: str, error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):  # That one went since its folder was listed.
            self.unreadable[path] = str(error.strerror)

    def _enters(self, prefix: str, name: str) -> bool:
        is_ours = (
            own and name == own.name and self.root / prefix / name == own for own in (self.ours, self.media)
        )
        return not (_is_passed_by(name) or any(is_ours))

    def _leads_inside(self, path: str) -> bool:
        target = Path(os.path.realpath(self.root / path))
        return target.is_relative_to(self.root) and target.is_file()
