"""Reads a batch file: JSON Queries one after another, each on a line or over several, or one array."""

import json
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from catalog.paths import typed_path
from search.query import Query, QueryError, explain


class Entry(NamedTuple):
    place: str  # As in "Line 3".
    fields: Any = None
    fault: str = ""  # Why it is not JSON.
    runs_out: bool = False  # Whether more text could still make it so.

    def query(self, defaults: dict[str, Any], folder: Path) -> Query:
        """`folder` is the batch file's. Raises QueryError."""
        if self.fault:
            raise QueryError(f"Expected a Query in JSON ({self.fault}).")
        if not isinstance(self.fields, dict):
            raise QueryError('Expected a Query, which is a JSON object: {"references": [...]}.')
        try:
            query = Query.model_validate(defaults | self.fields)
        except ValidationError as error:
            raise QueryError(explain(error)) from error
        for reference in query.references:
            reference.file = reference.file and _located(reference.file, folder)
            for part in reference.parts:
                part.mask_file = part.mask_file and _located(part.mask_file, folder)
        return query


def _located(name: str, folder: Path) -> str:
    """From the working directory, or else from `folder`. macOS spells accents in another way than others."""
    spellings = [name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
    paths = (base / typed_path(spelling) for base in (Path(), folder) for spelling in spellings)
    return next((str(path.absolute()) for path in paths if os.path.exists(path)), name)  # noqa: PTH110


def entries(lines: Iterable[str]) -> Iterator[Entry]:
    """A Query on one line comes as soon as that is read, so that a program can wait for its answer."""
    numbered = enumerate(lines, 1)
    start, unfinished, seen_object = 0, list[str](), False
    for number, line in numbered:
        if not seen_object and line.lstrip().startswith("["):
            yield from _array(number, line + "".join(rest for _, rest in numbered))
            return
        seen_object |= line.lstrip().startswith("{")
        if unfinished and not _starts_another(line, unfinished[0]):
            unfinished.append(line)
            continue
        if unfinished:
            yield _entry(start, "".join(unfinished))
        start, unfinished = number, []
        entry = _entry(number, line)
        if entry.runs_out and line.lstrip().startswith("{"):
            unfinished = [line]
        elif line.strip():
            yield entry
    if unfinished:
        yield _entry(start, "".join(unfinished))


def _starts_another(line: str, opening: str) -> bool:
    """The objects inside a Query are indented further than it is."""
    return line.lstrip().startswith("{") and line.index("{") <= opening.index("{")


def _array(number: int, text: str) -> list[Entry]:
    whole = _entry(number, text)
    if whole.fault:
        return [whole]
    return [Entry(f"Query {place}", fields) for place, fields in enumerate(whole.fields, 1)]


def _entry(number: int, text: str) -> Entry:
    place = f"Line {number}"
    try:
        return Entry(place, json.loads(text.rstrip(), object_pairs_hook=_object))
    except json.JSONDecodeError as error:
        fault = f"{error.msg}: line {number + error.lineno - 1}, column {error.colno}"
        return Entry(place, fault=fault, runs_out=error.pos == len(error.doc))
    except (ValueError, RecursionError) as error:
        return Entry(place, fault=str(error))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {key!r} is given twice")
        fields[key] = value
    return fields
