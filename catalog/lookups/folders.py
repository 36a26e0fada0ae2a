"""The folders of all libraries, as one tree of names relative to their roots."""

import hashlib
import unicodedata

from django.db.models import Count, QuerySet

from catalog.models import Placement


def steps(path: str) -> list[str]:
    """The names along a path. One name typed on two systems may differ in its normal form."""
    return [name for name in unicodedata.normalize("NFC", path).split("/") if name]


def _digest(names: list[str]) -> bytes:
    """A path may be longer than PostgreSQL can index."""
    return hashlib.blake2b("/".join(names).encode(errors="replace"), digest_size=12).digest()


def places_of(file_name: str) -> set[tuple[bytes, bytes]]:
    """The (parent, name) of every folder above a file."""
    names = steps(file_name)[:-1]
    return {(_digest(names[:depth]), name.encode()) for depth, name in enumerate(names)}


def placed_in(folder: str) -> QuerySet[Placement]:
    *above, name = steps(folder)
    return Placement.objects.filter(parent=_digest(above), name=name.encode(errors="replace"))


def subfolders(folder: str) -> list[tuple[str, int]]:
    """The name of each, and how many images it holds at any depth."""
    rows = (
        Placement.objects.filter(parent=_digest(steps(folder))).values_list("name").annotate(Count("image"))
    )
    return sorted(((bytes(name).decode(), count) for name, count in rows), key=lambda row: row[0].casefold())
