"""Photos that ship inside scikit-image, so that a new installation has something to click."""

from importlib.resources import files
from pathlib import Path

from django.conf import settings

from catalog.importing import register
from catalog.models import File, Library
from catalog.scans.walk import Walk
from catalog.spaces import is_at_hand, models_of
from segmentation.presets import PRESETS

FOLDER = Path(str(files("skimage"))) / "data"
NAMES = {
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "coins.png",
    "grass.png",
    "gravel.png",
    "horse.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "moon.png",
    "motorcycle_left.png",
    "motorcycle_right.png",
    "retina.jpg",
    "rocket.jpg",
}


def add() -> None:
    """Queue the samples, unless the catalogue has photos of the person's own."""
    if File.objects.exclude(library__kind=Library.Kind.SAMPLES).exists():
        return
    library, _ = Library.objects.update_or_create(kind=Library.Kind.SAMPLES, defaults={"root": str(FOLDER)})
    # Every preset that is quick and needs no further download, so that all can be tried.
    fetched = models_of(settings.PRESETS)
    quick = [name for name, preset in PRESETS.items() if is_at_hand(preset.segmenter)]
    library.add_presets([*settings.PRESETS, *(name for name in quick if models_of([name]) <= fetched)])
    register(library, (item for item in Walk(FOLDER, settings.DATA_DIR) if item.path in NAMES))
