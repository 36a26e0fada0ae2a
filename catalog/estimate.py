"""The disk space that an import will take, worked out before any of it is queued."""

import shutil
from collections import Counter
from dataclasses import dataclass

import numpy as np
from django.conf import settings
from django.db import connection
from django.template.defaultfilters import filesizeformat

from catalog import storage
from catalog.models import File, Space
from catalog.preset_names import get_preset
from catalog.scans.survey import Survey
from catalog.scans.walk import Found
from catalog.spaces import BLOCKS, map_feature, map_settings, reads_fine_copy
from segmentation.features import FEATURES
from segmentation.jigsaw.settings import SHORT_SIDE, Jigsaw

# Means over everyday photos: each segmenter's regions, and the bytes of its region map.
TYPICAL_MAPS = {
    "tree": (31, 13_000),
    "tree-large": (63, 20_000),
    "tree-fine": (127, 26_000),
    "jseg": (15, 12_000),
    "kmeans": (7, 38_000),
    "kmeans-fuzzy": (7, 38_000),
    "felzenszwalb": (14, 13_000),
    "static": (5, 4_500),
    "whole": (1, 100),
}
PREVIEW_BYTES = 42_000
FINE_COPY_BYTES = 130_000
PHOTO_BYTES = 3_000  # The rows of a file, its image and its keywords.
ROW_BYTES = 1_000  # Beside each blob: keys, the change log and half-used pages.
REGION_BYTES = 76  # In an index, beside each vector: its scalars, span and geometry.
WINDOW_BYTES = 105  # A Jigsaw window's signature in its index, for each value of a block.
LONG_SIDE = SHORT_SIDE * 1.4


class NoRoom(Exception):
    """The message gives the figures, and the ways out."""


@dataclass
class Estimate:
    files: int = 0
    metadb: int = 0
    index: int = 0
    previews: int = 0

    def needed(self) -> int:
        """On the data folder's disk. A refit builds an index beside the one in use."""
        previews = 0 if settings.STORAGE or storage.free_bytes() is not None else self.previews
        return self.metadb * (connection.vendor == "sqlite") + 2 * self.index + previews

    def __str__(self) -> str:
        metadb, index, previews, total = map(
            _size, [self.metadb, self.index, self.previews, self.metadb + self.index + self.previews]
        )
        return (
            f"{self.files:,} file{'s' * (self.files != 1)} to index will take about {total}: "
            f"{metadb} in the MetaDB, {index} of index and {previews} of previews."
        )


def _size(count: int) -> str:
    return filesizeformat(count).replace("\N{NO-BREAK SPACE}", " ")


def estimate(presets: list[str], survey: Survey) -> Estimate:
    """For what the scan is about to queue, and the new files that wait already. A page of a TIFF is extra."""
    lacking = set().union(*survey.lacking.values())
    arriving = survey.new + [item for row, item in survey.changed if row.size != item.size]
    if not (lacking or arriving):
        return Estimate()
    waiting = File.objects.filter(status=File.Status.QUEUED, content_hash="").count()
    unknown, copies = _tell_copies(arriving)
    fresh = unknown + waiting
    result = Estimate(fresh + len(lacking), metadb=fresh * PHOTO_BYTES, previews=fresh * PREVIEW_BYTES)
    maps: Counter[str] = Counter()
    fine_copies = 0
    for space, file_ids in survey.lacking.items():
        count = fresh + len(file_ids) + _count_lacking(copies, space)
        stored, indexed = _space_bytes(space, presets)
        result.files = max(result.files, count)
        result.metadb += count * (stored + ROW_BYTES)
        result.index += count * indexed
        maps[space.segmenter] = max(maps[space.segmenter], count)
        if reads_fine_copy(space.segmenter, space.feature):
            fine_copies = max(fine_copies, count)
    result.previews += fine_copies * FINE_COPY_BYTES
    del maps[BLOCKS]
    result.metadb += sum(count * (TYPICAL_MAPS[name][1] + ROW_BYTES) for name, count in maps.items())
    return result


def check_room(planned: Estimate) -> str:
    """The estimate in words. Raises NoRoom."""
    if not planned.files:
        return ""
    free = shutil.disk_usage(settings.DATA_DIR).free
    if planned.needed() > free:
        raise NoRoom(
            f"{planned} While the index is rebuilt, that needs {_size(planned.needed())} on the disk of "
            f"{settings.DATA_DIR}, which has {_size(free)} free. Nothing was queued. Make room there, move "
            "the data folder to a larger disk (RBIR_DATA_DIR), choose fewer presets, or import a subfolder."
        )
    if (media_free := storage.free_bytes()) is not None and planned.previews > media_free:
        raise NoRoom(
            f"{planned} The disk of {settings.MEDIA_ROOT} has only {_size(media_free)} free for the "
            "previews. Nothing was queued. Make room there, or import a subfolder."
        )
    return f"{planned} {_size(free)} is free."


def _tell_copies(items: list[Found]) -> tuple[int, set[str]]:
    """How many look new, and the contents that the others probably hold, by size and name or mtime."""
    if not items:
        return 0, set()
    sizes = {item.size for item in items}
    known: dict[tuple[int, int | str], str] = {}
    rows = File.objects.exclude(content_hash="").values_list("size", "mtime_ns", "name", "content_hash")
    for size, mtime_ns, name, content in rows.iterator(5000):
        if size in sizes:
            known[size, mtime_ns] = known[size, name.rpartition("/")[2]] = content
    guesses = [
        known.get((item.size, item.mtime_ns)) or known.get((item.size, item.path.rpartition("/")[2]))
        for item in items
    ]
    return guesses.count(None), set(filter(None, guesses))


def _count_lacking(contents: set[str], space: Space) -> int:
    if not contents:
        return 0
    return len(
        contents.difference(space.vectors.values_list("image__content_hash", flat=True).iterator(5000))
    )


def _space_bytes(space: Space, presets: list[str]) -> tuple[int, int]:
    """One photo's bytes in the MetaDB and in the indexes."""
    itemsize = np.dtype(space.dtype).itemsize
    if space.segmenter == BLOCKS:
        _, block = map_settings(space.feature)
        jigsaws = filter(None, (get_preset(name).jigsaw for name in presets))
        windows = sum(_windows(j) for j in jigsaws if map_feature(j.block, j.signature) == space.feature)
        return int(
            SHORT_SIDE * LONG_SIDE / block**2 * space.size * itemsize
        ), windows * space.size * WINDOW_BYTES
    regions = TYPICAL_MAPS[space.segmenter][0]
    indexes = 1 + (FEATURES[space.feature].quadratic_form is not None)
    # An index holds each value, and a byte of codes for it.
    return regions * space.size * itemsize, indexes * regions * (space.size * (itemsize + 1) + REGION_BYTES)


def _windows(jigsaw: Jigsaw) -> int:
    stride = jigsaw.step * jigsaw.block
    return sum(
        (int((SHORT_SIDE - side) / stride) + 1) * (int((LONG_SIDE - side) / stride) + 1)
        for side in jigsaw.windows
    )
