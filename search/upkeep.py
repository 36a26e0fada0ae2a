"""Keeps saved searches working when a photo is edited in place or a tag is renamed."""

import copy
from collections.abc import Callable
from typing import Any

from catalog.models import Tag
from search.models import SavedSearch


def _rewrite(change: Callable[[dict[str, Any]], None]) -> None:
    for search in SavedSearch.objects.only("query"):
        before = copy.deepcopy(search.query)
        change(search.query)
        if search.query != before:
            search.save(update_fields=["query"])


def follow_images(heirs: dict[int, int], **_: Any) -> None:
    def change(query: dict[str, Any]) -> None:
        for reference in query["references"]:
            reference["image"] = heirs.get(reference["image"], reference["image"])
        marks = query.get("feedback", {})
        for ids in (query.get("only", []), query.get("exclude", []), *marks.values()):
            ids[:] = [heirs.get(image, image) for image in ids]
        if "wrong" in marks:  # Two marked photos may have become one.
            marks["wrong"] = [image for image in marks["wrong"] if image not in marks.get("right", [])]

    _rewrite(change)


def follow_tag(key: str, name: str, **_: Any) -> None:
    def change(query: dict[str, Any]) -> None:
        names = query.get("filters", {}).get("tags", [])
        names[:] = [name if Tag.key_of(old) == key else old for old in names]

    _rewrite(change)
