"""What each lever of `objects` gains: on both halves of a set, by box size, and where it might do harm.

It needs many small collections, so it searches by brute force, with the product's own vectors,
statistics and second-pass arithmetic. `quality` measures the same through the commands.
"""

import itertools
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs
from tqdm import tqdm

from benchmarks.tables import print_header, print_row
from search.evaluation.labelled import LabelledSet
from search.expansion import KEPT, TEACHERS, expanded
from search.normalisation import fit
from segmentation.decode import decode
from segmentation.encoder import Encoders
from segmentation.features import FEATURES
from segmentation.presets import PRESETS, Preset
from segmentation.regions import box_weights
from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS

SMALL_COLLECTIONS = 60
BOX_AREAS = {"boxes under 2%": (0, 0.02), "boxes of 2 to 10%": (0.02, 0.1), "boxes over 10%": (0.1, 2)}


class Levers(NamedTuple):
    neighbours: bool = False
    close_up: bool = False
    second_pass: bool = False


STEPS = {
    "No lever": Levers(),
    "With neighbours": Levers(True),
    "and close-up": Levers(True, True),
    "and second pass": Levers(True, True, True),
}


class Described(NamedTuple):
    regions: np.ndarray  # (photos, regions, dim), raw. The root is last.
    spans: np.ndarray  # (photos, regions, 2)
    boxes: np.ndarray  # (2, queries, dim): without the close-up, and with it.
    own: np.ndarray  # (queries,): each query's photo.
    relevant: np.ndarray  # (queries, photos)


def run(options: Namespace) -> None:
    name = options.presets or "objects"
    options.work.mkdir(parents=True, exist_ok=True)
    for labelled in map(LabelledSet.load, options.sets):
        cache = options.work / f"{labelled.key}-{name}.npz"
        if not cache.exists():
            np.savez(cache, **_describe(labelled, PRESETS[name])._asdict())
        print_header([labelled.name, "Queries", *STEPS])
        for case, columns in _cases(labelled, Described(**np.load(cache))):
            if len(columns[0]):
                print_row(case, len(columns[0]), *(f"{np.mean(column):.3f}" for column in columns))


def _describe(labelled: LabelledSet, preset: Preset) -> Described:
    encoders = Encoders(platformdirs.user_cache_path("rbir") / "models")
    feature, names = FEATURES[preset.features[0].feature], sorted(p.name for p in labelled.images.iterdir())
    regions, spans, boxes = [], [], np.zeros((2, len(labelled.queries), feature.size), np.float32)
    for name in tqdm(names, unit="photo", disable=None):
        scene = _scene(labelled.images / name, encoders)
        region_map = SEGMENTERS[preset.segmenter].segment(scene, None)
        regions.append(feature.describe(scene, region_map))
        spans.append(region_map.spans)
        for number, query in enumerate(labelled.queries):
            if query.image == name:
                weights = box_weights(query.box, scene.pixels.shape)
                boxes[:, number] = [feature.describe_part(scene, weights, close) for close in (False, True)]
    own = [names.index(query.image) for query in labelled.queries]
    relevant = [[name in labelled.members[query.label] for name in names] for query in labelled.queries]
    return Described(np.array(regions), np.array(spans), boxes, np.array(own), np.array(relevant))


def _scene(path: Path, encoders: Encoders) -> Scene:
    with path.open("rb") as file:
        return Scene(decode(file).pixels, encoders)


