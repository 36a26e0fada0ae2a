"""Chooses images by what the catalogue knows of them, without looking at them."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time

from django.db.models import F, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Greatest

from catalog.chunks import chunks
from catalog.lookups import folders
from catalog.lookups.words import wanted_by
from catalog.models import Image, Keyword, Tag, Tagging

_ALL = 2**62
# PostgreSQL takes a minute to plan hundreds of joins, and SQLite limits an intersection's length.
_AT_ONCE = 100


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
    limits = {
        "taken_at__gte": taken_from and datetime.combine(taken_from, time.min, UTC),
        "taken_at__lte": taken_to and datetime.combine(taken_to, time.max, UTC),
        "side__gte": min_side,
        "side__lte": max_side,
        "pk__lte": newest,
    }
    images = Image.objects.visible().alias(side=Greatest("width", "height"))
    images = images.filter(**{lookup: limit for lookup, limit in limits.items() if limit is not None})
    for some in chunks(_id_sets(keywords, tags, folder), _AT_ONCE):
        images = images.filter(pk__in=_in_all(some) if len(some) > 1 else some[0])
    return images


def listed_ids(
    *, keywords: str, tags: Sequence[str], folder: str, after: int, newest: int | None
) -> QuerySet:
    """The ids of what `narrow` gives, newest first. Few enough words are looked up in their indexes alone."""
    id_sets = [rows.filter(number__gt=after) for rows in _id_sets(keywords, tags, folder)]
    if not 0 < len(id_sets) <= _AT_ONCE:
        images = narrow(keywords=keywords, tags=tags, folder=folder, newest=newest).filter(pk__gt=after)
        return images.order_by("-pk").values_list("pk", flat=True)
    return _in_all([rows.filter(number__lte=newest or _ALL) for rows in id_sets])


def _id_sets(keywords: str, tags: Iterable[str], folder: str) -> list[QuerySet]:
    """For each condition, the ids of the visible images that meet it."""
    id_sets = [_with_word(first, last) for first, last in sorted(wanted_by(keywords))]
    if keywords.strip() and not id_sets:
        id_sets.append(_numbers(Keyword.objects.none()))
    for name in tags:
        tag = Tag.objects.filter(key=Tag.key_of(name)).values("pk")[:1]
        id_sets.append(_numbers(Tagging.objects.visible().filter(tag=tag)))
    if folders.steps(folder):
        id_sets.append(_numbers(folders.placed_in(folder)))
    return id_sets


def _with_word(first: bytes, last: bytes) -> QuerySet:
    if first == last:
        return _numbers(Keyword.objects.filter(word=first))
    # The sum keeps SQLite from reading every keyword in the order of images, to save sorting a few.
    return _numbers(Keyword.objects.filter(word__range=(first, last)), F("image_id") + 0)


def _numbers(rows: QuerySet, image_id: Combinable | None = None) -> QuerySet:
    return rows.annotate(number=image_id or F("image_id")).values_list("number", flat=True)


def _in_all(id_sets: Sequence[QuerySet]) -> QuerySet:
    """In order, SQLite merges the indexes, in a quarter of the time. The slice keeps a subquery's order."""
    first, *others = id_sets
    return (first.intersection(*others) if others else first.distinct()).order_by("-number")[:_ALL]
