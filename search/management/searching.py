"""Turns the `search` command's options, or the lines of a batch file, into answers."""

import io
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.core.management.base import OutputWrapper

from catalog.paths import readable, typed_path
from search.answers import answer
from search.management.batches import entries
from search.planning import clicked_parts
from search.query import Query, QueryError
from search.results import Answer
from segmentation.encoder import ModelUnavailable


def answer_options(
    photo: str, parts: list[dict[str, Any]], regions: list[int] | None, rest: dict[str, Any]
) -> Answer:
    named = {"image": int(photo)} if photo.isdecimal() else {"file": photo}
    query = Query.model_validate({"references": [named | {"parts": parts}], **rest})
    if regions:
        query.references[0].parts[:0] = clicked_parts(query, regions)
    return answer(query)


def answer_lines(path: str, defaults: dict[str, Any], out: OutputWrapper) -> None:
    """One answer a line. A bad Query gets ``{"error": ...}`` in its place, and stops nothing."""
    name, folder = ("Standard input", Path()) if path == "-" else (readable(path), typed_path(path).parent)
    errors, count, partial = [], 0, 0
    for entry in entries(_lines(path, name)):
        count += 1
        try:
            found = answer(entry.query(defaults, folder))
            partial += found.partial
            out.write(found.model_dump_json(ensure_ascii=True))
        except (QueryError, ModelUnavailable) as error:
            errors.append(f"{entry.place}: {error}")
            out.write(json.dumps({"error": errors[-1]}))
        out.flush()
    if partial:
        print(f'{partial:,} of the answers are partial. Each names its "missing_shards".', file=sys.stderr)
    if not count:
        raise CommandError(f"{name} is empty: it holds no Query.")
    if errors:
        raise CommandError("\n".join([f"{len(errors)} of the queries could not be answered.", *errors[:10]]))


def _lines(path: str, name: str) -> Iterator[str]:
    try:
        file = sys.stdin.buffer if path == "-" else typed_path(path).open("rb")
        with io.TextIOWrapper(file, "utf-8-sig") as text:
            yield from text
    except OSError as error:
        raise CommandError(f"Cannot read {name}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise CommandError(f"{name} is not UTF-8 text. Save it again with the encoding UTF-8.") from error
