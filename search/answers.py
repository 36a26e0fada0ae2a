"""Answers a Query: finds the builds, turns parts into vectors, runs the engine and names the hits."""

import math
import tempfile
import time

from django.db.models import Exists, OuterRef

from catalog.changes import chunks
from catalog.models import Image, Space
from catalog.spaces import indexed_presets, space_key
from search import engine
from search.builds import Build, current_build
from search.index import DynRegFile, IndexDamaged
from search.query import Answer, Match, Query, QueryError, Result
from search.references import source_of
from segmentation.encoder import ModelUnavailable
from segmentation.presets import PRESETS


def default_preset() -> str:
    for name in indexed_presets():
        return name
    raise QueryError("Nothing is indexed yet. Import a folder first.")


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
    name = query.preset or default_preset()
    preset = PRESETS[name]
    [feature] = preset.features
    space = Space.objects.filter(**space_key(preset.segmenter, feature)).first()
    build = current_build(space) if space else None
    if space is None or build is None:
        raise QueryError(f"No photo is searchable with the preset {name} yet.")

    scale = build.normalisation.mean_distance
    references = []
    for reference in query.references:
        raw = source_of(reference, preset.segmenter).part_vectors(reference.parts, space)
        # Rounded as the index's own are, so that a stored region is at distance 0 from itself.
        vectors = build.normalisation.apply(raw).astype(space.dtype)
        references.append(engine.Reference((engine.Term(build.index, vectors, penalty=scale),)))
    exclude = query.exclude + _just_removed(space, build)
    ranking = engine.run(engine.Plan(tuple(references), query.k, query.method, exclude=exclude))

    results = _results(ranking, scale)
    elapsed_ms = round(1000 * (time.perf_counter() - started), 2)
    return Answer(results=results, stats=vars(ranking.stats) | {"elapsed_ms": elapsed_ms})


def warm_up_engine() -> None:
    """Load the kernels, or compile them on a first run, so that no person's search waits for that."""
    with tempfile.TemporaryDirectory() as folder:
        index = DynRegFile.create(folder, dim=1, dtype="float16")
        index.add_many([0], [[[0.0]]])
        engine.nearest_images(index, [[0.0]], method="noa")  # The method that uses every kernel.


def _just_removed(space: Space, build: Build) -> list[int]:
    """Images that have gone from the MetaDB, which the index has yet to learn."""
    pending = space.changes.filter(number__gt=build.index.log_position)
    shown = Image.objects.visible().filter(pk=OuterRef("image_id"))
    return list(pending.filter(~Exists(shown)).values_list("image_id", flat=True))


def score(distance: float, mean_distance: float) -> float:
    """The correspondence function: 1 for the same thing, 1/e for two random regions."""
    return math.exp(-((distance / mean_distance) ** 2))


def _results(ranking: engine.Ranking, scale: float) -> list[Result]:
    paths: dict[int, str] = {}
    for chunk in chunks([hit.oid for hit in ranking]):
        paths.update(Image.objects.visible().filter(pk__in=chunk).values_list("pk", "file__name"))
    return [
        Result(
            rank=rank,
            image=hit.oid,
            path=paths[hit.oid],
            distance=hit.distance,
            score=score(hit.distance, scale),
            matches=[Match(**match._asdict()) for match in hit.matches],
        )
        for rank, hit in enumerate((hit for hit in ranking if hit.oid in paths), 1)
    ]
