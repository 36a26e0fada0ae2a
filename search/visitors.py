"""Photos that a person drops in to search with. They never join the collection, and they expire."""

import secrets
import threading
from contextlib import suppress
from datetime import timedelta
from typing import BinaryIO, cast

import PIL.Image
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.utils import timezone

from catalog.previews import SIDES
from catalog.uploads import UploadRefused, read_upload
from search.query import QueryError
from segmentation.decode import encode_jpeg

LIFETIME = timedelta(hours=24)
MAX_PHOTOS = 500  # In public mode anyone can drop one, so the oldest make room.
_FOLDER = "visitors"
decoding = threading.Semaphore(2)  # A small file can unpack to gigabytes.


def admit(upload: UploadedFile) -> str:
    """Keep a copy without the photo's metadata, and give the token that names it."""
    token = secrets.token_hex(16)
    try:
        with decoding:
            picture = read_upload(upload, long_side=SIDES["large"])
        default_storage.save(f"{_FOLDER}/{token}.jpg", ContentFile(encode_jpeg(picture.pixels)))
    except UploadRefused as error:
        raise QueryError(str(error)) from error
    except OSError as error:
        raise QueryError(f"The photo could not be stored: {error.strerror}.") from error
    delete_expired()
    return token


def _is_alive(name: str) -> bool:
    try:
        return default_storage.get_modified_time(name) > timezone.now() - LIFETIME
    except FileNotFoundError:
        return False


def open_preview(token: str) -> BinaryIO:
    name = f"{_FOLDER}/{token}.jpg"
    if not (token.isascii() and token.isalnum() and len(token) == 32 and _is_alive(name)):
        raise QueryError("That dropped photo has expired. Drop it in again.")
    return cast(BinaryIO, default_storage.open(name, "rb"))


def size(token: str) -> tuple[int, int]:
    with open_preview(token) as file:
        return PIL.Image.open(file, formats=["JPEG"]).size


def delete_expired() -> None:
    """Delete the photos that are past their lifetime, and all but the newest `MAX_PHOTOS`."""
    times = {}
    with suppress(FileNotFoundError):
        for name in default_storage.listdir(_FOLDER)[1]:
            with suppress(FileNotFoundError):  # Another thread or server was first.
                times[f"{_FOLDER}/{name}"] = default_storage.get_modified_time(f"{_FOLDER}/{name}")
    oldest = timezone.now() - LIFETIME
    for rank, name in enumerate(sorted(times, key=times.__getitem__, reverse=True)):
        if rank >= MAX_PHOTOS or times[name] <= oldest:
            default_storage.delete(name)
