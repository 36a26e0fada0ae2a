"""Grows a small real catalogue into an archive of any size, with replicated and perturbed rows.

Django must be set up first. Replicas have working copies and no originals, as on an unmounted share.
"""

import hashlib
import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from django.conf import settings
from django.core.management.color import no_style
from django.db import connection
from django.db.models import Max, Model

from catalog import previews
from catalog.changes import changing
from catalog.chunks import chunks
from catalog.lookups.folders import places_of
from catalog.lookups.words import words_of
from catalog.models import (
    Change,
    Counter,
    File,
    Image,
    Job,
    Keyword,
    Library,
    Placement,
    RegionMap,
    Tag,
    Tagging,
    Vectors,
)
from catalog.spaces import BLOCKS
from segmentation import regions

NOISE = 0.3  # The most by which a value changes, as a share of it.
_FACTORS = 1 << 22  # Each row takes a random stretch of so many, which is quicker than drawing its own.
ALBUM = 80  # Photos in each innermost folder.
TOP_FOLDER = "photos"
COMMON_TAG = "favourite"
TAGS = [COMMON_TAG, *(f"person {number}" for number in range(1, 300))]
SUBJECTS = ["Beach 東京", "Birthday", "Garden", "Harbour", "Market", "Mountains", "Wedding", "Zoo", "Café"]
FIRST_DAY = datetime(2005, 1, 1, tzinfo=UTC)

Row = dict[str, Any]


@dataclass(frozen=True)
class _Source:
    """A real photo's rows."""

    image: Image
    copies: list[Path]  # The working copy, and the other previews that it has.
    maps: list[Row]
    vectors: list[tuple[Vectors, np.ndarray]]


def grow(files: int, *, whole_rows: bool) -> None:
    """Add replicas until the catalogue has this many files, and leave the index to `catch_up`.

    Without `whole_rows`, a replica keeps only the largest region of its photo, which saves most of the disk.
    """
    if File.objects.count() >= files:
        return
    real = Image.objects.visible().exclude(file__library__root=_root()).select_related("file__library")
    sources = [_source(image, whole_rows) for image in real]
    presets = sorted({name for names in Library.objects.values_list("presets", flat=True) for name in names})
    library, _ = Library.objects.get_or_create(root=_root(), defaults={"presets": presets})
    for numbers in chunks(range(File.objects.count(), files), 5_000):
        with changing():
            batch = _Batch(library, numbers[0])
            for number in numbers:
                batch.add(number, sources[number % len(sources)])
            batch.write()


def queue_replicas() -> None:
    """A waiting job for every replica, as after asking to reindex them."""
    with changing():
        waiting = File.objects.filter(library__root=_root(), job=None).values_list("pk", flat=True)
        _insert(Job, [{"file_id": pk, "priority": Job.Priority.REINDEX, "force": True} for pk in waiting])


def _root() -> str:
    return str(settings.DATA_DIR.with_name("unmounted share"))


def _source(image: Image, whole_rows: bool) -> _Source:
    maps, kept = [], {}
    for row in image.region_maps.all():
        if not whole_rows and len(row.span_array()) > 1:
            kept[row.segmenter] = [int(row.geometry_array()[:, 4].argmax())]
            whole = regions.RegionMap(np.zeros_like(row.unpack().labels), np.array([[0, 1]]))
            row = RegionMap.pack(image, whole, row.segmenter, row.version)
        fields = {name: getattr(row, name) for name in ("segmenter", "version", "width", "height")}
        maps.append(fields | {name: bytes(getattr(row, name)) for name in ("spans", "geometry", "ree")})
    vectors = []
    for stored in image.vectors.select_related("space"):
        space = stored.space
        if space.segmenter == BLOCKS:
            values = space.unpack_map(stored.data)
        else:
            values = space.unpack(stored.data)
            values = values if space.is_static else values[kept.get(space.segmenter, slice(None))]
        vectors.append((stored, values))
    with previews.open_preview(image, "small") as file:
        small = Path(file.name)
    return _Source(image, list(small.parents[2].glob(f"*/{small.parent.name}/{small.name}")), maps, vectors)


