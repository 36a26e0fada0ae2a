"""From a Query, which names photos, parts and features, to the engine's Plan, which holds vectors."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from catalog.preset_names import get_preset
from catalog.spaces import indexed_presets
from search import engine
from search.filtering import chosen_images
from search.generations import Generation
from search.grouping import GROUPINGS, Group, split_by_role
from search.measures import Measure, Need, measures_of, terms_of
from search.query import Part, Query, QueryError, Reference, refuse_keys
from search.references import Source, selection_parts, source_of
from search.scores import CORRESPONDENCES
from search.stand_ins import StandIn
from segmentation.presets import Preset
from segmentation.segmenters import SEGMENTERS

# A "not" part costs nothing in an image whose nearest region is this far, in mean distances.
NOT_CEILING = 0.9
LAYOUT_GAP = 0.1  # Parts whose centres are closer than this along an axis have no order on it.


def default_preset() -> str:
    for name in indexed_presets():
        return name
    raise QueryError("Nothing is indexed yet. Import a folder first.")


def segmenter_of(query: Query) -> str:
    """The one whose regions the query's parts and matches name: that of its dynamic features."""
    own = get_preset(query.preset or default_preset()).segmenter
    uses = [reference.features or query.features for reference in query.references]
    named = {use.segmenter or own for features in uses for use in features or []} | (
        set() if all(uses) else {own}
    )
    dynamic = sorted(name for name in named if SEGMENTERS[name].static_regions is None)
    if len(dynamic) > 1:
        raise QueryError(f"A query's dynamic features must share one segmenter, not {' and '.join(dynamic)}.")
    return dynamic[0] if dynamic else own


def clicked_parts(query: Query, regions: list[int], segmenter: str | None = None) -> list[Part]:
    """The parts that clicking these regions on the photo of the query's one reference gives."""
    [reference] = query.references
    region_map = source_of(reference, segmenter_of(query)).regions_of(segmenter)
    return selection_parts(region_map, regions, segmenter)


@dataclass(frozen=True, eq=False)
class Planned:
    plan: engine.Plan
    groups: list[Group]
    measures: list[list[Measure]]  # For each reference of the Query.
    mean_distance: float  # Between unrelated things, in the units of the plan's distances.
    gap: float  # From the query to what stands in for it, in mean distances.
    absent: list[int]  # Removed, newer than `filters.newest`, or answered for by another generation.


def plan_query(query: Query, preset: Preset, generation: Generation[Need]) -> Planned:
    measures = measures_of(query, preset, generation.versions)
    # Distances of different features can be combined only in a common unit: their mean distances.
    mixed = len({measure for own in measures for measure in own}) > 1
    mean_distance = 1.0 if mixed else measures[0][0].mean_distance
    matcher = query.matcher or preset.matcher
    segmenter = segmenter_of(query)

    if all(measure.is_static for own in measures for measure in own):
        refuse_keys(query, ("matcher", "grouping"), "only to features that have regions to match")

    joint: list[Group] = []
    alone: list[Group] = []
    references = [reference.without_whole_box() for reference in query.references]
    sources = [StandIn(source_of(reference, segmenter), generation) for reference in references]
    for number, (reference, source, own) in enumerate(zip(references, sources, measures, strict=True)):
        terms = tuple(terms_of(source, reference.parts, own, mixed))
        whole = engine.Reference(terms, combine=query.combine_features, weight=reference.weight)
        if all(measure.is_static for measure in own):
            reference.refuse_conditions("features that have no regions to match")
            joint.append(Group([], whole))
            continue
        group = _with_conditions(number, reference, source, whole, matcher)
        together, apart = split_by_role(group, reference.parts, NOT_CEILING * mean_distance)
        joint, alone = joint + together, alone + apart
    groups = GROUPINGS[query.grouping or preset.grouping](joint) + alone

    first = measures[0][0]
    only, absent = chosen_images(query.model_copy(update={"exclude": []}), first.space, first.build)
    absent = absent + generation.answered
    plan = replace(_plan(query, preset, groups, mean_distance), only=only, exclude=query.exclude + absent)
    gaps = [gap for source in sources for gap in source.gaps]
    return Planned(plan, groups, measures, mean_distance, float(np.mean(gaps or [0])), absent)


def _plan(query: Query, preset: Preset, groups: list[Group], mean_distance: float) -> engine.Plan:
    reach = CORRESPONDENCES[query.correspondence].distance(query.min_score) if query.min_score else math.inf
    weighted = any(r.weight != 1 or any(part.weight != 1 for part in r.parts) for r in query.references)
    return engine.Plan(
        tuple(group.reference for group in groups),
        k=query.k,
        method=query.method,
        use_penalty=query.hints.use_penalty,
        combine=query.combine or ("weighted_average" if weighted else preset.combine),
        matcher=query.matcher or preset.matcher,
        max_distance=reach * mean_distance * (1 + 1e-9),  # The score itself decides at the very edge.
        positions=query.range,
        hints=engine.Hints(**query.hints.model_dump(exclude={"use_penalty"})),
    )


def _with_conditions(
    number: int, reference: Reference, source: Source, whole: engine.Reference, matcher: str
) -> Group:
    """The group of all the reference's parts, with their weights, limits and relations."""
    parts = reference.parts or source.everything()
    relations = [engine.Relation(*relation.parts, relation.kind) for relation in reference.relations]
    if reference.keep_layout:
        relations += _layout(parts, source)
    limits = [_limits(part) for part in parts]
    if (relations and matcher != "hungarian") or (any(limits) and matcher not in ("hungarian", "best")):
        raise QueryError(f'Relations and limits on parts need "matcher": "hungarian", not {matcher}.')
    conditioned = replace(
        whole,
        areas=source.areas(parts) if matcher == "irm_area" else None,
        part_weights=[part.weight for part in parts],
        limits=limits,
        relations=tuple(relations),
    )
    return Group([(number, row) for row in range(len(parts))], conditioned)


def _limits(part: Part) -> engine.Limits | None:
    if not (part.size or part.inner or part.outer):
        return None
    return engine.Limits(area=part.size or (0, 1), inner=part.inner, outer=part.outer)


def _layout(parts: list[Part], source: Source) -> list[engine.Relation]:
    """What lies clearly left of what, and clearly above what, in the reference photo."""
    boxes = {row: source.extent([part]) for row, part in enumerate(parts) if part.role == "all"}
    centres = {row: np.mean(corners, axis=0) for row, corners in boxes.items()}
    return [
        engine.Relation(first, second, kind)
        for first, second in itertools.permutations(centres, 2)
        for kind, gap in zip(("left_of", "above"), centres[second] - centres[first], strict=True)
        if gap > LAYOUT_GAP
    ]
