"""The second pass for particular things: the first hits are checked against the parts' own pixels.

A hit in which a part is located comes nearer. No hit goes further away, so the others keep their order.
"""

import io
import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from catalog import previews
from catalog.models import Image
from search import engine
from search.engine.threads import THREADS, run_together
from search.planning import segmenter_of
from search.query import Query, QueryError, Reference
from search.references import source_of
from search.results import Found, Hit, Match
from segmentation.geometry.locating import Photo, locate
from segmentation.geometry.thing import Thing

DEPTH = 32  # The same for every k, so that a page is a slice of one ranking.
MOST_PARTS = 4  # Each costs as much again.
MOST_SHRINKING = 0.9  # Below 1, so that exact copies keep their order.
SURE = 0.25  # The certainty from which a match's outline moves to where the part was located.


class Sought(NamedTuple):
    thing: Thing
    weight: float
    size: tuple[int, int]  # The width and height of its photo.
    points: NDArray[np.float64] | None  # (n, 2): the corners of its runs of pixels. None for a whole photo.


Parts = dict[tuple[int, int], Sought]  # By reference and part.


class Verdict(NamedTuple):
    factor: float  # On the hit's distance.
    matches: list[Match]


def verified(
    query: Query, plan: engine.Plan, absent: list[int], run: Callable[[engine.Plan], Found]
) -> Found:
    """`run(plan)`, reordered. The hits to check are the first of all images but the `absent`.

    So filters and selections choose among the hits, and change no distance and no outline.
    """
    parts = _parts(query)
    if not parts:
        return run(plan)
    # A hit beyond the least score may yet come within it.
    deep = replace(plan, k=max(plan.k, DEPTH), max_distance=math.inf)
    found = unfiltered = run(deep)
    if plan.only is not None or query.exclude or query.range:
        unfiltered = run(replace(deep, k=DEPTH, only=None, exclude=absent, positions=None))
    first = {hit.image for hit in unfiltered.hits[:DEPTH]}

    started = time.perf_counter()
    verdicts = _verdicts({hit.image: found.matches(hit) for hit in found.hits if hit.image in first}, parts)
    hits = [
        hit._replace(distance=hit.distance * verdicts[hit.image].factor) if hit.image in verdicts else hit
        for hit in found.hits
    ]

    def matches(hit: Hit) -> list[Match]:
        return verdicts[hit.image].matches if hit.image in verdicts else found.matches(hit)

    return found._replace(
        hits=sorted(hits, key=lambda hit: (hit.distance, hit.image))[: plan.k],
        matches=matches,
        stats=found.stats | {"verify_ms": round(1000 * (time.perf_counter() - started), 2)},
    )


def _parts(query: Query) -> Parts:
    """Those that can be located. None at all if a located part might break the query's conditions."""
    references = [reference.without_whole_box() for reference in query.references]
    sources = [source_of(reference, segmenter_of(query)) for reference in references]
    wanted = [r.parts or source.everything() for r, source in zip(references, sources, strict=True)]
    if any(map(_has_conditions, references)) or sum(map(len, wanted)) > MOST_PARTS:
        return {}
    parts = {}
    for number, (reference, source) in enumerate(zip(references, sources, strict=True)):
        try:
            photo = PIL.Image.fromarray(source.scene.pixels).convert("L")
        except QueryError:  # Clicked regions can be searched for without the working copy.
            continue
        for row, part in enumerate(wanted[number]):
            weights = source.joint_weights([part])
            points = _run_corners(weights > 0) if reference.parts else None
            thing = Thing(np.asarray(photo), weights)
            if thing.is_distinct:
                parts[number, row] = Sought(thing, reference.weight * part.weight, photo.size, points)
    return parts


def _has_conditions(reference: Reference) -> bool:
    limited = any(part.role == "not" or part.size or part.inner or part.outer for part in reference.parts)
    return bool(limited or reference.relations or reference.keep_layout)


def _run_corners(inside: NDArray[np.bool_]) -> NDArray[np.float64]:
    rows, columns = np.nonzero(np.diff(inside, axis=1, prepend=False, append=False))
    return np.column_stack([np.tile(columns, 2), np.r_[rows, rows + 1]]).astype(np.float64)


def _verdicts(hits: dict[int, list[Match]], parts: Parts) -> dict[int, Verdict]:
    """By image. A hit whose working copy cannot be read has none."""
    waiting: deque[tuple[int, bytes]] = deque()
    for image in Image.objects.filter(pk__in=hits):  # Here, since the pool's threads have no database.
        with suppress(previews.PreviewUnavailable), previews.open_preview(image, "small") as file:
            waiting.append((image.pk, file.read()))
    verdicts = {}

    def check() -> None:
        while True:
            try:
                image, jpeg = waiting.popleft()
            except IndexError:
                return
            with suppress(OSError):
                verdicts[image] = _verdict(_grey(jpeg), hits[image], parts)

    run_together(THREADS, check)
    return verdicts


def _grey(jpeg: bytes) -> NDArray[np.uint8]:
    with PIL.Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        image.draft("L", None)  # Spares decoding the colours.
        return np.asarray(image.convert("L"))


def _verdict(grey: NDArray[np.uint8], matches: list[Match], parts: Parts) -> Verdict:
    photo, checked, factors, weights = Photo(grey), [], [], []
    for match in matches:
        if sought := parts.get((match.reference, match.part)):
            location = locate(sought.thing, photo)
            factors.append(1 - MOST_SHRINKING * location.certainty if location else 1)
            weights.append(sought.weight)
            changes: dict[str, object] = {"distance": match.distance * factors[-1]}
            if location and location.certainty >= SURE:
                changes |= _placed(sought, location.affine / [[grey.shape[1]], [grey.shape[0]]])
            match = match.model_copy(update=changes)
        checked.append(match)
    return Verdict(float(np.average(factors, weights=weights)) if factors else 1.0, checked)


def _placed(sought: Sought, affine: NDArray[np.float64]) -> dict[str, list[float]]:
    """A match's box and transform, from the map of the reference's pixels to fractions of the hit."""
    if sought.points is None:
        return {}
    landed = (sought.points @ affine[:, :2].T + affine[:, 2]).clip(0, 1)
    low, high = landed.min(axis=0), landed.max(axis=0)
    if (low >= high).any():
        return {}
    transform = (affine * [*sought.size, 1]).T.ravel().round(5)
    return {"box": [*low.tolist(), *high.tolist()], "transform": transform.tolist()}