class _Batch:
    """The rows of consecutive replicas. One file in 100 failed, one is missing and one was removed."""

    def __init__(self, library: Library, seed: int) -> None:
        self.library, self.random = library, random.Random(seed)
        self.factors = np.random.default_rng(seed).uniform(1 - NOISE, 1 + NOISE, _FACTORS).astype(np.float32)
        self.rows: dict[type[Model], list[Row]] = defaultdict(list)
        self.last_file = File.objects.aggregate(last=Max("pk"))["last"]
        self.last_image = Image.objects.aggregate(last=Max("pk"))["last"]
        self.last_change = Counter.row().number
        Tag.objects.bulk_create(
            (Tag(name=name, key=Tag.key_of(name)) for name in TAGS), ignore_conflicts=True
        )
        self.tags = dict(Tag.objects.values_list("name", "pk"))

    def add(self, number: int, source: _Source) -> None:
        album, lot = number // ALBUM, (number - 10) % 100
        day = FIRST_DAY + timedelta(days=album * 37 % 7_300)
        folder = f"{TOP_FOLDER}/{day:%Y/%Y-%m-%d} {SUBJECTS[album % len(SUBJECTS)]} {album}"
        name, content = f"{folder}/IMG_{number:06}.JPG", hashlib.sha256(b"%d" % number).hexdigest()
        self.last_file += 1
        file = {"id": self.last_file, "library_id": self.library.pk, "path": name, "name": name}
        file |= {"size": 3_000_000 + number, "mtime_ns": number, "missing": lot == 1}
        if lot == 0:
            file |= {"content_hash": "", "status": File.Status.FAILED, "cause": "The file is cut short."}
        else:
            file |= {"content_hash": content, "status": File.Status.INDEXED, "cause": ""}
            self._add_image(source, content, day, name if lot > 2 else None, removed=lot == 2)
        self.rows[File].append(file)

    def _add_image(
        self, source: _Source, content: str, day: datetime, name: str | None, removed: bool
    ) -> None:
        """An image without a name is hidden."""
        self.last_image += 1
        own = {"image_id": self.last_image}
        keywords = self.random.sample(SUBJECTS, 2) if self.random.random() < 0.2 else []
        self.rows[Image].append(
            {
                "id": self.last_image,
                "content_hash": content,
                "width": source.image.width,
                "height": source.image.height,
                "fingerprint": self.random.randbytes(len(source.image.fingerprint)),
                "taken_at": day,
                "embedded_keywords": keywords,
                "file_id": self.last_file if name else None,
                "removed_at": datetime.now(UTC) if removed else None,
            }
        )
        tags = [tag for tag in (COMMON_TAG, self.random.choice(TAGS[1:])) if self.random.random() < 0.25]
        self.rows[Tagging] += [own | {"tag_id": self.tags[tag]} for tag in tags]
        if name:
            folder, _, own_name = name.rpartition("/")
            words = words_of(own_name).union(*map(_shared_words, [folder, *keywords, *tags]))
            self.rows[Keyword] += [own | {"word": word} for word in words]
            self.rows[Placement] += [own | {"parent": up, "name": step} for up, step in _places(folder)]
        self.rows[RegionMap] += [own | row for row in source.maps]
        for stored, values in source.vectors:
            self.last_change += 1
            in_space = own | {"space_id": stored.space_id}
            self.rows[Vectors].append(in_space | {"data": stored.space.pack(self._perturbed(values))})
            self.rows[Change].append(in_space | {"number": self.last_change})
        for preview in source.copies:
            copy = preview.parents[1] / content[:2] / f"{content}-0.jpg"
            copy.parent.mkdir(exist_ok=True)
            copy.hardlink_to(preview)

    def _perturbed(self, values: np.ndarray) -> np.ndarray:
        """By a factor, so that a histogram stays positive."""
        start = self.random.randrange(_FACTORS - values.size)
        return values * self.factors[start : start + values.size].reshape(values.shape)

    def write(self) -> None:
        for model, rows in self.rows.items():
            _insert(model, rows)
        Counter.objects.update(number=self.last_change)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), [File, Image]):
                cursor.execute(statement)


_shared_words = cache(words_of)


@cache
def _places(folder: str) -> set[tuple[bytes, bytes]]:
    return places_of(f"{folder}/file")


def _insert(model: type[Model], rows: list[Row]) -> None:
    """Several times as quick as `bulk_create`. Fields that the rows lack get their defaults."""
    if not rows:
        return
    fields = [
        field for field in model._meta.concrete_fields if field.attname in rows[0] or not field.auto_created
    ]
    columns = []
    for field in fields:
        if field.attname not in rows[0]:
            columns.append(
                [field.get_db_prep_save(field.pre_save(model(), add=True), connection)] * len(rows)
            )
        elif field.attname in ("path", "embedded_keywords", "taken_at", "removed_at"):
            columns.append([field.get_db_prep_save(row[field.attname], connection) for row in rows])
        else:
            columns.append([row[field.attname] for row in rows])
    names = ", ".join(connection.ops.quote_name(str(field.column)) for field in fields)
    one = f"({', '.join(['%s'] * len(fields))})"
    with connection.cursor() as cursor:
        for chunk in chunks(list(zip(*columns, strict=True))):
            values = ", ".join([one] * len(chunk))
            cursor.execute(f"INSERT INTO {model._meta.db_table} ({names}) VALUES {values}", [*chain(*chunk)])
