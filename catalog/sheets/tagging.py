"""Turns the keywords of a spreadsheet into tags."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import BinaryIO, NamedTuple

from catalog import tags
from catalog.models import Image
from catalog.sheets import reading
from catalog.sheets.file_names import Names
from catalog.sheets.reading import Row, Sheet


class Miss(NamedTuple):
    line: int
    photo: str
    cause: str


@dataclass(frozen=True)
class Report:
    rows: int  # Those with keywords.
    photos: int
    added: int  # Tags that these photos did not have yet.
    misses: list[Miss]
    unread: list[str]  # The headings of the columns that were left out.


def _number(text: str) -> int | None:
    """A spreadsheet may have given a whole number decimals."""
    found = re.fullmatch(r"(\d{1,18})([.,]0{1,2})?", text)
    return int(found[1]) if found else None


class _Finder:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._named = cache(Names(row.path for row in sheet.rows if not sheet.by_id).contents)
        self._pages: dict[str, dict[int, int]] = defaultdict(dict)  # Content: {page: image id}
        self._shown: dict[int | None, str] = {}  # Image id: content
        rows = Image.objects.values_list("pk", "content_hash", "page", "file")
        for pk, content, page, file in rows.iterator():
            self._pages[content][page + 1] = pk
            if file:
                self._shown[pk] = content

    def images(self, row: Row) -> list[int]:
        """Raises LookupError with the cause."""
        image_id = _number(row.image_id)
        if self._sheet.by_id:
            if image_id is None or image_id not in self._shown:
                raise LookupError("No photo has this id.")
            return [image_id]
        if not row.path:
            raise LookupError("The row names no photo.")
        contents = self._named(row.path, self._sheet.has_paths)
        # An id from elsewhere must not choose, so only that of our own export does.
        if len(contents) > 1 and self._sheet.is_export and self._shown.get(image_id) in contents:
            contents = {self._shown[image_id]}
        if len(contents) > 1:
            raise LookupError(f"{len(contents):,} photos have this name. Give more of its path.")
        if not contents:
            hint = ' If it is an id, head the column "Id".' if row.path.isdecimal() else ""
            raise LookupError(f"No photo has this name.{hint}")
        return self._pages_of(next(iter(contents)), row)

    def _pages_of(self, content: str, row: Row) -> list[int]:
        pages = self._pages[content]
        if len(pages) > 1 and row.page:
            if (page := _number(row.page)) not in pages:
                raise LookupError(f"It has no page {row.page}.")
            pages = {page: pages[page]}
        if shown := [pk for pk in pages.values() if pk in self._shown]:
            return shown
        raise LookupError("The photo has been removed.")


def import_keywords(file: BinaryIO) -> Report:
    """Raises SheetError, with nothing changed, if the file is malformed. Tags are only ever added."""
    sheet = reading.read(file)
    finder, misses = _Finder(sheet), []
    wanted: dict[int, list[str]] = defaultdict(list)
    for row in sheet.rows:
        try:
            for image_id in finder.images(row):
                wanted[image_id] += row.keywords
        except LookupError as error:
            misses.append(Miss(row.line, row.image_id if sheet.by_id else row.path, str(error)))
    return Report(len(sheet.rows), len(wanted), tags.add_each(wanted), misses, sheet.unread)
