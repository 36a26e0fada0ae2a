"""Whether quality depends on the order of import, or on a flood of near-identical frames."""

import random
import shutil
from argparse import Namespace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.tables import print_header, print_row
from search.evaluation.installation import Installation
from search.evaluation.labelled import LabelledSet
from search.query import MAX_K

FRAMES = 2_000


def run(options: Namespace) -> None:
    print_header(["Set", "Imported", "mAP"])
    for labelled in map(LabelledSet.load, options.sets):
        work = options.work / f"{labelled.name}-stability"
        ways = {
            "in order": [labelled.images],
            "shuffled, in three imports": _shuffled(labelled, work / "parts"),
            f"after {FRAMES:,} near-identical frames": [_frames(labelled, work / "frames"), labelled.images],
        }
        for number, (way, folders) in enumerate(ways.items()):
            rbir = Installation(work / f"data{number}")
            for folder in folders:
                rbir.run("import_images", folder, "--presets", "objects")
            print_row(labelled.name, way, f"{_mean_average_precision(rbir, labelled):.4f}")


def _mean_average_precision(rbir: Installation, labelled: LabelledSet) -> float:
    answers = rbir.answers(
        {
            "references": [{"file": str(labelled.images / query.image), "parts": [{"box": query.box}]}],
            "k": MAX_K,
        }
        for query in labelled.queries
    )
    # The frames are left out of the ranking, so that only their effect on the statistics shows.
    rankings = (
        [hit["path"] for hit in answer["results"] if not hit["path"].startswith("frame")]
        for answer in answers
    )
    return np.mean(
        [
            labelled.score(query, ranking, [])
            for query, ranking in zip(labelled.queries, rankings, strict=True)
        ]
    ).item()


def _shuffled(labelled: LabelledSet, folder: Path) -> list[Path]:
    """The last import is too small to make the statistics be fitted again."""
    names = sorted(path.name for path in labelled.images.iterdir())
    random.Random(0).shuffle(names)
    parts = [folder / name for name in "abc"]
    for part, members in zip(parts, np.split(names, [len(names) // 3, len(names) * 92 // 100]), strict=True):
        part.mkdir(parents=True, exist_ok=True)
        for name in members:
            shutil.copyfile(labelled.images / name, part / name)
    return parts


def _frames(labelled: LabelledSet, folder: Path) -> Path:
    """One photo as a hand-held time-lapse: shifted by up to 5%, with flicker and noise."""
    folder.mkdir(parents=True, exist_ok=True)
    photo = np.asarray(Image.open(min(labelled.images.iterdir())).convert("RGB"))
    height, width = photo.shape[:2]
    rng = np.random.default_rng(0)
    for number in range(FRAMES):
        top, left = rng.integers(height // 20), rng.integers(width // 20)
        crop = photo[top : top + height * 19 // 20, left : left + width * 19 // 20]
        frame = crop * rng.uniform(0.9, 1.1) + rng.integers(-4, 5, crop.shape)
        Image.fromarray(frame.clip(0, 255).astype(np.uint8)).save(folder / f"frame{number:04}.jpg")
    return folder
