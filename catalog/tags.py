"""The names that people give to images. They live in the MetaDB alone: no original is written to."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from django.db.models import Count, Exists, OuterRef

from catalog.changes import changing
from catalog.chunks import chunks
from catalog.lookups.refreshing import refresh_lookups
from catalog.models import Image, Tag, Tagging
from catalog.signals import tag_renamed


def clean(name: str) -> str:
    """The name as it is stored. Raises ValueError with the cause."""
    name = " ".join(unicodedata.normalize("NFC", name).split())
    categories = {unicodedata.category(character) for character in name}
    if categories <= {"Cf", "Zs"}:
        raise ValueError("A tag needs a name.")
    if len(name) > Tag.MAX_LENGTH:
        raise ValueError(f"A tag has at most {Tag.MAX_LENGTH} characters.")
    if categories & {"Cc", "Cs"}:
        raise ValueError("A tag cannot hold control characters.")
    return name


def add(image_ids: Iterable[int], name: str) -> None:
    add_each(dict.fromkeys(image_ids, (clean(name),)))


def add_each(wanted: Mapping[int, Sequence[str]]) -> int:
    """Give each image its `clean` names, and return how many of them it did not have.

    Ids of images that have gone are passed over. A tag keeps the spelling that it first had.
    """
    added, key_of = 0, cache(Tag.key_of)
    for chunk in chunks(list(wanted)):
        with changing():
            images = list(Image.objects.filter(pk__in=chunk))
            named = [(image.pk, name) for image in images for name in wanted[image.pk]]
            tag_ids = _tag_ids({key_of(name): name for _, name in reversed(named)})
            held = set(Tagging.objects.filter(image__in=chunk).values_list("image", "tag"))
            new = {(image_id, tag_ids[key_of(name)]) for image_id, name in named} - held
            Tagging.objects.bulk_create(Tagging(image_id=image, tag_id=tag) for image, tag in new)
            refresh_lookups(images)
            added += len(new)
    return added


def _tag_ids(names: dict[bytes, str]) -> dict[bytes, int]:
    """By key. The tags that are new are made."""
    ids: dict[bytes, int] = {}
    for keys in chunks(list(names)):
        ids |= {bytes(key): pk for key, pk in Tag.objects.filter(key__in=keys).values_list("key", "pk")}
    new = Tag.objects.bulk_create(Tag(key=key, name=name) for key, name in names.items() if key not in ids)
    return ids | {bytes(tag.key): tag.pk for tag in new}


def remove(image_ids: Iterable[int], name: str) -> None:
    """A tag goes with its last image."""
    tag = Tag.objects.filter(key=Tag.key_of(clean(name)))
    for chunk in chunks(list(image_ids)):
        with changing():
            Tagging.objects.filter(tag__in=tag, image__in=chunk).delete()
            tag.filter(~Exists(Tagging.objects.filter(tag=OuterRef("pk")))).delete()
            refresh_lookups(list(Image.objects.filter(pk__in=chunk)))


def rename(tag: Tag, name: str) -> None:
    """The tag takes in any other of that name."""
    name = clean(name)
    with changing():
        for other in Tag.objects.filter(key=Tag.key_of(name)).exclude(pk=tag.pk):
            other.taggings.exclude(image__in=tag.taggings.values("image")).update(tag=tag)
            other.delete()
        # From the MetaDB, since the admin's form has already put the new name on the object.
        tag_renamed.send(Tag, key=bytes(Tag.objects.get(pk=tag.pk).key), name=name)
        tag.name, tag.key = name, Tag.key_of(name)
        tag.save()
    add(tag.taggings.values_list("image", flat=True), name)  # For the keywords' sake.


def delete(tag: Tag) -> None:
    remove(tag.taggings.values_list("image", flat=True), tag.name)
    Tag.objects.filter(pk=tag.pk).delete()


def counts() -> list[tuple[str, int]]:
    """Each tag that a visible image has, and how many have it."""
    images = dict(Tagging.objects.visible().values_list("tag").annotate(Count("image")))
    known = Tag.objects.order_by("key").values_list("pk", "name")
    return [(name, images[pk]) for pk, name in known if pk in images]


def names() -> list[str]:
    shown = Tagging.objects.filter(tag=OuterRef("pk"), image__file__isnull=False)
    return list(Tag.objects.filter(Exists(shown)).order_by("key").values_list("name", flat=True))


def of(image_ids: Iterable[int]) -> dict[int, list[str]]:
    """Every id is a key, with or without tags."""
    found: dict[int, list[str]] = {image_id: [] for image_id in image_ids}
    for chunk in chunks(list(found)):
        rows = Tagging.objects.filter(image__in=chunk).order_by("tag__key")
        for image_id, name in rows.values_list("image", "tag__name"):
            found[image_id].append(name)
    return found
