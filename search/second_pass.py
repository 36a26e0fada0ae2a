"""Searches again with what the best hits have in common. docs/architecture.md has the method."""

import math
from dataclasses import replace

import numpy as np

from search import dispatch, engine
from search.expansion import KEPT, TEACHERS, behind_kept, expanded
from search.index.entry import Entry, as_oids
from search.planning import Planned
from segmentation.features import FEATURES

_AREA = 4  # A column of a region's geometry. The largest region of a tree is the whole photo.


def applies_to(planned: Planned) -> bool:
    """To one part under one feature. The best hits for several parts often show only some of them."""
    if [len(group.parts) for group in planned.groups] != [1] or len(planned.measures[0]) > 1:
        return False
    [measure], plan = planned.measures[0], planned.plan
    is_plain = measure.metric == "l2" and measure.dim_weights is None
    return FEATURES[measure.space.feature].finds_kinds and is_plain and plan.matcher in ("hungarian", "best")


def run(absent: list[int], plan: engine.Plan) -> engine.Ranking:
    """The first pass's best hits as they are, then the others in the order of the second.

    Both are decided on all but the `absent` images, so `k` and the filters only choose from one ranking.
    """
    [reference] = plan.references
    [term] = reference.terms
    unfiltered = replace(plan, only=None, exclude=absent, positions=None, max_distance=math.inf)
    first = dispatch.run(replace(unfiltered, k=TEACHERS))
    if not (teachers := _teachers(term, first)):
        return dispatch.run(plan)

    matches = np.array([entry.vectors[region] for entry, region in teachers])
    photos = np.array([entry.vectors[entry.geometry[:, _AREA].argmax()] for entry, _ in teachers])
    vector = expanded(np.asarray(term.vectors)[0], matches, photos)
    kept = _chosen(first[:KEPT], plan)
    second = dispatch.run(
        replace(
            plan,
            references=(replace(reference, terms=(replace(term, vectors=vector[None]),)),),
            k=max(plan.k - len(kept), 1),
            exclude=[*plan.exclude, *(hit.oid for hit in first[:KEPT])],
            max_distance=math.inf,  # It is in the first pass's units. The scores decide.
        )
    )
    distances = behind_kept(
        [hit.distance for hit in second],
        [hit.distance for hit in first],
        min(np.linalg.norm(entry.vectors - vector, axis=1).min() for entry, _ in teachers[KEPT:]),
    )
    rest = [replace(hit, distance=distance) for hit, distance in zip(second, distances.tolist(), strict=True)]
    return engine.Ranking([*kept, *rest][: plan.k], _with_kept(second.stats, len(kept)))


def _teachers(term: engine.Term, first: list[engine.Hit]) -> list[tuple[Entry, int]]:
    """Each with its matched region. None if there are too few, or one has just been deleted or replaced."""
    if len(first) < TEACHERS:
        return []
    entries = dispatch.entries(term.index, [hit.oid for hit in first])
    teachers = [(entries[hit.oid], region) for hit in first if hit.oid in entries for _, region in hit.pairs]
    is_whole = len(teachers) == TEACHERS and all(region < len(entry.vectors) for entry, region in teachers)
    return teachers if is_whole else []


def _chosen(hits: list[engine.Hit], plan: engine.Plan) -> list[engine.Hit]:
    """Those that pass the plan's filters."""
    oids = as_oids([hit.oid for hit in hits])
    passes = ~np.isin(oids, as_oids(plan.exclude))
    if plan.only is not None:
        passes &= np.isin(oids, as_oids(plan.only))
    if plan.positions is not None:
        passes &= np.isin(oids, dispatch.held([plan.references[0].terms[0].index])[slice(*plan.positions)])
    return [hit for hit, passed in zip(hits, passes, strict=True) if passed]


def _with_kept(stats: engine.Stats, kept: int) -> engine.Stats:
    return replace(
        stats,
        images=stats.images + kept,
        candidates=stats.candidates + kept,
        matchings=stats.matchings + kept,
    )
