"""Photos that a person drops in to search with. They never join the collection, and they expire."""

import re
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

from catalog import media
from catalog.previews import SIDES
from catalog.uploads import UploadRefused, read_upload
from search.query import QueryError
from segmentation.decode import encode_jpeg

LIFETIME = timedelta(hours=24)
MAX_PHOTOS = 500  # In public mode anyone can drop one, so the oldest make room.
_FOLDER = "visitors"
_NAME = re.compile(r"[0-9a-f]{32}\.jpg")
decoding = threading.Semaphore(2)  # A small file can unpack to gigabytes.


def admit(upload: UploadedFile) -> str:
    """Keep a copy without the photo's metadata, and give the token that names it."""
    token = secrets.token_hex(16)
    try:
        with decoding:
            picture = read_upload(upload, long_side=SIDES["large"])
        media.check()
        default_storage.save(f"{_FOLDER}/{token}.jpg", ContentFile(encode_jpeg(picture.pixels)))
    except UploadRefused as error:
        raise QueryError(str(error)) from error
    except OSError as error:
        raise QueryError(f"The photo could not be stored: {error.strerror}.") from error
    if len(_names()) > MAX_PHOTOS:  # Asking for every photo's age is slow on a remote store.
        delete_expired()
    return token


def _is_alive(name: str) -> bool:
    try:
        return default_storage.get_modified_time(name) > timezone.now() - LIFETIME
    except FileNotFoundError:
        return False


def open_preview(token: str) -> BinaryIO:
    name = f"{_FOLDER}/{token}.jpg"
    try:
        if _NAME.fullmatch(f"{token}.jpg") and _is_alive(name):
            return cast(BinaryIO, default_storage.open(name, "rb"))
    except OSError as error:
        raise QueryError(f"That dropped photo cannot be read: {error.strerror}.") from error
    raise QueryError("That dropped photo has expired. Drop it in again.")


def size(token: str) -> tuple[int, int]:
    with open_preview(token) as file:
        return PIL.Image.open(file, formats=["JPEG"]).size


def _names() -> list[str]:
    """Only ours: the media folder may be one that somebody also keeps other things in."""
    try:
        return [f"{_FOLDER}/{name}" for name in filter(_NAME.fullmatch, default_storage.listdir(_FOLDER)[1])]
    except FileNotFoundError:
        return []


def delete_expired() -> None:
    """Delete the photos that are past their lifetime, and all but the newest `MAX_PHOTOS`."""
    times = {}
    for name in _names():
        with suppress(FileNotFoundError):  # Another thread or server was first.
            times[name] = default_storage.get_modified_time(name)
    oldest = timezone.now() - LIFETIME
    for rank, name in enumerate(sorted(times, key=times.__getitem__, reverse=True)):
        if rank >= MAX_PHOTOS or times[name] <= oldest:
            default_storage.delete(name)
