"""Small folders of flat photos, and what the catalogue makes of them."""

import PIL.Image

from catalog.models import Image

NOTHING = dict.fromkeys(["indexed", "unchanged", "duplicate", "skipped", "failed"], 0)


def counts(**outcomes):
    return {"found": sum(outcomes.values())} | NOTHING | outcomes


def flat(path, colour, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.new("RGB", (48, 32), colour).save(path, **options)


def red_and_blue(folder):
    flat(folder / "red.png", "red")
    flat(folder / "trip" / "blue.png", "blue")
    return folder


def shown():
    return sorted(Image.objects.visible().values_list("file__name", flat=True))


def tagged():
    return sorted(Image.objects.visible().exclude(taggings=None).values_list("file__name", flat=True))
