"""Libraries, and the files in them."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, cast
from uuid import uuid4

from django.core.files.storage import default_storage
from django.db import models
from django.utils import timezone

from catalog import clock
from catalog.paths import PathField, readable


def content_hash(file: BinaryIO) -> str:
    """SHA-256 of an open file, which is left at its start."""
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    return digest


def _is_bare(folder: str | Path) -> bool:
    with os.scandir(folder) as entries:
        return all(entry.name.startswith(".") for entry in entries)


class Library(models.Model):
    """A place that photos come from, and the presets that they are indexed with."""

    class Kind(models.TextChoices):
        FOLDER = "folder"
        UPLOADS = "uploads"
        SAMPLES = "samples"

    kind = models.CharField(max_length=10, choices=Kind, default=Kind.FOLDER)
    root = PathField(unique=True, editable=False)  # For uploads, a folder of the media store.
    presets = models.JSONField(default=list)
    asked_presets = models.JSONField(default=list, editable=False)  # The next scan turns them on, given room.
    mounts = models.JSONField(default=list, editable=False)  # Folders inside that were shares of their own.
    scan_asked = models.BooleanField(default=False, editable=False)
    # A scan's lease. A holder whose lease has run out was interrupted, and the scan is due again.
    scan_holder = models.CharField(max_length=32, blank=True, editable=False)
    scan_free_at = models.DateTimeField(default=timezone.now, editable=False)
    scanned_at = models.DateTimeField(null=True, editable=False)
    scan_report = models.JSONField(default=dict, editable=False)  # A `catalog.scans.leases.Report`.

    class Meta:
        verbose_name_plural = "libraries"

    def __str__(self) -> str:
        return readable(self.root) if self.kind == self.Kind.FOLDER else self.get_kind_display()

    def add_presets(self, presets: Iterable[str]) -> None:
        self.presets = list(dict.fromkeys([*self.presets, *presets]))
        self.save(update_fields=["presets"])

    @property
    def is_scanning(self) -> bool:
        return bool(self.scan_holder) and self.scan_free_at > clock.now()

    def is_offline(self) -> bool:
        """Whether the folder is gone or bare, as the mount point of an unmounted share is."""
        if self.kind == self.Kind.UPLOADS:
            return False
        try:
            return _is_bare(self.root)
        except OSError:
            return True

    def unmounted_share(self, path: str) -> str:
        """The folder above this path that was a mount point and is now bare, if there is one."""
        for share in self.mounts:
            folder = Path(self.root, share)
            with suppress(OSError):
                if path.startswith(f"{share}/") and _is_bare(folder) and not folder.is_mount():
                    return share
        return ""


class File(models.Model):
    class Status(models.TextChoices):
        QUEUED = "queued"
        INDEXED = "indexed"
        UNCHANGED = "unchanged"  # Touched since it was indexed, but the content is the same.
        DUPLICATE = "duplicate"
        SKIPPED = "skipped"
        FAILED = "failed"
        UNREADABLE = "unreadable"  # The fault may not be the file's, so each import tries again.

    SETTLED = (Status.INDEXED, Status.UNCHANGED, Status.DUPLICATE)
    FAILURES = (Status.FAILED, Status.UNREADABLE)

    library = models.ForeignKey(Library, models.CASCADE, related_name="files")
    path = PathField(editable=False)  # Relative to the library's root.
    name = models.TextField()  # The path as people see it.
    size = models.BigIntegerField()
    mtime_ns = models.BigIntegerField(editable=False)
    ctime_ns = models.BigIntegerField(default=0, editable=False)  # Betrays an edit that kept the other two.
    content_hash = models.CharField(max_length=64, blank=True, db_index=True)
    # What it held before it was overwritten, until the tags of that content have been handed on.
    former_hash = models.CharField(max_length=64, blank=True, editable=False)
    # The fields down to `likeness` also serve `catalog.inheritance` alone.
    former_size = models.BigIntegerField(null=True, editable=False)
    changed_at = models.DateTimeField(null=True, editable=False)  # When a scan saw the overwrite.
    held_since = models.DateTimeField(null=True, editable=False)  # When its content was first read here.
    likeness = models.BigIntegerField(null=True, editable=False, db_index=True)  # Digest of name and look.
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED, db_index=True)
    cause = models.TextField(blank=True)
    missing = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["library", "path"], name="one_file_per_path")]
        indexes = [
            models.Index(
                fields=["former_hash"], condition=~models.Q(former_hash=""), name="overwritten_files"
            ),
            models.Index(fields=["library", "missing", "status"], name="files_by_state"),
            models.Index(fields=["size", "status"], name="files_by_size"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def parked_path(self) -> str:
        """For a missing content whose path another file has taken. No walk gives two slashes."""
        return f"{self.path}//{uuid4().hex}"

    @property
    def stored_name(self) -> str:
        """An upload's name in the media store. Uploads of the same bytes differ only after a space."""
        return f"{self.library.root}/{self.path.partition(' ')[0]}"

    def open(self) -> BinaryIO:
        """The original, for reading."""
        if self.library.kind == Library.Kind.UPLOADS:
            return cast(BinaryIO, default_storage.open(self.stored_name, "rb"))
        return Path(self.library.root, self.path).open("rb")
