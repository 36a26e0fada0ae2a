"""The MetaDB. Everything else on disk, but for uploaded originals, is derived from it."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, Self, cast

import numpy as np
from django.core.files.storage import default_storage
from django.db import models
from django.utils import timezone

from catalog.paths import PathField, readable
from segmentation import ree, regions


def content_hash(file: BinaryIO) -> str:
    """SHA-256 of an open file, which is left at its start."""
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    return digest


class Library(models.Model):
    """A place that photos come from, and the presets that they are indexed with."""

    class Kind(models.TextChoices):
        FOLDER = "folder"
        UPLOADS = "uploads"
        SAMPLES = "samples"

    kind = models.CharField(max_length=10, choices=Kind, default=Kind.FOLDER)
    root = PathField(unique=True, editable=False)  # For uploads, a folder of the media store.
    presets = models.JSONField(default=list)

    class Meta:
        verbose_name_plural = "libraries"

    def __str__(self) -> str:
        return readable(self.root) if self.kind == self.Kind.FOLDER else self.get_kind_display()

    def add_presets(self, presets: Iterable[str]) -> bool:
        """Returns whether any was new."""
        grown = list(dict.fromkeys([*self.presets, *presets]))
        if grown == self.presets:
            return False
        self.presets = grown
        self.save(update_fields=["presets"])
        return True

    def is_offline(self) -> bool:
        """Whether the folder is gone or bare, as the mount point of an unmounted share is."""
        if self.kind == self.Kind.UPLOADS:
            return False
        try:
            with os.scandir(self.root) as entries:
                return next(entries, None) is None
        except OSError:
            return True


class File(models.Model):
    class Status(models.TextChoices):
        QUEUED = "queued"
        INDEXED = "indexed"
        UNCHANGED = "unchanged"  # Touched since it was indexed, but the content is the same.
        DUPLICATE = "duplicate"
        SKIPPED = "skipped"
        FAILED = "failed"
        UNREADABLE = "unreadable"  # The fault may not be the file's, so each import tries again.

    FAILURES = (Status.FAILED, Status.UNREADABLE)

    library = models.ForeignKey(Library, models.CASCADE, related_name="files")
    path = PathField(editable=False)  # Relative to the library's root.
    name = models.TextField()  # The path as people see it.
    size = models.BigIntegerField()
    mtime_ns = models.BigIntegerField(editable=False)
    content_hash = models.CharField(max_length=64, blank=True, db_index=True)
    # What it held before it was overwritten, until the tags of that content have been handed on.
    former_hash = models.CharField(max_length=64, blank=True, editable=False)
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED, db_index=True)
    cause = models.TextField(blank=True)
    missing = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["library", "path"], name="one_file_per_path")]
        indexes = [
            models.Index(
                fields=["former_hash"], condition=~models.Q(former_hash=""), name="overwritten_files"
            )
        ]

    def __str__(self) -> str:
        return self.name

    def open(self) -> BinaryIO:
        """The original, for reading."""
        location = Path(self.library.root, self.path)
        if self.library.kind == Library.Kind.UPLOADS:
            return cast(BinaryIO, default_storage.open(str(location), "rb"))
        return location.open("rb")


class ImageQuerySet(models.QuerySet["Image"]):
    def visible(self) -> Self:
        return self.filter(file__isnull=False)


class Image(models.Model):
    """One page of one content, however many files hold it."""

    content_hash = models.CharField(max_length=64)
    page = models.PositiveIntegerField(default=0)
    width = models.PositiveIntegerField()  # Of the original, upright.
    height = models.PositiveIntegerField()
    fingerprint = models.BinaryField()  # A tiny thumbnail, to find near-duplicates by.
    taken_at = models.DateTimeField(null=True, db_index=True, help_text="As the camera's clock showed it.")
    embedded_keywords = models.JSONField(default=list)
    # The file that names it. While all its files are missing there is none, and the image is hidden.
    file = models.ForeignKey(File, models.SET_NULL, null=True, related_name="images")

    objects = ImageQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["content_hash", "page"], name="one_image_per_page")]

    def __str__(self) -> str:
        name = self.file.name if self.file else f"Image {self.pk}"
        return f"{name}, page {self.page + 1}" if self.page else name


class Tag(models.Model):
    MAX_LENGTH = 60

    name = models.CharField(max_length=MAX_LENGTH)
    key = models.BinaryField(unique=True)

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def key_of(name: str) -> bytes:
        """Names that differ only in case, spacing or normal form are one tag."""
        return " ".join(unicodedata.normalize("NFD", name).casefold().split()).encode(errors="replace")


class Tagging(models.Model):
    tag = models.ForeignKey(Tag, models.CASCADE, related_name="taggings", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="taggings")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tag", "image"], name="one_tagging_per_image")]

    def __str__(self) -> str:
        return f"Tag {self.tag_id} on image {self.image_id}"


class Keyword(models.Model):
    """A word that a visible image is found by. Derived: see `catalog.lookups`."""

    word = models.BinaryField()
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")

    class Meta:
        indexes = [models.Index(fields=["word", "image"], name="images_by_word")]

    def __str__(self) -> str:
        return bytes(self.word).decode()


class Placement(models.Model):
    """A folder that holds a visible image, at any depth. Derived: see `catalog.lookups`."""

    parent = models.BinaryField()  # A digest of the path above the folder.
    name = models.BinaryField()
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")

    class Meta:
        indexes = [models.Index(fields=["parent", "name", "image"], name="images_by_folder")]

    def __str__(self) -> str:
        return bytes(self.name).decode()


class RegionMap(models.Model):
    image = models.ForeignKey(Image, models.CASCADE, related_name="region_maps")
    segmenter = models.CharField(max_length=40)
    version = models.PositiveIntegerField()
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    spans = models.BinaryField()  # The region tree: each region's range of leaves, as uint16 pairs.
    geometry = models.BinaryField()  # Each region's box, area and centroid, as seven float32.
    ree = models.BinaryField()  # The leaves, as REE1.0.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["image", "segmenter", "version"], name="one_map_per_segmenter")
        ]

    def __str__(self) -> str:
        return f"{self.segmenter} regions of image {self.image_id}"

    @classmethod
    def pack(cls, image: Image, region_map: regions.RegionMap, segmenter: str, version: int) -> Self:
        height, width = region_map.labels.shape
        return cls(
            image=image,
            segmenter=segmenter,
            version=version,
            width=width,
            height=height,
            spans=region_map.spans.astype("<u2").tobytes(),
            geometry=region_map.geometry().astype("<f4").tobytes(),
            ree=ree.encode(region_map.labels),
        )

    def unpack(self) -> regions.RegionMap:
        return regions.RegionMap(ree.decode(bytes(self.ree), self.width, self.height), self.span_array())

    def span_array(self) -> np.ndarray:
        return np.frombuffer(self.spans, "<u2").reshape(-1, 2)

    def geometry_array(self) -> np.ndarray:
        return np.frombuffer(self.geometry, "<f4").reshape(-1, 7)


class Space(models.Model):
    """The vectors that can be compared with each other: one feature over one segmenter's regions."""

    segmenter = models.CharField(max_length=40)
    segmenter_version = models.PositiveIntegerField()
    feature = models.CharField(max_length=200)
    feature_version = models.PositiveIntegerField()
    dtype = models.CharField(max_length=4)
    size = models.PositiveIntegerField()
    is_static = models.BooleanField(help_text="Whether every image has the same regions.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["segmenter", "segmenter_version", "feature", "feature_version"],
                name="one_space_per_version",
            )
        ]

    def __str__(self) -> str:
        return f"{self.segmenter}{self.segmenter_version}-{self.feature}{self.feature_version}"

    def pack(self, vectors: np.ndarray) -> bytes:
        """(regions, size) vectors, region by region: a floatvec, or after their count a dynfloatvec."""
        return (vectors if self.is_static else np.append(len(vectors), vectors)).astype(self.dtype).tobytes()

    def unpack(self, data: bytes | memoryview) -> np.ndarray:
        values = np.frombuffer(data, self.dtype)[0 if self.is_static else 1 :]
        return values.reshape(-1, self.size).astype(np.float32)

    def unpack_map(self, data: bytes | memoryview) -> np.ndarray:
        """A feature vector map, (rows, columns, size), which was packed row by row."""
        values = np.frombuffer(data, self.dtype)
        return values[1:].reshape(int(values[0]), -1, self.size)


