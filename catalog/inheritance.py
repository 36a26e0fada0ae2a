"""Hands tags and saved searches on when a file is overwritten: a new image, yet the same photo to its owner.

A file also gets other content when files are renumbered. The old content then turns up under another
name, and its tags stay with it.
"""

from django.db.models import QuerySet

from catalog import lookups
from catalog.models import File, Image, Library, Tagging
from catalog.signals import images_superseded


def note_overwrite(file: File, new_content: str) -> None:
    """Call this once the new content's images are stored, and then save the file."""
    if new_content == file.content_hash:
        return
    if file.former_hash and file.content_hash:
        decide(file)
    # A file that was caught half written has no content, and goes on waiting with its former one.
    former = file.former_hash or file.content_hash
    file.former_hash = ""
    if former in ("", new_content):
        return
    if _looks(former) == _looks(new_content):  # Only the metadata was edited.
        _hand_on(former, new_content)
        _keep_removed(former, new_content)
    else:
        file.former_hash = former


def undecided() -> QuerySet[File]:
    """Not while its scan is unfinished: the former content may be in a file that is yet to be queued."""
    return (
        File.objects.exclude(former_hash="")
        .exclude(content_hash="")
        .exclude(library__in=Library.objects.exclude(scan_holder=""))
    )


def decide(file: File) -> None:
    """For when the former content has had its chance to turn up elsewhere."""
    if not File.objects.filter(content_hash=file.former_hash, missing=False).exists():
        _hand_on(file.former_hash, file.content_hash)
    file.former_hash = ""
    file.save(update_fields=["former_hash"])


def _taggings(content: str) -> QuerySet[Tagging]:
    return Tagging.objects.filter(image__content_hash=content)


def _looks(content: str) -> list[bytes]:
    return [bytes(image.fingerprint) for image in Image.objects.filter(content_hash=content).order_by("page")]


def _keep_removed(former: str, content: str) -> None:
    removed = Image.objects.filter(content_hash=former).exclude(removed_at=None)
    for page, removed_at in removed.values_list("page", "removed_at"):
        Image.objects.filter(content_hash=content, page=page, removed_at=None).update(removed_at=removed_at)


def _hand_on(former: str, content: str) -> None:
    heirs = {image.page: image for image in Image.objects.filter(content_hash=content)}
    given = _taggings(former).values_list("image__page", "tag")
    rows = [Tagging(image=heirs[page], tag_id=tag) for page, tag in given if page in heirs]
    Tagging.objects.bulk_create(rows, ignore_conflicts=True)
    lookups.refresh(heirs.values())
    pages = Image.objects.filter(content_hash=former, page__in=heirs).values_list("pk", "page")
    images_superseded.send(Image, heirs={old: heirs[page].pk for old, page in pages})
