"""Searches again with what the best hits have in common. docs/architecture.md has the method."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from search import dispatch, engine
from search.expansion import KEPT, TEACHERS, behind_kept, expanded, whole_photo
from search.index.entry import as_oids
from search.planning import Planned
from segmentation.features import FEATURES

MOST_PARTS = 3  # Each costs one more scan of the index.
COPY_DISTANCE = 0.3  # Hits this near are copies. If they fill the kept places, the plain order is the best.


@dataclass(frozen=True)
class _Rescaled(engine.Hit):
    factor: float  # Its distance has been multiplied by this, and so are its matches'.

    @classmethod
    def of(cls, hit: engine.Hit, distance: float) -> "_Rescaled":
        own = {field.name: getattr(hit, field.name) for field in fields(hit)}
        return replace(cls(**own, factor=distance / (hit.distance or 1)), distance=distance)

    @property
    def matches(self) -> tuple[engine.Match, ...]:
        scaled = ((match, self.factor * match.distance) for match in super().matches)
        return tuple(match._replace(distance=distance, terms=(distance,)) for match, distance in scaled)


def finds_kinds(planned: Planned) -> bool:
    """Whether the plan has one feature throughout, whose near regions are of one kind."""
    measure, *others = {measure for own in planned.measures for measure in own}
    is_plain = measure.metric == "l2" and measure.dim_weights is None and not measure.is_static
    return FEATURES[measure.space.feature].finds_kinds and is_plain and not others


def applies_to(planned: Planned) -> bool:
    [group, *others], matcher = planned.groups, planned.plan.matcher
    is_simple = not others and len(group.parts) <= MOST_PARTS and matcher in ("hungarian", "best")
    return is_simple and finds_kinds(planned)


def run(absent: list[int], plan: engine.Plan) -> engine.Ranking:
    """The first pass's best hits as they are, then the others in the order of the second.

    Both are decided on all but the `absent` images, so `k` and the filters only choose from one ranking.
    """
    plan = replace(plan, max_distance=math.inf)  # The scores decide, once distances are rescaled.
    unfiltered = replace(plan, k=TEACHERS, only=None, exclude=absent, positions=None)
    first = dispatch.run(unfiltered)
    if len(first) < TEACHERS or first[KEPT].distance < COPY_DISTANCE:
        return dispatch.run(plan)

    references, oids = (_taught(unfiltered, first),), [hit.oid for hit in first]
    anchors = dispatch.run(replace(unfiltered, references=references, only=oids[KEPT:]))
    if not anchors:  # They have just been deleted.
        return dispatch.run(plan)
    kept = _chosen(first[:KEPT], plan)
    second = dispatch.run(
        replace(
            plan, references=references, k=max(plan.k - len(kept), 1), exclude=[*plan.exclude, *oids[:KEPT]]
        )
    )
    distances = behind_kept(_distances(second), _distances(first), anchors[0].distance)
    rest = map(_Rescaled.of, second, distances.tolist())
    counts = {name: getattr(second.stats, name) + len(kept) for name in ("images", "candidates", "matchings")}
    return engine.Ranking([*kept, *rest][: plan.k], replace(second.stats, **counts))


def _distances(hits: list[engine.Hit]) -> list[float]:
    return [hit.distance for hit in hits]


def _taught(plan: engine.Plan, first: list[engine.Hit]) -> engine.Reference:
    """Each part learns from its own best hits. Those of all parts together often show only some of them."""
    [reference] = plan.references
    [term] = reference.terms
    queries = np.asarray(term.vectors, np.float64)
    alone = [engine.Reference((replace(term, vectors=query[None]),)) for query in queries]
    rankings = [dispatch.run(replace(plan, references=(one,))) for one in alone] if alone[1:] else [first]
    entries = dispatch.entries(term.index, list({hit.oid for hits in rankings for hit in hits}))
    vectors = []
    for query, hits in zip(queries, rankings, strict=True):
        # A hit may have been deleted or replaced since it was matched.
        found = [(entries[hit.oid], region) for hit in hits if hit.oid in entries for _, region in hit.pairs]
        lessons = [(e.vectors[region], whole_photo(e)) for e, region in found if region < len(e.vectors)]
        vectors.append(expanded(query, *np.swapaxes(lessons, 0, 1)) if lessons else query)
    return replace(reference, terms=(replace(term, vectors=np.array(vectors)),))


def _chosen(hits: list[engine.Hit], plan: engine.Plan) -> list[engine.Hit]:
    """Those that pass the plan's filters."""
    oids = as_oids([hit.oid for hit in hits])
    passes = ~np.isin(oids, as_oids(plan.exclude))
    if plan.only is not None:
        passes &= np.isin(oids, as_oids(plan.only))
    if plan.positions is not None:
        passes &= np.isin(oids, dispatch.held([plan.references[0].terms[0].index])[slice(*plan.positions)])
    return [hit for hit, passed in zip(hits, passes, strict=True) if passed]
