"""Catalogue rows with no pixels behind them."""

from catalog.changes import changing, settle
from catalog.models import File, Image, Library


def catalogue(*names, **facts):
    """One image for each file name. Gives their ids."""
    library, _ = Library.objects.get_or_create(root="/nowhere")
    contents = [f"{File.objects.count() + number:064x}" for number in range(len(names))]
    with changing():
        File.objects.bulk_create(
            File(library=library, path=content, name=name, size=1, mtime_ns=0, content_hash=content)
            for name, content in zip(names, contents, strict=True)
        )
        facts = {"width": 300, "height": 200} | facts
        images = Image.objects.bulk_create(Image(content_hash=content, **facts) for content in contents)
        settle(contents)
    return [image.pk for image in images]
