"""Answers a Query: plans it, runs the engine and names the hits."""

import tempfile
import time

from catalog.changes import chunks
from catalog.models import Image
from catalog.preset_names import get_preset
from search import engine
from search.index import DynRegFile, IndexDamaged
from search.planning import Planned, default_preset, plan_query
from search.query import JIGSAW_KEYS, Answer, Found, Match, Query, QueryError, Result, refuse_keys
from search.scores import CORRESPONDENCES
from segmentation.encoder import ModelUnavailable
from segmentation.presets import Preset


def answer(query: Query) -> Answer:
    """Raises QueryError, with a message for the person."""
    try:
        try:
            return _answer(query)
        except IndexDamaged:  # A new build may have just replaced the one that we were reading.
            return _answer(query)
    except IndexDamaged as damage:
        raise QueryError(f"The index is being rebuilt ({damage}). Try again shortly.") from damage
    except ModelUnavailable as error:
        raise QueryError(str(error)) from error


def _answer(query: Query) -> Answer:
    started = time.perf_counter()
    preset = get_preset(query.preset or default_preset())
    if preset.jigsaw:
        from search.jigsaw import find_windows  # Loaded only by those who use Jigsaw.

        found = find_windows(query, preset.jigsaw)
    else:
        found = _find_regions(query, preset)
    results = _results(query, found)
    elapsed_ms = round(1000 * (time.perf_counter() - started), 2)
    return Answer(results=results, stats=found.stats | {"elapsed_ms": elapsed_ms})


def _find_regions(query: Query, preset: Preset) -> Found:
    refuse_keys(query, JIGSAW_KEYS, "only to Jigsaw")
    planned = plan_query(query, preset)
    ranking = engine.run(planned.plan)
    hits = [(hit.oid, hit.distance, [_match(match, planned) for match in hit.matches]) for hit in ranking]
    return Found(hits, planned.mean_distance, vars(ranking.stats))


def _match(match: engine.Match, planned: Planned) -> Match:
    reference, part = planned.groups[match.reference].parts[match.part]
    return Match(
        reference=reference, part=part, region=match.region, box=list(match.box), distance=match.distance
    )


def _results(query: Query, found: Found) -> list[Result]:
    paths: dict[int, str] = {}
    for chunk in chunks([image for image, _, _ in found.hits]):
        paths.update(Image.objects.visible().filter(pk__in=chunk).values_list("pk", "file__name"))
    results: list[Result] = []
    for image, distance, matches in found.hits:
        score = CORRESPONDENCES[query.correspondence].score(distance / found.mean_distance)
        if image in paths and score >= query.min_score:
            rank = len(results) + 1
            results.append(
                Result(
                    rank=rank, image=image, path=paths[image], distance=distance, score=score, matches=matches
                )
            )
    return results


def warm_up_engine() -> None:
    """Load the kernels, or compile them on a first run, so that no person's search waits for that."""
    with tempfile.TemporaryDirectory() as folder:
        index = DynRegFile.create(folder, dim=1, dtype="float16")
        index.add_many([0], [[[0.0]]])
        engine.nearest_images(index, [[0.0]], method="noa")  # The method that uses every kernel.