class Collection:
    """Some of the photos, with statistics of their own."""

    def __init__(self, described: Described, photos: np.ndarray, neighbours: bool) -> None:
        raw = described.regions[photos]
        normalisation = fit(list(raw), "whiten", by_neighbours=neighbours)
        self.regions = normalisation.apply(raw.reshape(-1, raw.shape[2])).reshape(raw.shape)
        self.boxes = [normalisation.apply(boxes) for boxes in described.boxes]

    def cosines(self, queries: np.ndarray) -> np.ndarray:
        """(queries, photos, regions)"""
        rows = self.regions.reshape(-1, queries.shape[1])
        return (queries.astype(np.float32) @ rows.T).reshape(len(queries), len(self.regions), -1)

    def merits(self, queries: np.ndarray, present: np.ndarray, second_pass: bool) -> np.ndarray:
        """(queries, photos), higher for a better hit. Each query sees only its `present` photos."""
        cosines = np.where(present[..., None], self.cosines(queries), -np.inf)
        merits = cosines.max(axis=2)
        if not second_pass or len(self.regions) < TEACHERS:
            return merits
        second = self.cosines(self.taught(queries, cosines)).max(axis=2)
        return _keeping(merits, np.where(present, second, -np.inf))

    def taught(self, queries: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        best = np.argsort(-cosines.max(axis=2), axis=1)[:, :TEACHERS]
        return np.array(
            [
                expanded(query, self.regions[hits, own[hits].argmax(axis=1)], self.regions[hits, -1])
                for query, hits, own in zip(queries, best, cosines, strict=True)
            ]
        )


def _keeping(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The second pass's merits, behind the first's best hits."""
    return np.where(first >= np.sort(first, axis=1)[:, [-KEPT]], first + 10, second)


def _average_precisions(merits: np.ndarray, relevant: np.ndarray, own: np.ndarray) -> np.ndarray:
    is_own = np.arange(merits.shape[1]) == own[:, None]
    hits = np.take_along_axis(relevant & ~is_own, np.argsort(np.where(is_own, np.inf, -merits)), axis=1)
    return (hits * hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)).sum(axis=1) / hits.sum(axis=1)


def _cases(labelled: LabelledSet, described: Described) -> Iterator[tuple[str, list[np.ndarray]]]:
    """For each step, the average precision of each of the case's queries."""
    photos = np.arange(len(described.regions))
    whole = {neighbours: Collection(described, photos, neighbours) for neighbours in (False, True)}
    others = described.relevant & (photos != described.own[:, None])

    def by_step(measure: Callable[[Collection, Levers], np.ndarray]) -> list[np.ndarray]:
        return [measure(whole[levers.neighbours], levers) for levers in STEPS.values()]

    def among(present: np.ndarray) -> list[np.ndarray]:
        return by_step(
            lambda collection, levers: _average_precisions(
                collection.merits(collection.boxes[levers.close_up], present, levers.second_pass),
                others & present,
                described.own,
            )
        )

    columns = among(np.ones_like(others))
    for case, chosen in _subsets(labelled).items():
        yield case, [column[chosen] for column in columns]
    rng = np.random.default_rng(0)
    if others.sum(axis=1).max() > 2:
        for case, left in (("one true match", 1), ("two true matches", 2)):
            yield case, among(~others | _some(others, left, rng))
    yield "ten photos", _among_ten(described, others, rng)
    yield "two parts", by_step(lambda collection, levers: _two_parts(described, others, collection, levers))


def _subsets(labelled: LabelledSet) -> dict[str, np.ndarray]:
    """The halves take the labels in turn, so that no label is in both."""
    labels = sorted({query.label for query in labelled.queries}, key=str)
    halves = np.array([labels.index(query.label) % 2 for query in labelled.queries])
    areas = np.array([(x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in (query.box for query in labelled.queries)])
    sizes = {case: (least <= areas) & (areas < most) for case, (least, most) in BOX_AREAS.items()}
    return {"all": halves >= 0, "first half": halves == 0, "second half": halves == 1} | sizes


def _some(photos: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Of each row's true values, `count` at random."""
    return photos & (np.argsort(np.argsort(rng.random(photos.shape) - photos)) < count)


def _among_ten(described: Described, others: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Random collections, each asked the queries that have a true match in it."""
    scores = []
    for _ in range(SMALL_COLLECTIONS):
        photos = rng.permutation(len(described.regions))[:10]
        asked = others[:, photos].any(axis=1) & ~np.isin(described.own, photos)
        ten = Collection(described, photos, neighbours=True)  # So few photos use none, whatever the step.
        present, relevant = np.ones(10, bool), others[asked][:, photos]
        if asked.any():
            merits = (
                ten.merits(ten.boxes[s.close_up][asked], present, s.second_pass) for s in STEPS.values()
            )
            scores.append([_average_precisions(own, relevant, np.array([-1])) for own in merits])
    return list(np.concatenate(scores, axis=1))


def _two_parts(
    described: Described, others: np.ndarray, collection: Collection, levers: Levers
) -> np.ndarray:
    """Two differently labelled boxes of one photo, matched to regions that do not overlap."""
    before = described.spans[:, :, None, 0] < described.spans[:, None, :, 1]
    banned = np.where(before & before.swapaxes(1, 2), np.float32(np.inf), np.float32(0))

    def merits_of(parts: np.ndarray) -> np.ndarray:
        first, second = np.sqrt(2 - 2 * collection.cosines(parts).clip(max=1))
        return -(first[:, :, None] + second[:, None, :] + banned).min(axis=(1, 2))[None]

    scores = []
    for pair in map(list, itertools.combinations(range(len(others)), 2)):
        own, (one, other) = described.own[pair], others[pair]
        if own[0] == own[1] and (one & other).any() and (one != other).any():
            parts = collection.boxes[0][pair]  # Only a lone part gets a close-up.
            merits = merits_of(parts)
            if levers.second_pass:
                merits = _keeping(merits, merits_of(collection.taught(parts, collection.cosines(parts))))
            scores.append(_average_precisions(merits, (one & other)[None], own[:1])[0])
    return np.array(scores)
