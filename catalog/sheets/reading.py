"""Reads a spreadsheet's CSV of photos and their keywords."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import BinaryIO, NamedTuple

from catalog import tags
from catalog.sheets import cells

MAX_BYTES = 64 * 2**20
MAX_TAGGINGS = 2_000_000
DELIMITERS = ",;\t|"
HEADING_ROWS = 50  # How far down the headings may be, under a title and notes.

# Headings, in letters and digits alone. Where a sheet has several of a kind, the first listed counts.
_PATH = ("sourcefile", "fullpath", "filepath", "imagepath", "photopath", "relativepath", "path")
_FOLDER = (*_PATH, "folder", "directory")
_NAME = ("filename", "file", "imagefile", "imagename", "photoname", "photo", "picture", "image", "name")
_ID = ("imageid", "photoid", "id")
_KEYWORDS = re.compile(r"(xmp|iptc|xp)?(keyword|tag|label|subject)s?\d*")
_SHEET_ERROR = re.compile(r"#(NAME\?|(REF|VALUE|NUM|NULL|DIV/0|ERROR|SPILL)!)")
_SAVE_AS = 'Save it from your spreadsheet as "CSV UTF-8".'


class SheetError(Exception):
    """The message names the cause, and the line if there is one."""


class Row(NamedTuple):
    line: int
    path: str  # Or a bare file name.
    image_id: str
    page: str
    keywords: list[str]


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]  # Those with keywords.
    by_id: bool
    is_export: bool  # Of ours. Its ids then choose among the photos of one name.
    has_paths: bool  # Then a name with no folder is that of a photo at the top of its library.
    unread: list[str]  # The headings of the other columns.


def _plain(heading: str) -> str:
    return "".join(filter(str.isalnum, heading.casefold()))


class _Columns:
    def __init__(self, headings: list[str]) -> None:
        self.headings = headings
        self._plain = [_plain(heading) for heading in headings]
        self.keywords = [i for i, heading in enumerate(self._plain) if _KEYWORDS.fullmatch(heading)]
        self.folder, self.name, self.image_id, self.page = map(self._find, (_FOLDER, _NAME, _ID, ("page",)))
        self.has_paths = self._find(_PATH) is not None
        if self.has_paths and self.name is not None and self._plain[self.name] in ("image", "name"):
            # Beside a path, "image" is the id, as in our own export, and "name" may be a title.
            self.image_id, self.name = self._find((*_ID, "image")), self._find(("name",))
        self.is_export = {"rank", "image", "path"} <= set(self._plain)
        self.by_id = self.name is None and not self.has_paths

    def _find(self, wanted: tuple[str, ...]) -> int | None:
        return next((self._plain.index(heading) for heading in wanted if heading in self._plain), None)

    def are_complete(self) -> bool:
        return bool(self.keywords) and not (self.by_id and self.image_id is None)

    def unread(self) -> list[str]:
        read = {self.folder, self.name, self.image_id, self.page, *self.keywords}
        return [heading for i, heading in enumerate(self.headings) if heading and i not in read]

    def check(self, line: int, values: list[str]) -> None:
        """A cell under no heading may be one more keyword, a note, or the sign of a stray separator."""
        for i in range(self.keywords[0], len(values)):
            if values[i] and not (i < len(self.headings) and self.headings[i]):
                raise SheetError(
                    f"Line {line} has {_quoted(values[i])} in a column with no heading. Head that column "
                    '"Keywords" to read it, or anything else to leave it out. '
                    "A cell that lists several keywords needs quotes around it."
                )

    def row(self, line: int, values: list[str], keywords: list[str]) -> Row:
        folder, name, image_id, page = (
            values[i] if i is not None and i < len(values) else ""
            for i in (self.folder, self.name, self.image_id, self.page)
        )
        # Beside a name, a path column may hold the folder alone.
        is_whole = self.has_paths and (not name or re.search(r"\.[A-Za-z]\w{1,4}$", folder))
        path = folder if is_whole else f"{folder}/{name}" if folder and name else name
        return Row(line, path, image_id, page, keywords)


def _quoted(text: str) -> str:
    return f'"{text[:70]}\u2026"' if len(text) > 70 else f'"{text}"'


def _records(text: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each record that holds anything, with the line that it starts on."""
    lines = io.StringIO(text, newline="")
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for record in reader:
            if any(values := [cells.unguard(cell.strip()) for cell in record]):
                yield line, values
            line = reader.line_num + 1
    except csv.Error as error:
        raise SheetError(f"Line {line} has a quote that does not close its cell ({error}).") from error


def _find_headings(text: str) -> tuple[int, str, _Columns]:
    """Their line, and the delimiter: the one under which the first row of known headings appears."""
    found = []
    for delimiter in DELIMITERS:
        with suppress(SheetError):
            for line, values in islice(_records(text[: 2**20], delimiter, strict=False), HEADING_ROWS):
                if (columns := _Columns(values)).are_complete():
                    found.append((line, delimiter, columns))
                    break
    if not found:
        raise SheetError(
            'No row of headings was found. Head one column "File", "Path" or "Id", '
            'and one or more "Keywords" or "Tags".'
        )
    return min(found, key=lambda candidate: (candidate[0], -len(candidate[2].headings)))


def _text(file: BinaryIO) -> str:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SheetError(f"The file is larger than {MAX_BYTES // 2**20} MiB. Split it, and import each part.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SheetError(f"The file is not UTF-8 text (line {line}). {_SAVE_AS}") from error
    if "\0" in text:
        raise SheetError(f"The file is not UTF-8 text: it holds NUL characters. {_SAVE_AS}")
    return text


def _keywords(line: int, values: list[str], clean: Callable[[str], str]) -> list[str]:
    names = []
    for name in (name for value in values for name in cells.split(value)):
        try:
            if _SHEET_ERROR.fullmatch(name):
                raise ValueError("That is a spreadsheet's error value.")
            names.append(clean(name))
        except ValueError as error:
            raise SheetError(f"Line {line} has the keyword {_quoted(name)}. {error}") from error
    return names


def read(file: BinaryIO) -> Sheet:
    """Raises SheetError unless the whole file is sound."""
    text = _text(file)
    start, delimiter, columns = _find_headings(text)
    rows, count, clean = [], 0, cache(tags.clean)
    for line, values in _records(text, delimiter):
        # Files that were pasted together repeat their headings.
        if line <= start or [values[0].lstrip("\ufeff"), *values[1:]] == columns.headings:
            continue
        columns.check(line, values)
        if keywords := _keywords(line, [values[i] for i in columns.keywords if i < len(values)], clean):
            rows.append(columns.row(line, values, keywords))
            if (count := count + len(keywords)) > MAX_TAGGINGS:
                raise SheetError(f"The file has more than {MAX_TAGGINGS:,} keywords. Split it.")
        elif any(other in values[0] for other in DELIMITERS) and not any(values[1:]):
            _refuse_other_delimiter(line, values[0])
    return Sheet(rows, columns.by_id, columns.is_export, columns.has_paths, columns.unread())


def _refuse_other_delimiter(line: int, cell: str) -> None:
    if re.search(rf"\.[A-Za-z]\w{{1,4}}\"?[{DELIMITERS}]\s*\S", cell):
        raise SheetError(f"Line {line}, {_quoted(cell)}, is not divided into columns as the headings are.")
