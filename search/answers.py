"""Answers a Query: plans it, runs the engine and names the hits."""

import tempfile
import time

from catalog.changes import chunks
from catalog.models import Image
from search import engine
from search.index import DynRegFile, IndexDamaged
from search.planning import Planned, plan_query
from search.query import Answer, Match, Query, QueryError, Result
from search.scores import CORRESPONDENCES
from segmentation.encoder import ModelUnavailable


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
    planned = plan_query(query)
    ranking = engine.run(planned.plan)
    results = _results(query, planned, ranking)
    elapsed_ms = round(1000 * (time.perf_counter() - started), 2)
    return Answer(results=results, stats=vars(ranking.stats) | {"elapsed_ms": elapsed_ms})


def _results(query: Query, planned: Planned, ranking: engine.Ranking) -> list[Result]:
    paths: dict[int, str] = {}
    for chunk in chunks([hit.oid for hit in ranking]):
        paths.update(Image.objects.visible().filter(pk__in=chunk).values_list("pk", "file__name"))
    results: list[Result] = []
    for hit in ranking:
        score = CORRESPONDENCES[query.correspondence].score(hit.distance / planned.mean_distance)
        if hit.oid in paths and score >= query.min_score:
            matches = [_match(match, planned) for match in hit.matches]
            results.append(
                Result(
                    rank=len(results) + 1,
                    image=hit.oid,
                    path=paths[hit.oid],
                    distance=hit.distance,
                    score=score,
                    matches=matches,
                )
            )
    return results


def _match(match: engine.Match, planned: Planned) -> Match:
    reference, part = planned.groups[match.reference].parts[match.part]
    return Match(
        reference=reference, part=part, region=match.region, box=list(match.box), distance=match.distance
    )


def warm_up_engine() -> None:
    """Load the kernels, or compile them on a first run, so that no person's search waits for that."""
    with tempfile.TemporaryDirectory() as folder:
        index = DynRegFile.create(folder, dim=1, dtype="float16")
        index.add_many([0], [[[0.0]]])
        engine.nearest_images(index, [[0.0]], method="noa")  # The method that uses every kernel.
