"""How a folder differs from its library's rows. Nothing is written here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from django.db.models import Q

from catalog.chunks import chunks
from catalog.models import File, Image, Library, Space
from catalog.scans.relocation import holds, sample
from catalog.scans.walk import Found, shot_of

MANY_FILES = 20  # More new ctimes than this, and on most files, are a chmod or a remount and not edits.


class Row(NamedTuple):
    pk: int
    path: str
    size: int
    mtime_ns: int
    ctime_ns: int
    status: str
    content_hash: str
    missing: bool

    @property
    def stat(self) -> Found:
        return Found(self.path, self.size, self.mtime_ns, self.ctime_ns)


Pair = tuple[Row, Found]


@dataclass
class Survey:
    """Each found file is in `decided`, `new`, `changed`, `moved` or `unfinished`."""

    lacking: dict[Space, set[int]]  # The files that have no vectors yet in a space of the library.
    decided: Counter[str] = field(default_factory=Counter)
    new: list[Found] = field(default_factory=list)
    changed: list[Pair] = field(default_factory=list)
    moved: list[Pair] = field(default_factory=list)
    unfinished: list[Row] = field(default_factory=list)  # As they were, but queued, unread or lacking.
    failed: list[int] = field(default_factory=list)
    returned: list[int] = field(default_factory=list)
    restamped: list[Pair] = field(default_factory=list)  # Only the ctime is new.
    gone: list[Row] = field(default_factory=list)
    displaced: list[Row] = field(default_factory=list)  # Long missing, and now another file has the path.
    # A RAW and its JPEG take turns as the photo: the arriving file's path, and the row that it relieves.
    relieved: dict[str, Row] = field(default_factory=dict)

    def found(self) -> int:
        return (
            self.decided.total() + len(self.new) + len(self.changed) + len(self.moved) + len(self.unfinished)
        )


def lacking_files(library: Library, spaces: Iterable[Space]) -> dict[Space, set[int]]:
    """By space, the ids of the files with an image that has no vectors there."""
    lacking, images = {}, Image.objects.count()
    for space in spaces:
        contents = Image.objects.filter(removed_at=None).exclude(vectors__space=space).values("content_hash")
        files = library.files.filter(content_hash__in=contents).exclude(status=File.Status.FAILED)
        # Counting is ten times quicker, and mostly settles it.
        lacking[space] = set() if space.vectors.count() == images else set(files.values_list("pk", flat=True))
    return lacking


def broken_files(library: Library) -> set[Found]:
    failed = library.files.filter(status=File.Status.FAILED, missing=False, content_hash="")
    return {Found(*row) for row in failed.values_list(*Found._fields)}


def survey(library: Library, spaces: list[Space], found: Iterable[Found]) -> Survey:
    result = Survey(lacking_files(library, spaces))
    incomplete = set().union(*result.lacking.values())
    settled, others = _settled(library, incomplete)
    total = len(settled)
    odd = [item.stored() for item in found if settled.pop(hash(item), None) is None]
    result.decided["unchanged"] = total - len(settled)

    rows = {row.path: row for row in _rows([*others, *settled.values()])}
    pairs = [(rows[item.path], item) for item in odd if item.path in rows]
    result.displaced = [row for row, item in pairs if _displaces(item, row)]
    pairs = [(rows.pop(row.path), item) for row, item in pairs if not _displaces(item, row)]
    paired = {item.path for _, item in pairs}
    result.new = [item for item in odd if item.path not in paired]
    result.gone = [row for row in rows.values() if not row.missing]
    _find_moves(result)
    absent = {row.pk for row in rows.values()} - {row.pk for row, _ in result.moved}
    result.lacking = {space: file_ids - absent for space, file_ids in result.lacking.items()}
    _find_reliefs(result, result.new + [item for row, item in pairs if row.missing or row.stat != item])

    _sort_known(library, result, pairs, incomplete | _imageless([row for row, _ in pairs if row.missing]))
    return result


def _displaces(item: Found, row: Row) -> bool:
    return row.missing and bool(row.content_hash) and row.stat[:3] != item[:3]


def _imageless(returning: list[Row]) -> set[int]:
    """Restoring a purged photo deletes its image, and queues only the files that are present."""
    ids: set[int] = set()
    for rows in chunks([row for row in returning if row.status in File.SETTLED]):
        images = Image.objects.filter(content_hash__in=[row.content_hash for row in rows])
        known = set(images.values_list("content_hash", flat=True))
        ids.update(row.pk for row in rows if row.content_hash not in known)
    return ids


def _sort_known(library: Library, result: Survey, pairs: list[Pair], incomplete: set[int]) -> None:
    restamped = [(row, item) for row, item in pairs if row.stat != item and row.stat[:3] == item[:3]]
    if _is_wholesale(library, restamped, result.decided["unchanged"] + len(pairs)):
        result.restamped = restamped
    harmless = {row.pk for row, _ in result.restamped}
    for row, item in pairs:
        if (row.stat != item and row.pk not in harmless) or item.path in result.relieved:
            result.changed.append((row, item))
        elif row.status in (File.Status.QUEUED, File.Status.UNREADABLE) or row.pk in incomplete:
            result.unfinished.append(row)
        else:
            result.decided["unchanged" if row.status in File.SETTLED else row.status] += 1
            result.failed += [row.pk] * (row.status == File.Status.FAILED)
        result.returned += [row.pk] * row.missing


def _settled(library: Library, incomplete: set[int]) -> tuple[dict[int, int], list[int]]:
    """The ids of the files that need nothing unless they change, by the hash of their `Found`, and the rest.

    Keeping a 64-bit hash in place of a path and a stat saves most of the memory.
    """
    is_settled = Q(missing=False, status__in=File.SETTLED)
    others = incomplete.union(library.files.exclude(is_settled).values_list("pk", flat=True))
    # The name is quicker to load than the path. Where the two differ, the file is compared by its row.
    rows = library.files.filter(is_settled).values_list("name", *Found._fields[1:], "pk")
    return {hash(row[:4]): row[4] for row in rows.iterator(500) if row[4] not in others}, sorted(others)


def _rows(file_ids: list[int]) -> Iterator[Row]:
    for chunk in chunks(file_ids):
        yield from map(Row._make, File.objects.filter(pk__in=chunk).values_list(*Row._fields))


def _find_moves(result: Survey) -> None:
    """Pair files of one name, size and mtime, so that a renamed folder stays searchable meanwhile."""

    def key(item: Row | Found) -> tuple[str, int, int]:
        return item.path.rpartition("/")[2], item.size, item.mtime_ns

    if not result.gone:
        return
    left = defaultdict(list)
    for row in result.gone:
        left[key(row)].append(row)
    arrivals = Counter(map(key, result.new))
    new = []
    for item in result.new:
        if arrivals[key(item)] == 1 and len(left.get(key(item), ())) == 1:
            result.moved.append((left.pop(key(item))[0], item))
        else:
            new.append(item)
    result.new, result.gone = new, [row for rows in left.values() for row in rows]


def _find_reliefs(result: Survey, arriving: list[Found]) -> None:
    leaving = {shot_of(row.path): row for row in result.gone if row.content_hash}
    for item in arriving if leaving else ():
        folder, stem, is_raw = shot_of(item.path)
        if row := leaving.get((folder, stem, not is_raw)):
            result.relieved[item.path] = row


def _is_wholesale(library: Library, restamped: list[Pair], files: int) -> bool:
    """Whether one act on the whole tree gave these new ctimes and, by a sample, left the bytes alone."""
    if len(restamped) <= max(MANY_FILES, files // 2):
        return False
    rows = sample([row for row, _ in restamped if row.content_hash])
    return all(holds(Path(library.root, row.path), row.content_hash) for row in rows)
