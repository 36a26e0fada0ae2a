"""What is timed on: 100 real photos, and archives grown from them. A later run reuses them."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import PIL.Image

from search.evaluation.installation import Installation
from segmentation.features import FEATURES
from segmentation.presets import PRESETS
from segmentation.segmenters import SEGMENTERS

REAL_PHOTOS = 100
LARGE_PHOTOS = 24  # The first few are enlarged, so that there are originals as cameras make them.
LARGE_NAME = "camera"
LARGE_PIXELS = 12_000_000


class Group(NamedTuple):
    """Presets that share their catalogues. Apart, each archive's codes fit in memory."""

    presets: list[str]
    images: int


_DEFAULT, _HEAVY = ["objects", "same"], ["objects-large", "same-fine"]
GROUPS = {
    "default": Group(_DEFAULT, 100_000),
    "classic": Group([name for name in PRESETS if name not in _DEFAULT + _HEAVY], 100_000),
    "heavy": Group(_HEAVY, 10_000),
}


def real_photos(photos: list[Path], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for number, photo in enumerate(photos[:REAL_PHOTOS]):
        copy = folder / f"{LARGE_NAME if number < LARGE_PHOTOS else 'web'} {number:03}.jpg"
        if not copy.exists():
            with PIL.Image.open(photo) as image:
                factor = (LARGE_PIXELS / image.width / image.height) ** 0.5 if number < LARGE_PHOTOS else 1
                size = round(image.width * factor), round(image.height * factor)
                image.convert("RGB").resize(size, PIL.Image.Resampling.BILINEAR).save(copy, quality=95)
    return folder


def collection(work: Path, group: str, images: int, photos: Path) -> Installation:
    """Made unless it is there, with today's segmenters and features. An interrupted making is resumed."""
    presets, folder = GROUPS[group].presets, work / f"{group}-{images}"
    # Python caches bytecode unless told not to, which would add to the time of every command.
    rbir = Installation(folder / "data", RBIR_RESCAN_MINUTES="0", PYTHONDONTWRITEBYTECODE="")
    stamp, versions = folder / "versions", _versions(presets)
    if not stamp.exists() or stamp.read_text() != versions:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if images > REAL_PHOTOS:
            shutil.copytree(collection(work, group, REAL_PHOTOS, photos).data_dir, rbir.data_dir)
        stamp.write_text(versions)
    started = time.perf_counter()
    if images > REAL_PHOTOS:
        command = [sys.executable, "-P", str(Path(__file__).with_name("growing.py")), str(images)]
        subprocess.run(command, env=rbir.environment, check=True)
    else:
        rbir.run("import_images", photos, "--presets", ",".join(presets))
    print(f"{folder.name} is ready after {time.perf_counter() - started:.0f} s.", file=sys.stderr)
    return rbir


def _versions(presets: list[str]) -> str:
    return "".join(
        f"{name} {SEGMENTERS[PRESETS[name].segmenter].version} {FEATURES[use.feature].version}\n"
        for name in presets
        for use in PRESETS[name].features
    )
