"""Chooses images by what the catalogue knows of them, without looking at them."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time

from django.db.models import QuerySet
from django.db.models.functions import Greatest

from catalog import folders
from catalog.changes import chunks
from catalog.models import Image, Keyword, Tag, Tagging
from catalog.words import wanted_by


def narrow(
    *,
    keywords: str = "",
    tags: Iterable[str] = (),
    folder: str = "",
    taken_from: date | None = None,
    taken_to: date | None = None,
    min_side: int | None = None,
    max_side: int | None = None,
    newest: int | None = None,
) -> QuerySet[Image]:
    """The visible images that have all the words and tags and lie within all the limits, ends included.

    `folder` is relative to any library and takes in its subfolders. Sides are the longer side's pixels.
    An image without a date fails any limit on dates.
    """
    words = wanted_by(keywords)
    if keywords.strip() and not words:
        return Image.objects.none()
    holders: list[QuerySet] = [Keyword.objects.filter(word__range=word) for word in sorted(words)]
    holders += [Tagging.objects.filter(tag__key=Tag.key_of(name)) for name in tags]
    if folders.steps(folder):
        holders.append(folders.placed_in(folder))

    limits = {
        "taken_at__gte": taken_from and datetime.combine(taken_from, time.min, UTC),
        "taken_at__lte": taken_to and datetime.combine(taken_to, time.max, UTC),
        "side__gte": min_side,
        "side__lte": max_side,
        "pk__lte": newest,
    }
    images = Image.objects.visible().alias(side=Greatest("width", "height"))
    images = images.filter(**{lookup: limit for lookup, limit in limits.items() if limit is not None})
    # PostgreSQL takes a minute to plan hundreds of joins, and SQLite limits an intersection's length.
    for first, *others in chunks([rows.values("image") for rows in holders], 100):
        images = images.filter(pk__in=first.intersection(*others) if others else first)
    return images
