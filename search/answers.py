"""Answers a Query: plans it, runs the engine and names the hits."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from django.conf import settings

from catalog.chunks import chunks
from catalog.models import Counter, Image
from catalog.preset_names import get_preset
from search import dispatch, engine, second_pass
from search.feedback import refine
from search.generations import Generation, search_all
from search.index import IndexDamaged
from search.measures import Need, versions_for
from search.planning import Planned, default_preset, plan_query
from search.query import JIGSAW_KEYS, MAX_K, Query, QueryError, refuse_keys
from search.results import Answer, Found, Hit, Match, Result, unanswered
from search.scores import CORRESPONDENCES
from segmentation.features import FEATURES
from segmentation.fingerprint import first_of_each_kind
from segmentation.presets import Preset

logger = logging.getLogger(__name__)
NEAR_DUPLICATE_CORRELATION = 0.98  # Stricter than for the statistics: here a mistake hides a hit.
SLOW_MS = 1_000


def answer(query: Query, skip: int = 0) -> Answer:
    """The best `k` hits, less the first `skip`.

    Raises QueryError, with a message for the person, and ModelUnavailable, whose message is for admins.
    """
    try:
        try:
            return _answer(query, skip)
        except IndexDamaged:  # A new build may have just replaced the one that we were reading.
            return _answer(query, skip)
    except IndexDamaged as damage:
        logger.warning("A search met a damaged index: %s", damage)  # It names the server's folders.
        raise QueryError("The index is being rebuilt. Try again shortly.") from damage


def _answer(query: Query, skip: int) -> Answer:
    started = time.perf_counter()
    # Collapsing looks equally deep for every k, or a copy could fall between two pages.
    found, missing = _find_anywhere(query.model_copy(update={"k": MAX_K}) if query.collapse else query)
    hits = [hit for hit in found.hits if not query.min_score or _score(query, found, hit) >= query.min_score]
    kinds = _near_duplicates(hits, query.k) if query.collapse else [[hit] for hit in hits]
    results = _results(query, found, kinds[skip : query.k], skip)
    left = {"unindexed": max(_visible_images() - found.indexed, 0), "outdated": found.outdated}
    elapsed_ms = round(1000 * (time.perf_counter() - started), 2)
    if elapsed_ms > SLOW_MS:
        logger.info("A search took %.0f ms: preset %s, k %d.", elapsed_ms, query.preset or "default", query.k)
    stats = found.stats | left | {"elapsed_ms": elapsed_ms}
    return Answer(results=results, stats=stats, partial=bool(missing), missing_shards=missing)


def _find_anywhere(query: Query) -> tuple[Found, list[int]]:
    """Also gives the numbers of the shards that did not answer."""
    with dispatch.one_query() as missing:
        try:
            found = _find(query)
        except QueryError as refusal:
            if not missing:
                raise
            raise QueryError(
                f"{unanswered(sorted(shard.number for shard in missing))} {refusal}"
            ) from refusal
    if missing:
        causes = "; ".join(f"{shard.queue}: {cause}" for shard, cause in sorted(missing.items()))
        logger.warning("An answer is partial. %s", causes)
    return found, sorted(shard.number for shard in missing)


def _visible_images() -> int:
    return _count_visible(settings.DATA_DIR, Counter.row().number)


@lru_cache(1)
def _count_visible(_installation: Path, _log_position: int) -> int:
    """No image comes or goes without a change in the log."""
    return Image.objects.visible().count()


def _find(query: Query) -> Found:
    name = query.preset or default_preset()
    query, preset = query.model_copy(update={"preset": name}), get_preset(name)  # Looked up once.
    if preset.jigsaw:
        from search.jigsaw import find_windows  # Loaded only by those who use Jigsaw.

        return find_windows(query, preset.jigsaw)
    refuse_keys(query, JIGSAW_KEYS, "only to Jigsaw")
    return search_all(versions_for(query, preset), partial(_find_regions, query, preset))


def _find_regions(query: Query, preset: Preset, generation: Generation[Need]) -> Found:
    started = time.perf_counter()
    planned = plan_query(query, preset, generation)
    plan = planned.plan
    if is_marked := query.feedback.right or query.feedback.wrong:
        right, wrong = _shown(query.feedback.right), _shown(query.feedback.wrong)
        plan = refine(plan, right, wrong, kinds=second_pass.finds_kinds(planned))
        plan = replace(plan, exclude=[*plan.exclude, *query.feedback.wrong])
    describe_ms = round(1000 * (time.perf_counter() - started), 2)
    if query.second_pass and not is_marked and second_pass.applies_to(planned):  # Marks teach better.
        return _run(planned, describe_ms, plan, partial(second_pass.run, planned.absent))
    run = partial(_run, planned, describe_ms)
    features = [FEATURES[measure.space.feature] for own in planned.measures for measure in own]
    if query.second_pass and all(feature.verifies for feature in features):
        from search.verifying import verified  # Loaded only by those who use it.

        return verified(query, plan, [*planned.absent, *query.feedback.wrong], run)
    return run(plan)


def _run(
    planned: Planned,
    describe_ms: float,
    plan: engine.Plan,
    search: Callable[[engine.Plan], engine.Ranking] | None = None,
) -> Found:
    started = time.perf_counter()
    ranking = (search or dispatch.run)(plan)
    times = {"describe_ms": describe_ms, "search_ms": round(1000 * (time.perf_counter() - started), 2)}
    return Found(
        [Hit(hit.oid, hit.distance, place) for place, hit in enumerate(ranking)],
        lambda hit: _matches(ranking[hit.place], planned),
        planned.mean_distance,
        vars(ranking.stats) | times,
        planned.gap,
    )


def _shown(images: list[int]) -> list[int]:
    """A photo that has just been removed may still be in the index."""
    visible = set(Image.objects.visible().filter(pk__in=images).values_list("pk", flat=True))
    return [image for image in images if image in visible]


def _matches(hit: engine.Hit, planned: Planned) -> list[Match]:
    """Of the "any" parts only the one that counted is shown: the others need not be in the photo at all."""
    matches, references = hit.matches, planned.plan.references
    either = [match for match in matches if references[match.reference].role == "any"]
    counted = min(either, key=lambda match: match.distance / references[match.reference].weight, default=None)
    shown = [_match(match, planned) for match in matches if match is counted or match not in either]
    return sorted(shown, key=lambda match: (match.reference, match.part))


def _match(match: engine.Match, planned: Planned) -> Match:
    reference, part = planned.groups[match.reference].parts[match.part]
    measures = planned.measures[reference]
    labels = [measure.label for measure in measures]
    # A pseudo image has more terms than features, when some are static.
    features = dict(zip(labels, match.terms, strict=True)) if len(labels) == len(match.terms) else {}
    return Match(
        reference=reference,
        part=part,
        region=match.region,
        box=list(match.box),
        distance=match.distance,
        features=features,
        map_version=next(measure.space.segmenter_version for measure in measures if not measure.is_static),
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
