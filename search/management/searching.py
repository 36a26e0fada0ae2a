"""Turns the `search` command's options, or the lines of a batch file, into answers."""

import json
import sys
from typing import Any

from django.core.management import CommandError
from django.core.management.base import OutputWrapper
from pydantic import ValidationError

from catalog.paths import typed_path
from search.answers import answer
from search.planning import clicked_parts
from search.query import Query, QueryError, explain
from search.results import Answer


def answer_options(
    photo: str, parts: list[dict[str, Any]], regions: list[int] | None, rest: dict[str, Any]
) -> Answer:
    named = {"image": int(photo)} if photo.isdecimal() else {"file": photo}
    query = Query.model_validate({"references": [named | {"parts": parts}], **rest})
    if regions:
        query.references[0].parts[:0] = clicked_parts(query, regions)
    return answer(query)


def answer_lines(path: str, defaults: dict[str, Any], out: OutputWrapper) -> None:
    """One answer a line. A bad line gets ``{"error": ...}`` in its place, and stops nothing."""
    try:
        file = sys.stdin.buffer if path == "-" else typed_path(path).open("rb")
    except OSError as error:
        raise CommandError(f"Cannot read {path}: {error.strerror}.") from error
    errors = []
    with file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                out.write(answer(_parse(line, defaults)).model_dump_json())
            except QueryError as error:
                errors.append(f"Line {number}: {error}")
                out.write(json.dumps({"error": errors[-1]}))
            out.flush()
    if errors:
        raise CommandError("\n".join([f"{len(errors)} of the queries could not be answered.", *errors[:10]]))


def _parse(line: bytes, defaults: dict[str, Any]) -> Query:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise QueryError(f"Expected one JSON Query on the line, in UTF-8 ({error}).") from error
    try:
        return Query.model_validate(defaults | fields if isinstance(fields, dict) else fields)
    except ValidationError as error:
        raise QueryError(explain(error)) from error
