"""From one file to the rows that the MetaDB lacks for it. Stores nothing but working and fine copies."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

import numpy as np
from django.conf import settings

from catalog import media, previews
from catalog.models import File, Image, Job, Library, RegionMap, Space, Vectors, content_hash
from catalog.scans.walk import claims_to_be_image, storable
from catalog.spaces import BLOCKS, encoders, is_current, map_settings
from segmentation.decode import FINE_SIDE, DecodeError, NotAnImage, count_pages, decode
from segmentation.features import FEATURES
from segmentation.fingerprint import fingerprint
from segmentation.metadata import read_metadata
from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS


class Paused(Exception):
    """Work cannot go on for now, through no fault of the file."""

    def __init__(self, cause: str, folder: str = "") -> None:
        super().__init__(cause)
        self.folder = folder  # If only this part of the library is affected.


@dataclass
class Page:
    """Unsaved rows."""

    image: Image
    region_maps: list[RegionMap] = field(default_factory=list)
    vectors: list[Vectors] = field(default_factory=list)


@dataclass
class Extraction:
    job: Job
    content_hash: str = ""
    pages: list[Page] = field(default_factory=list)
    refusal: File.Status | None = None  # Set, with a cause, if the file or one of its pages gave no image.
    cause: str = ""

    def refuse(self, status: File.Status, cause: str) -> None:
        self.refusal, self.cause, self.content_hash, self.pages = status, cause, "", []


def extract(job: Job, spaces: list[Space], on_page: Callable[[], None]) -> Extraction:
    """Read the job's file. `job.file` gets the stat that goes with what was read."""
    file, result = job.file, Extraction(job)
    try:
        with file.open() as original:
            if file.library.kind != Library.Kind.UPLOADS:
                # Before reading: a file that is still being written then differs at the next scan.
                stat = os.fstat(original.fileno())
                file.size, file.mtime_ns = stat.st_size, storable(stat.st_mtime_ns)
            file.missing = False
            _read(original, result, spaces, on_page)
    except OSError as error:
        if file.library.kind == Library.Kind.UPLOADS:
            _pause_for_store(error)
        if file.library.is_offline():
            raise Paused(f"The folder {file.library} is not there. Is its disk or share mounted?") from error
        if share := file.library.unmounted_share(file.path):
            cause = f"The folder {file.library}/{share} is empty. Is its share mounted?"
            raise Paused(cause, f"{share}/") from error
        result.refuse(File.Status.UNREADABLE, f"The file cannot be read: {error.strerror}.")
        # Being unreadable says nothing about the content, so what was indexed stays.
        result.content_hash = file.content_hash
        file.missing = isinstance(error, FileNotFoundError | NotADirectoryError)
    return result


def _pause_for_store(error: OSError) -> None:
    """An upload is at fault only if the media store is there, and cannot give this one file."""
    if cause := media.fault():
        raise Paused(cause) from error
    if settings.STORAGE and not isinstance(error, FileNotFoundError):  # A request that failed.
        raise Paused(media.explain(error)) from error


def _read(original: BinaryIO, result: Extraction, spaces: list[Space], on_page: Callable[[], None]) -> None:
    file = result.job.file
    try:
        pages = count_pages(original)  # Before hashing, so that a film or a huge file costs nothing.
        original.seek(0)
        result.content_hash = content_hash(original)
        _extract_pages(original, pages, result, spaces, on_page)
    except DecodeError as error:
        original.seek(0)
        content = result.content_hash or (file.content_hash and content_hash(original))
        other_type = isinstance(error, NotAnImage) and not claims_to_be_image(file.name)
        result.refuse(File.Status.SKIPPED if other_type else File.Status.FAILED, str(error))
        # These bytes were read before, so the fault is a limit's or the moment's. What was indexed stays.
        if Image.objects.filter(content_hash=content).exists():
            result.refusal, result.content_hash = File.Status.FAILED, content


def _extract_pages(
    original: BinaryIO, count: int, result: Extraction, spaces: list[Space], on_page: Callable[[], None]
) -> None:
    """A bad page is reported as the file's failure, and the other pages are indexed all the same."""
    faults: dict[int, str] = {}
    for number in range(count):
        on_page()
        image = Image(content_hash=result.content_hash, page=number)
        try:
            if page := _extract_page(original, image, spaces, result.job.force):
                result.pages.append(page)
        except DecodeError as error:
            faults[number] = str(error)
    if len(faults) == count:
        raise DecodeError(faults[0])
    if faults:
        first = min(faults)
        result.refusal = File.Status.FAILED
        result.cause = (
            f"{count - len(faults)} of {count} pages are indexed. Page {first + 1}: {faults[first]}"
        )


def _keep(image: Image, size: str, pixels: np.ndarray) -> None:
    try:
        previews.save(image, size, pixels)
    except OSError as error:
        raise Paused(f"Previews cannot be written to the media store: {error.strerror}.") from error


def _make_fine_copy(original: BinaryIO, image: Image) -> np.ndarray:
    """A decode of its own, so that the working copy is the same whichever presets are indexed."""
    pixels = decode(original, page=image.page, long_side=FINE_SIDE, max_pixels=settings.MAX_PIXELS).pixels
    _keep(image, "fine", pixels)
    return pixels


def _extract_page(original: BinaryIO, image: Image, spaces: list[Space], force: bool) -> Page | None:
    if Image.objects.filter(content_hash=image.content_hash, page=image.page).exclude(removed_at=None):
        return None
    same_image = {"image__content_hash": image.content_hash, "image__page": image.page}
    stored = set(Vectors.objects.filter(**same_image).values_list("space", flat=True))
    if force:
        # A new region map needs new vectors in each of its spaces, whichever library asked for them.
        sharing = Space.objects.filter(pk__in=stored, segmenter__in={space.segmenter for space in spaces})
        spaces = list({*spaces, *filter(is_current, sharing)})
    elif not (spaces := [space for space in spaces if space.pk not in stored]):
        return None

    picture = decode(original, page=image.page, max_pixels=settings.MAX_PIXELS)
    image.width, image.height = picture.width, picture.height
    image.fingerprint = fingerprint(picture.pixels)
    metadata = read_metadata(original, image.page)
    image.taken_at, image.embedded_keywords = metadata.taken_at, metadata.keywords
    _keep(image, "small", picture.pixels)

    fine_copy = None if previews.is_small(image) else partial(_make_fine_copy, original, image)
    page, scene = Page(image), Scene(picture.pixels, encoders(1), fine_copy)
    for space in spaces:
        if space.segmenter == BLOCKS:
            from segmentation.jigsaw.blocks import feature_map  # Loaded only by those who use Jigsaw.

            blocks = feature_map(scene, *map_settings(space.feature))
            page.vectors.append(Vectors(image=image, space=space, data=space.pack(blocks)))
    for name in sorted({space.segmenter for space in spaces} - {BLOCKS}):
        segmenter = SEGMENTERS[name]
        rows = RegionMap.objects.filter(**same_image, segmenter=name, version=segmenter.version)
        if stored and not force and (row := rows.first()):
            region_map = row.unpack()
        else:
            region_map = segmenter.segment(scene, None)
            page.region_maps.append(RegionMap.pack(image, region_map, name, segmenter.version))
        page.vectors += [
            Vectors(
                image=image,
                space=space,
                data=space.pack(segmenter.describe(scene, region_map, FEATURES[space.feature])),
            )
            for space in spaces
            if space.segmenter == name
        ]
    return page
