"""The JPEGs that pages show and queries are pooled from. They carry none of the original's metadata."""

from collections.abc import Iterable
from typing import BinaryIO, cast

import numpy as np
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from catalog import media
from catalog.models import Image, content_hash
from segmentation.decode import FINE_SIDE, WORKING_SIDE, DecodeError, decode, encode_jpeg

# The small one is the working copy, made while indexing, and so is the fine copy if a preset reads it.
# The large one is made when first asked for.
SIDES = {"small": WORKING_SIDE, "fine": FINE_SIDE, "large": 1600}


class PreviewUnavailable(Exception):
    pass


def _name(image: Image, size: str) -> str:
    return f"{size}/{image.content_hash[:2]}/{image.content_hash}-{image.page}.jpg"


def is_small(image: Image) -> bool:
    """Whether the working copy has all of its pixels, and so serves for every size."""
    return max(image.width, image.height) <= WORKING_SIDE


def save(image: Image, size: str, pixels: np.ndarray) -> None:
    media.check()
    default_storage.save(_name(image, size), ContentFile(encode_jpeg(pixels)))


def delete(images: Iterable[Image]) -> None:
    for image in images:
        for size in SIDES:
            default_storage.delete(_name(image, size))


def read_original(image: Image, long_side: int | None = None) -> np.ndarray:
    """Upright pixels from the original, by default at full resolution. Raises PreviewUnavailable."""
    if image.file is None:
        raise PreviewUnavailable(f"The original of {image} is missing.")
    long_side = long_side or max(image.width, image.height)
    try:
        with image.file.open() as original:
            # An overwritten file would put another photo under this image's regions.
            if content_hash(original) != image.content_hash:
                raise PreviewUnavailable(f"{image} has changed since it was indexed.")
            return decode(
                original, page=image.page, long_side=long_side, max_pixels=settings.MAX_PIXELS
            ).pixels
    except (OSError, DecodeError) as error:
        raise PreviewUnavailable(f"The original of {image} cannot be read.") from error


def open_preview(image: Image, size: str) -> BinaryIO:
    """The JPEG of one of `SIDES`, made from the original if the media store lacks it."""
    if is_small(image):
        size = "small"
    try:
        if not default_storage.exists(_name(image, size)):
            save(image, size, read_original(image, SIDES[size]))
        return cast(BinaryIO, default_storage.open(_name(image, size), "rb"))
    except OSError as error:
        raise PreviewUnavailable(
            f"The media store cannot give the preview of {image}: {error.strerror}."
        ) from error


def working_copy(image: Image) -> np.ndarray:
    with open_preview(image, "small") as file:
        return decode(file).pixels


def fine_copy(image: Image) -> np.ndarray:
    with open_preview(image, "fine") as file:
        return decode(file, long_side=FINE_SIDE).pixels
