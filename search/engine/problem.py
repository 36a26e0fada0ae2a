"""A plan laid out as arrays for the kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from search.engine.plan import Plan, Term
from search.index.codes import check_values
from search.index.entry import as_oids
from search.index.snapshot import Snapshot

# `source` numbers the term's index. Its parts are the rows of `Problem.queries` from `first_part` on.
TERM = np.dtype(
    [("source", np.int64), ("first_part", np.int64), ("parts", np.int64), ("penalty", np.float64)]
)


class Problem(NamedTuple):
    segments: NDArray[np.void]  # SEGMENT (segments of all sources,)
    images: NDArray[np.void]  # IMAGE (sources, positions): a column is one image in every index.
    allowed: NDArray[np.bool_]  # (positions,)
    terms: NDArray[np.void]  # TERM (references,)
    queries: NDArray[np.float64]  # (parts of all terms, greatest dim)
    use_penalty: bool
    most_parts: int
    most_regions: int


def lay_out(plan: Plan) -> tuple[Problem, list[Snapshot]]:
    """The problem, and the snapshots that it points into. Keep those for as long as kernels run."""
    terms = [reference.terms[0] for reference in plan.references]
    indexes = list(dict.fromkeys(term.index for term in terms))
    snapshots = [index.snapshot() for index in indexes]
    sources = [indexes.index(term.index) for term in terms]
    vectors = [_checked_query(term, snapshots[source]) for term, source in zip(terms, sources, strict=True)]

    queries = np.zeros((sum(map(len, vectors)), max(parts.shape[1] for parts in vectors)))
    records, first_part = [], 0
    for term, source, parts in zip(terms, sources, vectors, strict=True):
        queries[first_part : first_part + len(parts), : parts.shape[1]] = parts
        records.append((source, first_part, len(parts), term.penalty))
        first_part += len(parts)

    allowed = _filter(plan, snapshots[0])
    segments, images = _join(snapshots, allowed)
    sizes = max(map(len, vectors)), max(snapshot.most_regions for snapshot in snapshots)
    problem = Problem(
        segments, images, allowed, np.array(records, TERM), queries, bool(plan.use_penalty), *sizes
    )
    return problem, snapshots


def _checked_query(term: Term, snapshot: Snapshot) -> NDArray[np.float64]:
    vectors, dim = np.asarray(term.vectors, np.float64), snapshot.manifest.dim
    if vectors.ndim != 2 or vectors.shape[1] != dim or not len(vectors):
        raise ValueError(f"the query must have the shape (parts, {dim}) and a part, not {vectors.shape}")
    check_values(vectors, "the query's vectors")
    return vectors


def _filter(plan: Plan, snapshot: Snapshot) -> NDArray[np.bool_]:
    # Unknown ids have the position -1, and so land in a spare last place.
    allowed = np.full(len(snapshot.images) + 1, plan.only is None)
    if plan.only is not None:
        allowed[snapshot.positions(as_oids(plan.only))] = True
    if len(plan.exclude):
        allowed[snapshot.positions(as_oids(plan.exclude))] = False
    return allowed[:-1]


def _join(snapshots: list[Snapshot], allowed: NDArray[np.bool_]) -> tuple[NDArray[np.void], NDArray[np.void]]:
    """Line the indexes up on the first one's positions, and disallow the images that one of them lacks."""
    first, *others = snapshots
    segments, images = first.records, first.images[None]
    for other in others:
        positions = other.positions(first.images["oid"])
        found = positions >= 0
        allowed &= found
        joined = np.zeros_like(first.images)
        joined[found] = other.images[positions[found]]
        joined["segment"] += len(segments)
        segments, images = np.concatenate([segments, other.records]), np.vstack([images, joined])
    return segments, images
