"""What two parts gain over whole-image search, and what one round of feedback gains."""

import itertools
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.tables import print_header, print_row
from catalog.paths import readable
from search.evaluation.installation import Installation
from search.evaluation.labelled import LabelledQuery, LabelledSet
from search.query import MAX_K

PRESET, WHOLE = "objects", "whole:objects"
MARKED = 20

Hits = list[tuple[int, str]]  # Each hit's id and path, best first.


def run(options: Namespace) -> None:
    print_header(["Set", "Search", "Queries", "mAP", "Baseline", "Its mAP", "Gain"])
    for labelled in map(LabelledSet.load, options.sets):
        rbir = Installation(options.work / labelled.key)
        rbir.run("import_images", labelled.images, "--presets", f"{PRESET},{WHOLE}")
        if scores := _two_parts(rbir, labelled):
            whole, parts = np.mean(scores, axis=0)
            figures = f"{parts:.4f}", "whole image", f"{whole:.4f}", f"{parts / whole:.2f}x"
            print_row(labelled.name, "two parts", len(scores), *figures)
        if scores := _feedback(rbir, labelled):
            before, after = np.mean(scores, axis=0)
            figures = f"{after:.4f}", "before feedback", f"{before:.4f}", f"{after - before:+.4f}"
            print_row(labelled.name, f"feedback on the top {MARKED}", len(scores), *figures)


def _two_parts(rbir: Installation, labelled: LabelledSet) -> list[list[float]]:
    """Average precision of the whole photo and of both boxes, for each pair with a photo to find."""
    pairs = [
        (first, second, both)
        for first, second in itertools.combinations(labelled.queries, 2)
        if first.image == second.image and first.label != second.label
        if (both := labelled.members[first.label] & labelled.members[second.label]) - {readable(first.image)}
    ]
    wholes = _rankings(rbir, (_query(labelled, first.image, [], WHOLE) for first, _, _ in pairs))
    parts = _rankings(rbir, (_query(labelled, first.image, [first, second]) for first, second, _ in pairs))
    return [
        [_average_precision(labelled, first, both, hits) for hits in rankings]
        for (first, _, both), *rankings in zip(pairs, wholes, parts, strict=True)
    ]


def _feedback(rbir: Installation, labelled: LabelledSet) -> list[list[float]]:
    """Average precision before and after, both over the photos that were not marked."""
    asked = [_query(labelled, query.image, [query]) for query in labelled.queries]
    rounds, again = [], []
    for query, line, hits in zip(labelled.queries, asked, _rankings(rbir, asked), strict=True):
        own, relevant = readable(query.image), labelled.members[query.label]
        marked = [(image, path) for image, path in hits if path != own][:MARKED]
        seen = {path for _, path in marked}
        if left := relevant - seen - {own}:
            right = [image for image, path in marked if path in relevant]
            wrong = [image for image, path in marked if path not in relevant]
            again.append(line | {"feedback": {"right": right, "wrong": wrong}})
            rounds.append((query, left, seen, hits))
    return [
        [
            _average_precision(labelled, query, left, [hit for hit in hits if hit[1] not in seen])
            for hits in (before, after)
        ]
        for (query, left, seen, before), after in zip(rounds, _rankings(rbir, again), strict=True)
    ]


def _query(
    labelled: LabelledSet, image: str, boxes: list[LabelledQuery], preset: str = PRESET
) -> dict[str, Any]:
    reference = {"file": str(labelled.images / image), "parts": [{"box": query.box} for query in boxes]}
    return {"references": [reference], "preset": preset, "k": MAX_K}


def _rankings(rbir: Installation, queries: Iterable[dict[str, Any]]) -> list[Hits]:
    return [[(hit["image"], hit["path"]) for hit in answer["results"]] for answer in rbir.answers(queries)]


def _average_precision(labelled: LabelledSet, query: LabelledQuery, relevant: set[str], hits: Hits) -> float:
    judge = replace(labelled, members={query.label: relevant})
    return judge.score(query, (path for _, path in hits), [])[0]
