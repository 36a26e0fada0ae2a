"""Runs an experiment: imports the photos, asks each run's queries, and scores the answers."""

import io
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from django.conf import settings as site
from tqdm import tqdm

from catalog.preset_names import get_preset
from catalog.spaces import encoders
from search.evaluation.experiment import Experiment, Settings, query_fields
from search.evaluation.installation import Installation
from search.evaluation.labelled import LabelledQuery, LabelledSet
from search.query import MAX_K, Reference
from search.references import selection_parts, source_of
from segmentation.features import FEATURES
from segmentation.jigsaw.blocks import feature_map
from segmentation.jigsaw.signatures import signatures
from segmentation.regions import box_weights
from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS

T = TypeVar("T")
TIMED = 21


@dataclass(frozen=True)
class Measured:
    settings: Settings
    figures: dict[str, float]


def evaluate(labelled: LabelledSet, experiment: Experiment, data_dir: Path) -> list[Measured]:
    runs, rbir = experiment.runs(), Installation(data_dir)
    rbir.run("import_images", labelled.images, "--presets", ",".join(_presets(runs)))
    labelled = labelled.as_indexed(rbir.contents())
    queries = _spread(labelled.queries, experiment.queries or len(labelled.queries))
    quality = _quality(rbir, labelled, queries, runs, experiment.precision_at)

    # Each run in a process of its own and each photo once, so that no photo is already prepared.
    timed = _spread(list({query.image: query for query in queries}.values()), TIMED)
    query_ms = [
        [
            answer["stats"]["elapsed_ms"]
            for answer in rbir.answers(_query(labelled, query, run) for query in timed)
        ]
        for run in runs
    ]
    paths = tuple(labelled.images / query.image for query in timed)
    names = ["mAP", *(f"precision_at_{depth}" for depth in experiment.precision_at), "index_ms", "query_ms"]
    return [
        Measured(
            run, dict(zip(names, [*scores, _index_ms(run["preset"], paths), np.median(times)], strict=True))
        )
        for run, scores, times in zip(runs, quality, query_ms, strict=True)
    ]


def _presets(runs: list[Settings]) -> list[str]:
    """What the runs need indexed: their presets, and the features that they name besides."""
    names = [run["preset"] for run in runs]
    for run in runs:
        own = get_preset(run["preset"]).segmenter
        names += [f"{use.get('segmenter', own)}:{use['name']}" for use in run.get("features", [])]
    return list(dict.fromkeys(names))


def _spread(items: list[T], count: int) -> list[T]:
    return [items[int(place)] for place in np.linspace(0, len(items), min(count, len(items)), endpoint=False)]


def _query(labelled: LabelledSet, query: LabelledQuery, run: Settings) -> dict[str, Any]:
    file, select = str(labelled.images / query.image), run.get("select", "box")
    parts: list[dict[str, Any]] = [{"box": query.box}] if select == "box" else []
    if isinstance(select, int):
        region_map = source_of(Reference(file=file), get_preset(run["preset"]).segmenter).region_map
        inside = np.bincount(
            region_map.labels.ravel(), box_weights(query.box, region_map.labels.shape).ravel()
        )
        chosen = [leaf for leaf in np.argsort(-inside, kind="stable")[:select].tolist() if inside[leaf]]
        parts = [part.model_dump(exclude_none=True) for part in selection_parts(region_map, chosen)]
    return query_fields(run) | {"references": [{"file": file, "parts": parts}]}


def _quality(
    rbir: Installation,
    labelled: LabelledSet,
    queries: list[LabelledQuery],
    runs: list[Settings],
    depths: list[int],
) -> np.ndarray:
    """(runs, scores), from rankings of the whole set. Each core takes a share of the queries."""
    # Photo by photo, so that each is prepared once for all the runs.
    asked = [[_query(labelled, query, run) | {"k": MAX_K} for run in runs] for query in queries]

    def scores(share: slice) -> Iterator[list[float]]:
        answers = rbir.answers(line for lines in asked[share] for line in lines)
        for query, answer in zip((query for query in queries[share] for _ in runs), answers, strict=True):
            bar.update()
            yield labelled.score(query, (result["path"] for result in answer["results"]), depths)

    cores = min(site.CORES, 8, len(queries))
    with (
        tqdm(total=len(queries) * len(runs), unit="query", disable=None) as bar,
        ThreadPoolExecutor(cores) as pool,
    ):
        shares = pool.map(lambda core: list(scores(slice(core, None, cores))), range(cores))
        return np.reshape([row for share in shares for row in share], (len(queries), len(runs), -1)).mean(
            axis=0
        )


@cache
def _index_ms(preset_name: str, paths: tuple[Path, ...]) -> float:
    """The median time to decode, segment and describe a photo on one core, with this preset alone."""
    preset, times = get_preset(preset_name), []
    segmenter = SEGMENTERS[preset.segmenter]
    for path in paths:
        started = time.perf_counter()
        scene = Scene.of_file(io.BytesIO(path.read_bytes()), encoders(1), site.MAX_PIXELS)
        if jigsaw := preset.jigsaw:
            maps = {
                names: feature_map(scene, names, jigsaw.block) for names in {jigsaw.signature, jigsaw.ranking}
            }
            signatures(maps[jigsaw.signature], jigsaw)
        region_map = segmenter.segment(scene, None)
        for use in preset.features:
            segmenter.describe(scene, region_map, FEATURES[use.feature])
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)
