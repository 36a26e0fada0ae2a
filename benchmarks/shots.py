"""`same` on generated photos in which each query's thing appears once more, as if in another shot."""

import json
from argparse import Namespace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from skimage.transform import ProjectiveTransform, warp

from search.evaluation.installation import Installation
from search.evaluation.labelled import LabelledSet
from segmentation.decode import decode

THINGS, SEED = 150, 0
LEAST_SIDE_PX = 32
MOST_SHARE = 0.6  # Of the background's shorter side.


def _read(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        return decode(file).pixels


def _cut_out(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Opacity: a thing does not fill its box's corners, and something covers up to a quarter of it."""
    canvas = Image.new("L", (width, height))
    draw = ImageDraw.Draw(canvas)
    draw.rounded_rectangle((1, 1, width - 2, height - 2), 0.4 * min(height, width), fill=255)
    draw.rectangle((0, height * (1 - rng.uniform(0, 0.25)), width, height), fill=0)
    opacity = np.asarray(canvas.filter(ImageFilter.GaussianBlur(1))) / 255
    return opacity[:: rng.choice([-1, 1])]


def _relit(thing: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another exposure, white balance and tone curve, with light falling from one side."""
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, side) for side in thing.shape[:2]), indexing="ij")
    light = rng.uniform(0.75, 1.2) + rng.uniform(-0.15, 0.15) * rows + rng.uniform(-0.15, 0.15) * columns
    return ((thing / 255) ** rng.uniform(0.8, 1.25) * light[..., None] * rng.uniform(0.92, 1.08, 3)).clip(
        0, 1
    )


def _shot(thing: np.ndarray, background: np.ndarray, rng: np.random.Generator) -> Image.Image:
    height, width = thing.shape[:2]
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], float)
    scale = min(2 ** rng.uniform(-0.6, 0.6), MOST_SHARE * min(background.shape[:2]) / np.sqrt(height * width))
    angle = np.radians(rng.uniform(-30, 30))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    landed = scale * (corners + (rng.uniform(-0.1, 0.1, (4, 2)) - 0.5) * corners[2]) @ turn
    room = np.array(background.shape[1::-1]) - np.ptp(landed, axis=0)
    landed += room * rng.uniform(size=2) - landed.min(axis=0)
    sharp = Image.fromarray(thing).filter(ImageFilter.GaussianBlur(float(max(1 / scale - 1, 0) / 2)))
    layer = np.dstack([_relit(np.asarray(sharp), rng), _cut_out(height, width, rng)])
    layer = warp(layer, ProjectiveTransform.from_estimate(landed, corners), output_shape=background.shape[:2])
    shot = 255 * layer[..., :3] * layer[..., 3:] + background * (1 - layer[..., 3:])
    noisy = (shot + rng.normal(0, 3, shot.shape)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(noisy).filter(ImageFilter.GaussianBlur(rng.uniform(0, 1)))


def make(things: Path, backgrounds: Path, out: Path, count: int, seed: int) -> None:
    rng, source = np.random.default_rng(seed), LabelledSet.load(things)
    photos = iter(rng.permutation(sorted(map(str, (backgrounds / "images").iterdir()))))
    (out / "images").mkdir(parents=True)
    labels: dict[str, list[int]] = {}
    queries: list[dict[str, object]] = []
    for place in rng.permutation(len(source.queries)):
        query, label = source.queries[place], len(queries)
        pixels = _read(source.images / query.image)
        x0, y0, x1, y1 = np.round(np.multiply(query.box, pixels.shape[1::-1] * 2)).astype(int)
        if query.image in labels or min(x1 - x0, y1 - y0) < LEAST_SIDE_PX:
            continue
        # The query's photo is among the wrong answers to the other queries.
        (out / "images" / query.image).write_bytes((source.images / query.image).read_bytes())
        shot = _shot(pixels[y0:y1, x0:x1], _read(Path(next(photos))), rng)
        shot.save(out / "images" / f"shot-{label}.jpg", quality=int(rng.integers(50, 91)))
        labels |= {query.image: [], f"shot-{label}.jpg": [label]}
        queries.append({"image": query.image, "label": label, "box": query.box})
        if len(queries) == count:
            break
    (out / "labels.json").write_text(json.dumps(labels))
    (out / "queries.jsonl").write_text("".join(f"{json.dumps(query)}\n" for query in queries))


def run(options: Namespace) -> None:
    if len(options.sets) != 2:
        raise SystemExit("shots needs two FOLDERs: one of things with boxes, and one of backgrounds.")
    things, backgrounds = options.sets
    count = round(THINGS * options.scale)
    folder, experiment = options.work / f"shots-{count}", options.work / "shots.toml"
    if not folder.exists():
        make(things, backgrounds, folder, count, SEED)
    experiment.write_text('[sweep]\npreset = "same"\nsecond_pass = [false, true]\n')
    arguments = folder, experiment, "--out", options.work / "report", "--work", options.work
    print(Installation(options.work / "unused").run("evaluate", *arguments), end="")
