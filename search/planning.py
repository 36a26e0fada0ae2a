"""From a Query, which names photos, parts and features, to the engine's Plan, which holds vectors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from django.db.models import Exists, OuterRef

from catalog.models import Image, Space
from catalog.spaces import indexed_presets, space_key
from search import engine
from search.builds import Build, Index
from search.grouping import GROUPINGS, Group
from search.normalisation import reciprocal
from search.query import FeatureUse, Part, Query, QueryError
from search.references import Source, source_of
from search.scores import CORRESPONDENCES
from segmentation.features import FEATURES
from segmentation.presets import Preset


def default_preset() -> str:
    for name in indexed_presets():
        return name
    raise QueryError("Nothing is indexed yet. Import a folder first.")


@dataclass(frozen=True, eq=False)
class Measure:
    """One feature as a query uses it, with the index that serves it."""

    space: Space
    build: Build
    metric: str
    dim_weights: np.ndarray | None
    weight: float

    @property
    def is_static(self) -> bool:
        return bool(self.build.normalisation.static_regions)

    @cached_property
    def mean_distance(self) -> float:
        return self.build.normalisation.mean_distance(self.metric, self.dim_weights)


@dataclass(frozen=True, eq=False)
class Planned:
    plan: engine.Plan
    groups: list[Group]
    mean_distance: float  # Between unrelated things, in the units of the plan's distances.


def plan_query(query: Query, preset: Preset) -> Planned:
    uses = query.features or [
        FeatureUse(name=u.feature, weight=u.weight, metric=u.metric) for u in preset.features
    ]
    shared = [] if all(reference.features for reference in query.references) else _measures(uses, preset)
    measures = [_measures(reference.features or [], preset) or shared for reference in query.references]
    # Distances of different features can be combined only in a common unit: their mean distances.
    mixed = len({measure for own in measures for measure in own}) > 1
    mean_distance = 1.0 if mixed else measures[0][0].mean_distance
    matcher = query.matcher or preset.matcher
    segmenter = _dynamic_segmenter(measures) or preset.segmenter

    groups = []
    for number, (reference, own) in enumerate(zip(query.references, measures, strict=True)):
        source = source_of(reference, segmenter)
        terms = tuple(_terms(source, reference.parts, own, mixed))
        rows = max(
            0 if measure.is_static else np.shape(term.vectors)[0]
            for measure, term in zip(own, terms, strict=True)
        )
        areas = source.areas(reference.parts) if rows and matcher == "irm_area" else None
        combined = engine.Reference(
            terms, combine=query.combine_features, weight=reference.weight, areas=areas
        )
        groups.append(Group([(number, part) for part in range(rows)], combined))
    groups = GROUPINGS[query.grouping or preset.grouping](groups)

    reach = CORRESPONDENCES[query.correspondence].distance(query.min_score) if query.min_score else math.inf
    weighted = any(reference.weight != 1 for reference in query.references)
    plan = engine.Plan(
        tuple(group.reference for group in groups),
        k=query.k,
        method=query.method,
        use_penalty=query.hints.use_penalty,
        only=query.only,
        exclude=query.exclude + just_removed(measures[0][0].space, measures[0][0].build),
        combine=query.combine or ("weighted_average" if weighted else preset.combine),
        matcher=matcher,
        max_distance=reach * mean_distance * (1 + 1e-9),  # The score itself decides at the very edge.
        positions=query.range,
        hints=engine.Hints(**query.hints.model_dump(exclude={"use_penalty"})),
    )
    return Planned(plan, groups, mean_distance)


def _measures(uses: list[FeatureUse], preset: Preset) -> list[Measure]:
    return [_measure(use, use.segmenter or preset.segmenter) for use in uses]


def _measure(use: FeatureUse, segmenter: str) -> Measure:
    has_form = FEATURES[use.name].quadratic_form is not None
    metric = use.metric or ("quadratic" if has_form else "l2")
    if metric == "quadratic" and not has_form:
        raise QueryError(f"The feature {use.name} has no quadratic form.")
    space = Space.objects.filter(**space_key(segmenter, use.name)).first()
    build = Index(space, metric == "quadratic").current_build() if space else None
    if space is None or build is None:
        raise QueryError(
            f"No photo is searchable by {use.name} over {segmenter} regions yet. Import with a preset "
            f"that has them, or with --presets {segmenter}:{use.name}."
        )
    dim_weights = None
    if use.dim_weights is not None:
        if len(use.dim_weights) != (size := FEATURES[use.name].size):
            raise QueryError(f"The feature {use.name} needs {size} dim_weights, not {len(use.dim_weights)}.")
        dim_weights = np.tile(use.dim_weights, build.normalisation.static_regions or 1)
    if use.gauss:
        dim_weights = reciprocal(build.normalisation.deviations) * (1 if dim_weights is None else dim_weights)
    return Measure(space, build, "l2" if metric == "quadratic" else metric, dim_weights, use.weight)


def _dynamic_segmenter(measures: list[list[Measure]]) -> str | None:
    names = sorted({measure.space.segmenter for own in measures for measure in own if not measure.is_static})
    if len(names) > 1:
        raise QueryError(f"A query's dynamic features must share one segmenter, not {' and '.join(names)}.")
    return names[0] if names else None


def _terms(source: Source, parts: list[Part], measures: list[Measure], mixed: bool) -> Iterator[engine.Term]:
    all_static = all(measure.is_static for measure in measures)
    for measure in measures:
        dim_weights = measure.dim_weights
        if measure.is_static:
            # Beside dynamic features, a static one describes the whole photo (thesis 3.4.2).
            raw, shares = source.static_vectors(parts if all_static else [], measure.space)
            if shares.min() < shares.max():
                shares = np.resize(shares, measure.build.normalisation.static_regions)
                factors = np.repeat(np.sqrt(shares / shares.mean()), raw.shape[1])
                dim_weights = factors * (1 if dim_weights is None else dim_weights)
        else:
            raw = source.part_vectors(parts, measure.space)
        yield engine.Term(
            measure.build.index,
            # Rounded as the index's own are, so that a stored region is at distance 0 from itself.
            measure.build.normalisation.apply(raw).astype(measure.space.dtype),
            penalty=1.0 if mixed else measure.mean_distance,
            metric=measure.metric,
            dim_weights=dim_weights,
            weight=measure.weight,
            scale=1 / measure.mean_distance if mixed else 1.0,
        )


def just_removed(space: Space, build: Build) -> list[int]:
    """Images that have gone from the MetaDB, which the index has yet to learn."""
    pending = space.changes.filter(number__gt=build.index.log_position)
    shown = Image.objects.visible().filter(pk=OuterRef("image_id"))
    return list(pending.filter(~Exists(shown)).values_list("image_id", flat=True))
