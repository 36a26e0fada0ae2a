"""A query's features, each with the index that serves it, and the engine's terms for a reference."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from catalog.models import Space
from catalog.spaces import versions_of
from search import engine
from search.builds import Build, Index
from search.generations import Uncovered, Version, searchable
from search.normalisation import reciprocal
from search.query import FeatureUse, Part, Query, QueryError
from search.references import Source
from segmentation.features import FEATURES
from segmentation.presets import Preset


@dataclass(frozen=True, eq=False)
class Measure:
    """One feature as a query uses it, with the index that serves it."""

    space: Space
    build: Build
    metric: str
    dim_weights: np.ndarray | None
    weight: float

    @property
    def label(self) -> str:
        return f"{self.space.segmenter}:{self.space.feature}" if self.is_static else self.space.feature

    @property
    def is_static(self) -> bool:
        return bool(self.build.normalisation.static_regions)

    @cached_property
    def mean_distance(self) -> float:
        return self.build.normalisation.mean_distance(self.metric, self.dim_weights)


class Need(NamedTuple):
    """An index that a query needs, in any version."""

    segmenter: str
    feature: str
    quadratic: bool


def _need(use: FeatureUse, preset: Preset) -> Need:
    has_form = FEATURES[use.name].quadratic_form is not None
    if use.metric == "quadratic" and not has_form:
        raise QueryError(f"The feature {use.name} has no quadratic form.")
    return Need(use.segmenter or preset.segmenter, use.name, has_form and use.metric in (None, "quadratic"))


def _shared_uses(query: Query, preset: Preset) -> list[FeatureUse]:
    """Of the references that have no features of their own, if there are any such."""
    if all(reference.features for reference in query.references):
        return []
    return query.features or [
        FeatureUse(name=u.feature, weight=u.weight, metric=u.metric) for u in preset.features
    ]


def versions_for(query: Query, preset: Preset) -> dict[Need, list[Version]]:
    own = [use for reference in query.references for use in reference.features or []]
    needs = dict.fromkeys(_need(use, preset) for use in [*_shared_uses(query, preset), *own])
    return {need: _versions(*need) for need in needs}


def _versions(segmenter: str, feature: str, quadratic: bool) -> list[Version]:
    if versions := searchable([Index(space, quadratic) for space in versions_of(segmenter, feature)]):
        return versions
    raise QueryError(
        f"No photo is searchable by {feature} over {segmenter} regions yet. Import with a preset "
        f"that has them, or with --presets {segmenter}:{feature}."
    )


def measures_of(query: Query, preset: Preset, versions: dict[Need, Version]) -> list[list[Measure]]:
    """For each reference. Those with no features of their own share the same objects."""

    def measures(uses: list[FeatureUse]) -> list[Measure]:
        return [_measure(use, *versions[_need(use, preset)]) for use in uses]

    shared = measures(_shared_uses(query, preset))
    return [measures(reference.features or []) or shared for reference in query.references]


def _measure(use: FeatureUse, space: Space, build: Build) -> Measure:
    dim_weights = None
    if use.dim_weights is not None:
        if len(use.dim_weights) != (size := FEATURES[use.name].size):
            raise QueryError(f"The feature {use.name} needs {size} dim_weights, not {len(use.dim_weights)}.")
        if size != space.size:
            raise Uncovered
        dim_weights = np.tile(use.dim_weights, build.normalisation.static_regions or 1)
    if use.gauss:
        dim_weights = reciprocal(build.normalisation.deviations) * (1 if dim_weights is None else dim_weights)
    metric = "l2" if use.metric in (None, "quadratic") else str(use.metric)
    return Measure(space, build, metric, dim_weights, use.weight)


def terms_of(
    source: Source, parts: list[Part], measures: list[Measure], mixed: bool
) -> Iterator[engine.Term]:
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
            vectors = measure.build.normalisation.apply(raw)
        else:
            vectors = measure.build.normalisation.apply(source.part_vectors(parts, measure.space))
        yield engine.Term(
            measure.build.index,
            # Rounded as the index's own are, so that a stored region is at distance 0 from itself.
            vectors.astype(measure.space.dtype),
            penalty=1.0 if mixed else measure.mean_distance,
            metric=measure.metric,
            dim_weights=dim_weights,
            weight=measure.weight,
            scale=1 / measure.mean_distance if mixed else 1.0,
        )
