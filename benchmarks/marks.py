"""Stamps and marks on generated scans: each covers 1% of a page of text. Writes a labelled set, then
measures it through `manage.py evaluate`."""

import json
import string
from argparse import Namespace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from benchmarks import quality

PAGES = 120
PAGES_A_MARK = 5
PAGE = (1240, 1754)  # A4 at 150 dpi.
SHARE = 0.01  # Of a page, that a mark's box covers before it is scaled and turned.
# Few inks and few kinds, so that neither colour nor outline tells the marks apart.
INKS = [(35, 35, 40), (40, 60, 160), (180, 40, 45)]
_DRAWN = 400  # Marks are drawn this wide, then shrunk.


def run(options: Namespace) -> None:
    folder = options.work / f"marks-{options.seed}"
    if not (folder / "queries.jsonl").exists():
        write_set(folder, round(PAGES * options.scale), options.seed)
    presets = options.presets or "same-fine,same,objects"
    quality.run(Namespace(sets=[folder], presets=presets, work=options.work))


def write_set(folder: Path, n_pages: int, seed: int) -> None:
    """images/, labels.json and queries.jsonl. Every page is a query, with the box around its mark."""
    rng = np.random.default_rng(seed)
    kinds = [_seal, _office_stamp, _emblem, _signature]
    marks = [kinds[number % len(kinds)](rng) for number in range(max(1, n_pages // PAGES_A_MARK))]
    (folder / "images").mkdir(parents=True, exist_ok=True)
    queries = []
    for number in range(n_pages):
        label, name = number % len(marks), f"{number:04}.jpg"
        page = _page(rng)
        box = _press(page, marks[label], INKS[label % len(INKS)], rng)
        _scanned(page, rng).save(folder / "images" / name, quality=85)
        queries.append({"image": name, "label": label, "box": box})
    (folder / "labels.json").write_text(json.dumps({query["image"]: [query["label"]] for query in queries}))
    (folder / "queries.jsonl").write_text("".join(f"{json.dumps(query)}\n" for query in queries))


def _word(rng: Generator, shortest: int, longest: int) -> str:
    return "".join(rng.choice(list(string.ascii_lowercase), rng.integers(shortest, longest + 1)))


def _canvas(height: int = _DRAWN) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    """A mark is a grey image of how much ink it leaves."""
    mark = Image.new("L", (_DRAWN, height))
    return mark, ImageDraw.Draw(mark)


def _write(draw: ImageDraw.ImageDraw, centre: tuple[float, float], text: str, size: int) -> None:
    draw.text(centre, text.upper(), 255, ImageFont.load_default(size), "mm", stroke_width=size // 30)


def _seal(rng: Generator) -> Image.Image:
    """Two rings with letters between them, around a polygon or initials."""
    mark, draw = _canvas()
    middle = (_DRAWN / 2, _DRAWN / 2)
    letters = _word(rng, 12, 20)
    for letter in letters:
        _write(ImageDraw.Draw(mark), (middle[0], 42), letter, 48)
        mark = mark.rotate(360 / len(letters), Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(mark)
    for radius in (198, int(rng.integers(105, 130))):
        draw.circle(middle, radius, outline=255, width=int(rng.integers(4, 12)))
    if rng.random() < 0.5:
        draw.regular_polygon((*middle, 80), int(rng.integers(3, 7)), rng.uniform(0, 360), 255)
    else:
        _write(draw, middle, _word(rng, 1, 2), 120)
    return mark


def _office_stamp(rng: Generator) -> Image.Image:
    """A frame around a large word and a small line."""
    height = int(rng.integers(150, 240))
    mark, draw = _canvas(height)
    radius, width = int(rng.integers(0, 50)), int(rng.integers(4, 14))
    draw.rounded_rectangle((0, 0, _DRAWN - 1, height - 1), radius, outline=255, width=width)
    _write(draw, (_DRAWN / 2, 0.36 * height), _word(rng, 4, 6), 80)
    _write(draw, (_DRAWN / 2, 0.76 * height), _word(rng, 8, 13), 36)
    return mark


def _emblem(rng: Generator) -> Image.Image:
    """Shapes, mirrored as in a printer's mark."""
    mark, draw = _canvas()
    for _ in range(6):
        corners = rng.uniform(0, _DRAWN, (3, 2))
        if rng.random() < 0.4:
            draw.polygon(corners.ravel().tolist(), 255)
        else:
            draw.ellipse([*corners.min(axis=0), *corners.max(axis=0)], outline=255, width=10)
    half = mark.crop((0, 0, _DRAWN // 2, _DRAWN))
    mark.paste(half.transpose(Image.Transpose.FLIP_LEFT_RIGHT), (_DRAWN // 2, 0))
    return mark


def _signature(rng: Generator) -> Image.Image:
    """One looping stroke, as on a facsimile stamp."""
    mark, draw = _canvas(_DRAWN // 2)
    along = np.linspace(0, 1, 600)[:, None]
    turns, phases = rng.uniform(1, 9, 4), rng.uniform(0, 2 * np.pi, (2, 1, 4))
    x, y = np.sin(2 * np.pi * turns * along + phases).mean(axis=2)
    points = np.column_stack([50 + 300 * along[:, 0] + 45 * x, 100 + 95 * y])
    draw.line(points.ravel().tolist(), 255, 6, "curve")
    return mark


def _page(rng: Generator) -> Image.Image:
    """Paragraphs on tinted paper, down to some way above the foot."""
    paper = rng.integers(232, 253) - np.array([0, 0.3, 1]) * rng.integers(20)
    page = Image.new("RGB", PAGE, tuple(paper.astype(int).tolist()))
    draw, size = ImageDraw.Draw(page), int(rng.integers(19, 27))
    font, grey = ImageFont.load_default(size), (int(rng.integers(15, 70)),) * 3
    margin, top, foot = int(rng.integers(90, 170)), int(rng.integers(110, 260)), rng.integers(1000, 1650)
    draw.text((margin, top), _word(rng, 6, 16).title(), grey, ImageFont.load_default(2 * size))
    full_line = int((PAGE[0] - 2 * margin) / (0.5 * size))
    top += 4 * size
    while top < foot:
        ends_paragraph = rng.random() < 0.2
        line = " ".join(_word(rng, 2, 9) for _ in range(full_line // 4))
        draw.text((margin, top), line[: rng.integers(full_line) if ends_paragraph else full_line], grey, font)
        top += round(size * (3 if ends_paragraph else 1.5))
    return page


def _press(page: Image.Image, mark: Image.Image, ink: tuple[int, int, int], rng: Generator) -> list[float]:
    """Anywhere on the page, over text or not, with uneven ink. Gives the box as fractions."""
    mark = mark.crop(mark.getbbox())
    scale = rng.uniform(0.85, 1.15) * (SHARE * PAGE[0] * PAGE[1] / (mark.width * mark.height)) ** 0.5
    mark = mark.rotate(rng.uniform(-12, 12), Image.Resampling.BICUBIC, expand=True)
    mark = mark.crop(mark.getbbox())
    mark = mark.resize((round(scale * mark.width), round(scale * mark.height)), Image.Resampling.LANCZOS)
    pressure = Image.fromarray(rng.uniform(0.55, 1, (4, 4)).astype(np.float32)).resize(mark.size)
    cover = np.asarray(mark) / 255 * np.asarray(pressure).clip(0, 1)
    left, top = rng.integers(20, np.subtract(PAGE, mark.size) - 20).tolist()
    box = (left, top, left + mark.width, top + mark.height)
    # Ink filters the light, so text stays dark under it.
    passed = 1 - cover[..., None] * (1 - np.clip(ink + rng.normal(0, 12, 3), 0, 255) / 255)
    page.paste(Image.fromarray((np.asarray(page.crop(box)) * passed).astype(np.uint8)), box)
    return (np.array(box) / (PAGE * 2)).round(4).tolist()


def _scanned(page: Image.Image, rng: Generator) -> Image.Image:
    blurred = np.asarray(page.filter(ImageFilter.BoxBlur(rng.uniform(0.2, 0.7))), np.int16)
    noise = rng.integers(-6, 7, (*blurred.shape[:2], 1), np.int16)
    return Image.fromarray((blurred + noise).clip(0, 255).astype(np.uint8))
