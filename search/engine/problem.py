"""A plan laid out as arrays for the kernels.

A plan combines references, a reference combines operands, and an operand is one matching: on the
combined matrix of a reference's dynamic terms, or on the single cell of a static term.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from search.engine.combiners import COMBINERS
from search.engine.conditions import is_circular, limit_table, part_weights, relation_table
from search.engine.features import Features, Place
from search.engine.join import Join, join
from search.engine.plan import ROLES, Plan, Reference, Term
from search.index import VAFile
from search.index.entry import as_oids
from search.index.snapshot import Snapshot
from search.matching.matchers import BEST, IRM_AREA, MATCHERS, is_irm


def _record(integers: str, floats: str) -> np.dtype:
    return np.dtype(
        [(name, np.int64) for name in integers.split()] + [(name, np.float64) for name in floats.split()]
    )


# A term's parts are its feature's, from `offset` on.
TERM = _record("feature offset operand", "scale weight")
# It combines the terms from `first` to `stop`. Its regions are those of `source`, and its parts are
# numbered from `first_part` on. An image's distance is at least `share` times the operand's.
# It is `opposed` in a "not" reference, and `weighted` if its matrix needs the parts' unequal weights.
OPERAND = _record(
    "first stop operation source first_part parts matcher static opposed weighted limited related",
    "divisor weight penalty share",
)
REFERENCE = _record("first stop operation role", "divisor weight ceiling")  # It combines those operands.
ALL, ANY = map(ROLES.index, ("all", "any"))


class Problem(NamedTuple):
    segments: NDArray[np.void]  # SEGMENT (segments of all sources,)
    images: NDArray[np.void]  # IMAGE (sources, positions): a column is one image in every index.
    run_ends: NDArray[np.int32]  # See Join.
    allowed: NDArray[np.bool_]  # (positions,)
    features: NDArray[np.void]  # FEATURE
    terms: NDArray[np.void]  # TERM
    operands: NDArray[np.void]  # OPERAND
    references: NDArray[np.void]  # REFERENCE
    queries: NDArray[np.float64]  # (parts of all features, greatest dim)
    dim_weights: NDArray[np.float64]  # (features, greatest dim)
    significances: NDArray[np.float64]  # (parts of all operands,)
    limits: NDArray[np.float64]  # With a row for each of those too: see `limit_table`...
    relations: NDArray[np.int64]  # ...and `relation_table`.
    operation: int  # With the divisor, this combines the references.
    divisor: float
    any_weight: float  # That of the nearest "any" reference among the others, or 0 if there is none.
    has_opposed: bool
    use_penalty: bool
    most_parts: int
    most_regions: int


class Layout:
    """A plan's ``problem``. It points into mapped files, so keep this object for as long as kernels run."""

    def __init__(self, plan: Plan) -> None:
        self._matcher = MATCHERS[plan.matcher]
        self._features = features = Features()
        self._terms: list[tuple] = []
        self._operands: list[tuple] = []
        self._references: list[tuple] = []
        self._significances: list[float] = []
        self._limits: list[NDArray[np.float64]] = []
        self._relations: list[NDArray[np.int64]] = []
        self._same_regions: set[tuple[int, int]] = set()
        self._places: list[dict[Term, Place]] = []  # For each reference.
        # For each part of each operand, its reference and its number there; None if it gives no match.
        self.parts: list[tuple[int, int] | None] = []

        combiner, roles = COMBINERS[plan.combine], [reference.role for reference in plan.references]
        entries = [reference.weight for reference in plan.references if reference.role == "all"]
        weights = combiner.weights(entries + [1.0] * ("any" in roles))
        in_turn = iter(weights)
        for reference in plan.references:
            weight = next(in_turn) if reference.role == "all" else reference.weight
            share = combiner.share(weight, weights) if reference.role == "all" else 0.0
            self._add_reference(reference, weight, share)

        self.snapshots = snapshots = features.snapshots
        joined = join(snapshots, self._same_regions)
        segments, *others = (snapshot.records for snapshot in snapshots)
        records, queries, dim_weights = features.arrays()
        self.problem = Problem(
            np.concatenate([segments, *others], dtype=segments.dtype) if others else segments,
            joined.images,
            joined.run_ends,
            _filter(plan, snapshots[0], joined),
            records,
            np.array(self._terms, TERM),
            np.array(self._operands, OPERAND),
            np.array(self._references, REFERENCE),
            queries,
            dim_weights,
            np.array(self._significances),
            np.concatenate(self._limits),
            np.concatenate(self._relations),
            combiner.operation,
            combiner.divisor(weights),
            next(in_turn, 0.0),
            "not" in roles,
            bool(plan.use_penalty),
            max(map(len, self._limits)),
            max(snapshot.most_regions for snapshot in snapshots),
        )
        self.work_an_image = features.work_an_image()
        self._plan = plan

    def term_rows(self, reference: int, part: int) -> list[int]:
        """The rows of ``problem.queries`` that a part has in the terms of its reference."""
        starts, rows = self.problem.features["first_part"].tolist(), []
        for term in self._plan.references[reference].terms:
            place = self._places[reference][term]
            rows.append(
                starts[place.feature] + place.offset + (0 if isinstance(term.index, VAFile) else part)
            )
        return rows

    def _add_reference(self, reference: Reference, weight: float, share: float) -> None:
        combiner = COMBINERS[reference.combine]
        static = [[term] for term in reference.terms if isinstance(term.index, VAFile)]
        dynamic = [term for term in reference.terms if not isinstance(term.index, VAFile)]
        if not dynamic and (reference.is_limited or reference.relations):
            raise ValueError("limits and relations need a dynamic term, which has regions")
        self._places.append({})
        groups = [dynamic, *static] if dynamic else static
        weights = combiner.weights([term.weight for group in groups for term in group])
        if dynamic:
            # Averages are not associative, so the one matching counts as all of its terms (thesis 3.4.2).
            weights[: len(dynamic)] = [combiner.divisor(weights[: len(dynamic)])]
        first = len(self._operands)
        for group, its_weight in zip(groups, weights, strict=True):
            self._add_operand(reference, group, its_weight, share * combiner.share(its_weight, weights))
        integers = first, len(self._operands), combiner.operation, ROLES.index(reference.role)
        self._references.append((*integers, combiner.divisor(weights), weight, reference.ceiling))

    def _add_operand(self, reference: Reference, terms: list[Term], weight: float, share: float) -> None:
        combiner = COMBINERS[reference.combine]
        weights = combiner.weights([term.weight for term in terms])
        places = [self._features.add(term) for term in terms]
        self._places[-1].update(zip(terms, places, strict=True))
        source, parts, static = places[0].source, places[0].parts, isinstance(terms[0].index, VAFile)
        if static and parts != 1:
            raise ValueError(f"a static term must have one vector, not {parts}")
        first = len(self._terms)
        for place, its_weight in zip(places, weights, strict=True):
            if place.parts != parts:
                raise ValueError(f"dynamic terms must agree in their number of parts: {parts}, {place.parts}")
            if place.source != source:
                self._same_regions.add((source, place.source))
            self._terms.append((place.feature, place.offset, len(self._operands), place.scale, its_weight))

        matcher = BEST if static else self._matcher
        penalty = combiner.apply([term.penalty for term in terms], weights)
        integers = (
            first,
            len(self._terms),
            combiner.operation,
            source,
            len(self.parts),
            parts,
            matcher,
            static,
        )
        # A static term has no regions, so what is asked of the parts does not concern it.
        flags = self._add_parts(Reference(tuple(terms)) if static else reference, parts, matcher)
        opposed = reference.role == "not"
        self._operands.append((*integers, opposed, *flags, combiner.divisor(weights), weight, penalty, share))
        self.parts += [None if static or opposed else (len(self._references), part) for part in range(parts)]

    def _add_parts(self, reference: Reference, parts: int, matcher: int) -> tuple[bool, bool, bool]:
        """Returns whether their operand is weighted, limited and related."""
        weights, limits = part_weights(reference, parts), limit_table(reference.limits, parts)
        relations, limited = relation_table(reference.relations, parts), reference.is_limited
        if reference.relations and is_circular(relations):
            limits[:], limited = -1, True  # No region has such an area.
        shares = weights * _areas(reference, parts) if matcher == IRM_AREA else weights
        self._significances += (shares / shares.sum()).tolist()
        self._limits.append(limits)
        self._relations.append(relations)
        return weights.min() < 1 and not is_irm.py_func(matcher), limited, bool(reference.relations)


def _areas(reference: Reference, parts: int) -> NDArray[np.float64]:
    areas = np.ones(parts) if reference.areas is None else np.asarray(reference.areas, np.float64)
    if areas.shape != (parts,) or not (areas >= 0).all() or not np.isfinite(areas.sum()):
        raise ValueError(f"areas must be {parts} numbers, one for each part, finite and not negative")
    return areas if areas.any() else np.ones(parts)


def _filter(plan: Plan, snapshot: Snapshot, joined: Join) -> NDArray[np.bool_]:
    # Unknown ids have the position -1, and so land in a spare last place.
    allowed = np.full(len(joined.present) + 1, plan.only is None)
    if plan.only is not None:
        allowed[snapshot.positions(as_oids(plan.only))] = True
    if len(plan.exclude):
        allowed[snapshot.positions(as_oids(plan.exclude))] = False
    allowed = allowed[:-1]
    allowed &= joined.present
    if plan.positions is not None:
        oids = snapshot.images["oid"]
        ranked = snapshot.oids if joined.common is snapshot.live else np.sort(oids[joined.common])
        inside = ranked[slice(*plan.positions)]
        allowed &= (inside[0] <= oids) & (oids <= inside[-1]) if len(inside) else False
    return allowed
