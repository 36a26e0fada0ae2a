"""Hits as files for other programs. Boxes are in the pixels of the upright original."""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from django.utils.text import slugify

from catalog import previews, tags
from catalog.chunks import chunks
from catalog.models import Image
from catalog.sheets import cells
from search import visitors
from search.results import Result
from segmentation.decode import encode_jpeg

UNTAGGED = "untagged"
_COLUMNS = [
    "rank",
    "score",
    "distance",
    "image",
    "path",
    "page",
    "width",
    "height",
    "tags",
    "part",
    "x0",
    "y0",
    "x1",
    "y1",
]


@dataclass(frozen=True)
class Exported:
    result: Result
    image: Image
    tags: list[str]

    def boxes(self) -> list[tuple[int, int, int, int]]:
        """x0, y0, x1, y1 for each match, or for the whole photo under a preset that matches no regions."""
        width, height = self.image.width, self.image.height
        boxes = []
        for x0, y0, x1, y1 in [match.box for match in self.result.matches] or [[0, 0, 1, 1]]:
            left, top = min(round(x0 * width), width - 1), min(round(y0 * height), height - 1)
            boxes.append((left, top, max(round(x1 * width), left + 1), max(round(y1 * height), top + 1)))
        return boxes


def exported(results: list[Result]) -> list[Exported]:
    ids = [result.image for result in results]
    images, tagged = Image.objects.visible().only("page", "width", "height").in_bulk(ids), tags.of(ids)
    return [Exported(r, images[r.image], tagged.get(r.image, [])) for r in results if r.image in images]


def _csv(hits: list[Exported]) -> Iterator[bytes]:
    text = io.StringIO()
    # Quoted, since some spreadsheets split at semicolons too.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    for hit in hits:
        result, image = hit.result, hit.image
        photo = [
            image.pk,
            cells.guard(result.path),
            image.page + 1,
            image.width,
            image.height,
            cells.guard(cells.join(hit.tags)),
        ]
        parts = [f"{match.reference}.{match.part}" for match in result.matches] or [""]
        for part, box in zip(parts, hit.boxes(), strict=True):
            writer.writerow(
                [result.rank, round(result.score, 4), round(result.distance, 5), *photo, part, *box]
            )
    yield text.getvalue().encode("utf-8-sig")  # Without the mark, Excel takes it for its own code page.


def _coco(hits: list[Exported]) -> Iterator[bytes]:
    names = sorted({name for hit in hits for name in hit.tags or [UNTAGGED]})
    categories = {name: number for number, name in enumerate(names, 1)}
    annotations = [
        {
            "image_id": hit.image.pk,
            "category_id": categories[name],
            "bbox": [x0, y0, x1 - x0, y1 - y0],
            "area": (x1 - x0) * (y1 - y0),
            "iscrowd": 0,
            "score": round(hit.result.score, 4),
        }
        for hit in hits
        for x0, y0, x1, y1 in hit.boxes()
        for name in hit.tags or [UNTAGGED]
    ]
    document = {
        "info": {"description": "Boxes found by RBIR, in the pixels of each photo after its EXIF rotation."},
        "licenses": [],
        "images": [
            {
                "id": hit.image.pk,
                "file_name": hit.result.path,
                "width": hit.image.width,
                "height": hit.image.height,
            }
            | ({"page": hit.image.page + 1} if hit.image.page else {})
            for hit in hits
        ],
        "annotations": [{"id": number} | annotation for number, annotation in enumerate(annotations, 1)],
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
    }
    yield json.dumps(document).encode()


class _Outbox(io.RawIOBase):
    """Takes what ZipFile writes, so that an archive of any size is sent as it is made."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def _cropped(images: dict[int, Image], hit: Exported) -> list[bytes] | previews.PreviewUnavailable:
    if hit.image.pk not in images:
        return previews.PreviewUnavailable(f"{hit.result.path} has just been removed.")
    with visitors.decoding:
        try:
            pixels = previews.read_original(images[hit.image.pk])
        except previews.PreviewUnavailable as cause:
            return cause
        return [encode_jpeg(pixels[y0:y1, x0:x1], quality=95) for x0, y0, x1, y1 in hit.boxes()]


def _with_originals(hits: Sequence[Exported]) -> dict[int, Image]:
    return Image.objects.visible().select_related("file__library").in_bulk([hit.image.pk for hit in hits])


def _crops(hits: list[Exported]) -> Iterator[bytes]:
    outbox, left_out = _Outbox(), []
    with zipfile.ZipFile(outbox, "w") as archive, ThreadPoolExecutor(2) as pool:
        # A few at a time, so that a slow download does not pile crops up in memory.
        batches = (pool.map(partial(_cropped, _with_originals(few)), few) for few in chunks(hits, 8))
        for hit, crops in zip(hits, chain.from_iterable(batches), strict=True):
            if isinstance(crops, previews.PreviewUnavailable):
                left_out.append(f"{crops}\n")
                continue
            stem = slugify(PurePosixPath(hit.result.path).stem, allow_unicode=True)[:60]
            for number, crop in enumerate(crops, 1):
                archive.writestr(f"{hit.result.rank:05}-{stem}-{number}.jpg", crop)
            yield outbox.drain()
        if left_out:
            archive.writestr("left-out.txt", "".join(left_out))
    yield outbox.drain()


class Format(NamedTuple):
    write: Callable[[list[Exported]], Iterator[bytes]]
    file_name: str
    content_type: str


FORMATS = {
    "csv": Format(_csv, "matches.csv", "text/csv; charset=utf-8"),
    "coco": Format(_coco, "matches.coco.json", "application/json"),
    "crops": Format(_crops, "matches.zip", "application/zip"),
}