class Vectors(models.Model):
    """An image's feature, region by region, before any normalisation."""

    image = models.ForeignKey(Image, models.CASCADE, related_name="vectors")
    space = models.ForeignKey(Space, models.CASCADE, related_name="vectors", db_index=False)
    data = models.BinaryField()

    class Meta:
        verbose_name_plural = "vectors"
        constraints = [models.UniqueConstraint(fields=["space", "image"], name="one_row_per_space")]

    def __str__(self) -> str:
        return f"Vectors of image {self.image_id}"


class Job(models.Model):
    """A file that waits to be indexed. The row goes when the work is committed."""

    class Priority(models.IntegerChoices):
        UPLOAD = 1
        IMPORT = 2
        REINDEX = 3

    file = models.OneToOneField(File, models.CASCADE, primary_key=True)
    priority = models.PositiveSmallIntegerField(choices=Priority)
    force = models.BooleanField(default=False, help_text="Extract even what is already stored.")
    attempts = models.PositiveSmallIntegerField(default=0)
    holder = models.CharField(max_length=300, blank=True, db_index=True)
    free_at = models.DateTimeField(default=timezone.now, db_index=True)  # When the lease or pause ends.
    pause = models.TextField(blank=True, help_text="Why the job was put off.")

    class Meta:
        indexes = [
            models.Index(fields=["priority", "file"], name="jobs_in_order"),
            models.Index(fields=["file"], condition=~models.Q(pause=""), name="paused_jobs"),
        ]

    def __str__(self) -> str:
        return f"Index file {self.file_id}"


class Change(models.Model):
    """The change log, compacted: the number of the latest change to an image in a space."""

    space = models.ForeignKey(Space, models.CASCADE, related_name="changes", db_index=False)
    image_id = models.BigIntegerField()  # No foreign key: a deletion is a change too.
    number = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["space", "image_id"], name="one_change_per_image")]
        indexes = [models.Index(fields=["space", "number"], name="changes_in_order")]

    def __str__(self) -> str:
        return f"Change {self.number}"


class Counter(models.Model):
    """The one row that log numbers come from. PostgreSQL commits sequence ids out of order."""

    number = models.BigIntegerField(default=0)
    worked_at = models.DateTimeField(default=timezone.now)  # When a worker last finished a batch.

    def __str__(self) -> str:
        return str(self.number)

    @classmethod
    def row(cls) -> "Counter":
        return cls.objects.get_or_create(pk=1)[0]
