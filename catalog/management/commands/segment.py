from collections import Counter
from pathlib import Path
from typing import Any

import PIL.Image
from django.conf import settings
from django.core.management import CommandError, CommandParser
from tqdm import tqdm

from catalog.management.base import RbirCommand
from catalog.paths import readable
from catalog.spaces import encoders
from segmentation import ree
from segmentation.decode import DecodeError, encode_jpeg
from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS

SUFFIXES = (".ree", ".labels.png", ".edges.jpg")


class Command(RbirCommand):
    help = "Segment files into NAME.ree (REE1.0), NAME.labels.png and NAME.edges.jpg. Nothing is imported."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", metavar="FILE", nargs="+", type=Path)
        parser.add_argument("--out", metavar="DIR", required=True, type=Path)
        parser.add_argument("--segmenter", choices=SEGMENTERS, default="tree")
        parser.add_argument("--regions", metavar="N", type=int, help="how many regions to make, 1 to 256")

    def handle(self, files: list[Path], out: Path, segmenter: str, regions: int | None, **_: Any) -> None:
        if regions is not None and not 1 <= regions <= 256:
            raise CommandError("--regions must be between 1 and 256.")
        files = list(dict.fromkeys(path.resolve() for path in files))
        _refuse_overwrites(files, out.resolve())
        failures = 0
        for path in tqdm(files, unit="file", disable=None, leave=False):
            try:
                _segment(path, out, segmenter, regions)
            except (DecodeError, OSError) as error:
                self.stderr.write(f"{readable(path)}: {error}")
                failures += 1
        if failures:
            raise CommandError(f"{failures} of {len(files)} files could not be segmented.")


def _refuse_overwrites(files: list[Path], out: Path) -> None:
    stem, count = Counter(path.stem for path in files).most_common(1)[0]
    if count > 1:
        raise CommandError(f"{count} files are named {readable(stem)}, so their results would share a name.")
    if clashes := set(files) & {out / (path.stem + suffix) for path in files for suffix in SUFFIXES}:
        raise CommandError(f"{readable(min(clashes))} would be overwritten. Choose another --out.")


def _segment(path: Path, out: Path, segmenter: str, regions: int | None) -> None:
    with path.open("rb") as file:
        scene = Scene.of_file(file, encoders(settings.CORES), settings.MAX_PIXELS)
        region_map = SEGMENTERS[segmenter].segment(scene, regions)
    out.mkdir(parents=True, exist_ok=True)
    runs, labels, edges = (out / (path.stem + suffix) for suffix in SUFFIXES)
    runs.write_bytes(ree.encode(region_map.labels))
    PIL.Image.fromarray(region_map.labels).save(labels)
    edges.write_bytes(encode_jpeg(region_map.with_edges(scene.pixels)))
