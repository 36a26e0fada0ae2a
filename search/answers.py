"""Answers a Query: plans it, runs the engine and names the hits."""

import time
from dataclasses import replace
from typing import Any

from catalog.changes import chunks
from catalog.models import Image
from catalog.preset_names import get_preset
from search import engine
from search.feedback import refine
from search.index import IndexDamaged
from search.planning import Planned, default_preset, plan_query
from search.query import JIGSAW_KEYS, MAX_K, Query, QueryError, refuse_keys
from search.results import Answer, Found, Hit, Match, Result
from search.scores import CORRESPONDENCES
from segmentation.encoder import ModelUnavailable
from segmentation.fingerprint import first_of_each_kind

NEAR_DUPLICATE_CORRELATION = 0.98  # Stricter than for the statistics: here a mistake hides a hit.


def answer(query: Query, skip: int = 0) -> Answer:
    """The best `k` hits, less the first `skip`. Raises QueryError, with a message for the person."""
    try:
        try:
            return _answer(query, skip)
        except IndexDamaged:  # A new build may have just replaced the one that we were reading.
            return _answer(query, skip)
    except IndexDamaged as damage:
        raise QueryError(f"The index is being rebuilt ({damage}). Try again shortly.") from damage
    except ModelUnavailable as error:
        raise QueryError(str(error)) from error


def _answer(query: Query, skip: int) -> Answer:
    started = time.perf_counter()
    # Collapsing looks equally deep for every k, or a copy could fall between two pages.
    found = _find(query.model_copy(update={"k": MAX_K}) if query.collapse else query)
    hits = [hit for hit in found.hits if not query.min_score or _score(query, found, hit) >= query.min_score]
    kinds = _near_duplicates(hits, query.k) if query.collapse else [[hit] for hit in hits]
    results = _results(query, found, kinds[skip : query.k], skip)
    unindexed = max(Image.objects.visible().count() - found.indexed, 0)
    elapsed_ms = round(1000 * (time.perf_counter() - started), 2)
    return Answer(results=results, stats=found.stats | {"unindexed": unindexed, "elapsed_ms": elapsed_ms})


def _find(query: Query) -> Found:
    name = query.preset or default_preset()
    query, preset = query.model_copy(update={"preset": name}), get_preset(name)  # Looked up once.
    if preset.jigsaw:
        from search.jigsaw import find_windows  # Loaded only by those who use Jigsaw.

        return find_windows(query, preset.jigsaw)
    refuse_keys(query, JIGSAW_KEYS, "only to Jigsaw")
    started = time.perf_counter()
    planned = plan_query(query, preset)
    plan = planned.plan
    if query.feedback.right or query.feedback.wrong:
        plan = refine(plan, query.feedback.right, query.feedback.wrong)
        plan = replace(plan, exclude=[*plan.exclude, *query.feedback.wrong])
    described = time.perf_counter()
    ranking = engine.run(plan)
    seconds = {"describe_ms": described - started, "search_ms": time.perf_counter() - described}
    hits = [Hit(hit.oid, hit.distance, place) for place, hit in enumerate(ranking)]
    times = {stage: round(1000 * value, 2) for stage, value in seconds.items()}
    indexed = min(len(measure.build.index) for own in planned.measures for measure in own)
    return Found(
        hits,
        lambda hit: _matches(ranking[hit.place], planned),
        planned.mean_distance,
        indexed,
        vars(ranking.stats) | times,
    )


def _matches(hit: engine.Hit, planned: Planned) -> list[Match]:
    """Of the "any" parts only the one that counted is shown: the others need not be in the photo at all."""
    matches, references = hit.matches, planned.plan.references
    either = [match for match in matches if references[match.reference].role == "any"]
    counted = min(either, key=lambda match: match.distance / references[match.reference].weight, default=None)
    shown = [_match(match, planned) for match in matches if match is counted or match not in either]
    return sorted(shown, key=lambda match: (match.reference, match.part))


def _match(match: engine.Match, planned: Planned) -> Match:
    reference, part = planned.groups[match.reference].parts[match.part]
    labels = [measure.label for measure in planned.measures[reference]]
    # A pseudo image has more terms than features, when some are static.
    features = dict(zip(labels, match.terms, strict=True)) if len(labels) == len(match.terms) else {}
    return Match(
        reference=reference,
        part=part,
        region=match.region,
        box=list(match.box),
        distance=match.distance,
        features=features,
    )


def _score(query: Query, found: Found, hit: Hit) -> float:
    return CORRESPONDENCES[query.correspondence].score(hit.distance / found.mean_distance)


def _column(name: str, hits: list[Hit]) -> dict[int, Any]:
    """One field of the hits' images. An image that has just been removed has none."""
    values: dict[int, Any] = {}
    for chunk in chunks([hit.image for hit in hits]):
        values.update(Image.objects.visible().filter(pk__in=chunk).values_list("pk", name))
    return values


def _near_duplicates(hits: list[Hit], most: int) -> list[list[Hit]]:
    """The first `most` sets of near-duplicates, each with its best first."""
    prints = _column("fingerprint", hits)
    hits = [hit for hit in hits if hit.image in prints]
    firsts = first_of_each_kind([prints[hit.image] for hit in hits], NEAR_DUPLICATE_CORRELATION, most)
    kinds: dict[int, list[Hit]] = {}
    for hit, first in zip(hits, firsts.tolist(), strict=True):
        if first >= 0:
            kinds.setdefault(first, []).append(hit)
    return list(kinds.values())


def _results(query: Query, found: Found, kinds: list[list[Hit]], skipped: int) -> list[Result]:
    paths = _column("file__name", [kind[0] for kind in kinds])
    return [
        Result(
            rank=rank,
            image=best.image,
            path=paths[best.image],
            distance=best.distance,
            score=_score(query, found, best),
            matches=found.matches(best),
            duplicates=[hit.image for hit in others],
        )
        for rank, (best, *others) in enumerate(
            (kind for kind in kinds if kind[0].image in paths), skipped + 1
        )
    ]
