"""Keeps the rows that images are looked up by, keywords and placements, in step with their sources."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.db.models import Manager

from catalog.chunks import chunks
from catalog.lookups.folders import places_of
from catalog.lookups.words import words_of
from catalog.models import File, Image, Keyword, Placement, Tagging


def refresh_lookups(images: Collection[Image]) -> None:
    """Call this within `changes.changing`, for a few hundred images at most.

    Every file that is present lends its name, so a photo is found by the name of any of its copies.
    """
    names, tags = defaultdict(list), defaultdict(list)
    present = File.objects.filter(content_hash__in={image.content_hash for image in images}, missing=False)
    for content, name in present.values_list("content_hash", "name"):
        names[content].append(name)
    for image_id, name in Tagging.objects.filter(image__in=images).values_list("image", "tag__name"):
        tags[image_id].append(name)

    keywords: set[tuple[Any, ...]] = set()
    placements: set[tuple[Any, ...]] = set()
    for image in images:
        if not image.removed_at and (files := names[image.content_hash]):
            text = " ".join([*files, *image.embedded_keywords, *tags[image.pk]])
            keywords.update((image.pk, word) for word in words_of(text))
            placements.update((image.pk, *place) for name in files for place in places_of(name))
    _replace(Keyword.objects, images, ["word"], keywords)
    _replace(Placement.objects, images, ["parent", "name"], placements)


def _replace(
    rows: Manager[Any], images: Collection[Image], fields: list[str], wanted: set[tuple[Any, ...]]
) -> None:
    """Write only the difference."""
    stored = {
        (image_id, *map(bytes, values)): pk
        for pk, image_id, *values in rows.filter(image__in=images).values_list("pk", "image", *fields)
    }
    stale = [pk for row, pk in stored.items() if row not in wanted]
    for chunk in chunks(stale, 10_000):
        rows.filter(pk__in=chunk).delete()
    columns = ["image_id", *fields]
    rows.bulk_create(rows.model(**dict(zip(columns, row, strict=True))) for row in wanted - stored.keys())
