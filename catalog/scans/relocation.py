"""Recognises a library whose folder was renamed, or whose share is mounted elsewhere."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from catalog.changes import changing, set_missing
from catalog.models import File, Library, content_hash

T = TypeVar("T")
SAMPLE_FILES = 8


def sample(items: Sequence[T]) -> Sequence[T]:
    """A few, evenly spread."""
    return items[:: max(1, len(items) // SAMPLE_FILES)][:SAMPLE_FILES]


def holds(path: Path, content: str) -> bool:
    try:
        if not path.is_file():  # Opening a pipe would never return.
            return False
        with path.open("rb") as file:
            return content_hash(file) == content
    except OSError:
        return False


def moved_to(root: Path) -> Library | None:
    """A library that has left its place, and lies under this root.

    It may only be unmounted, and a partial copy that took it over would hide the rest. So these must be
    the very same files, or a copy of every one.
    """
    for library in Library.objects.filter(kind=Library.Kind.FOLDER).order_by("-pk"):
        files = library.files.filter(missing=False)
        # By content where any is known. A library that was cut short before its first photo has only stats.
        hashed = files.exclude(content_hash="")
        ids = list((hashed if hashed.exists() else files).order_by("pk").values_list("pk", flat=True))
        rows = list(files.filter(pk__in=sample(ids)))
        # Its old place may well be in use again, or be the new root's parent.
        if 2 * sum(_exists(Path(library.root, row.path)) for row in rows) >= len(rows):
            continue
        matches = sum(
            holds(root / row.path, row.content_hash)
            if row.content_hash
            else _exists(root / row.path, row.size)
            for row in rows
        )
        if 2 * matches > len(rows) and (
            2 * sum(_is_same_file(root / row.path, row) for row in rows) > len(rows)
            or all(_exists(root / path) for path in files.values_list("path", flat=True))
        ):
            return library
    return None


def _is_same_file(path: Path, row: File) -> bool:
    """A copy gets a ctime of its own, except on file systems that only repeat the mtime there."""
    try:
        return path.stat().st_ctime_ns == row.ctime_ns != row.mtime_ns
    except OSError:
        return False


@changing()
def move(library: Library, root: Path) -> None:
    """Give the library its new root. Those nested in it have come along."""
    for inner in Library.objects.filter(kind=Library.Kind.FOLDER).exclude(pk=library.pk):
        if Path(inner.root).is_relative_to(library.root):
            place = root / Path(inner.root).relative_to(library.root)
            if _exists(place) and not Library.objects.filter(root=str(place)).exists():
                Library.objects.filter(pk=inner.pk).update(root=str(place))
    library.root = str(root)
    library.save(update_fields=["root"])


def yield_to_copies(library: Library) -> None:
    """Hide those files of an offline library whose contents are at hand in another.

    After a move by copying, the old library would otherwise keep alive what is edited or deleted in the new.
    """
    online = [other for other in Library.objects.exclude(kind=Library.Kind.SAMPLES) if not other.is_offline()]
    copies = (
        File.objects.filter(library__in=online, missing=False)
        .exclude(library=library)
        .exclude(content_hash="")
    )
    held = library.files.filter(missing=False, content_hash__in=copies.values("content_hash"))
    set_missing(held.values_list("pk", flat=True), True)


def _exists(path: Path, size: int | None = None) -> bool:
    try:
        return path.stat().st_size == size or size is None
    except OSError:
        return False
