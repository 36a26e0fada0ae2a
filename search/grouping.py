"""Which parts are matched together (thesis 3.4.3): those of one photo, those of all, or each alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from search import engine
from search.index import VAFile
from search.query import MAX_RELATED_PARTS, Part, QueryError

_PER_PART = ("areas", "part_weights", "limits")  # The engine's fields that have an item for each part.


@dataclass(frozen=True, eq=False)
class Group:
    """Parts that are matched as one. Each is a (reference, part) of the Query."""

    parts: list[tuple[int, int]]
    reference: engine.Reference

    def take(self, rows: list[int], **changes: Any) -> "Group":
        """The group of some of the parts, with the relations among them."""
        whole = self.reference
        terms = tuple(
            term if _is_static(term) else replace(term, vectors=np.asarray(term.vectors)[rows])
            for term in whole.terms
        )
        lists = {name: getattr(whole, name) for name in _PER_PART}
        kept: dict[str, Any] = {
            name: [items[row] for row in rows] for name, items in lists.items() if items is not None
        }
        kept["relations"] = tuple(
            engine.Relation(rows.index(relation.first), rows.index(relation.second), relation.kind)
            for relation in whole.relations
            if relation.first in rows and relation.second in rows
        )
        return Group([self.parts[row] for row in rows], replace(whole, terms=terms, **kept | changes))


def _is_static(term: engine.Term) -> bool:
    return isinstance(term.index, VAFile)


def split_by_role(group: Group, parts: list[Part], ceiling: float) -> tuple[list[Group], list[Group]]:
    """The group of the "all" parts, if there are any, and a group for each "any" and "not" part."""
    if not parts and group.reference.relations and len(group.parts) > MAX_RELATED_PARTS:
        raise QueryError(
            f"The layout of at most {MAX_RELATED_PARTS} parts can be kept, and the whole photo has "
            f"{len(group.parts)} regions. Pick some of them."
        )
    if not (group.parts and parts):
        return [group], []
    weight = group.reference.weight
    alone = [
        group.take([row], role=part.role, weight=weight * part.weight, ceiling=ceiling)
        for row, part in enumerate(parts)
        if part.role != "all"
    ]
    rows = [row for row, part in enumerate(parts) if part.role == "all"]
    if not rows:
        return [], alone
    # So that a part's weight also counts against the parts of other photos.
    return [group.take(rows, weight=weight * float(np.mean([parts[row].weight for row in rows])))], alone


def _pseudo_image(groups: list[Group]) -> list[Group]:
    """One matching for the parts of all references, which have the same features."""
    if len(groups) < 2:
        return groups
    terms: list[engine.Term] = []
    for same in zip(*(group.reference.terms for group in groups), strict=True):
        if _is_static(same[0]):
            terms += [replace(term, weight=term.weight / len(same)) for term in same]
        else:
            terms.append(replace(same[0], vectors=np.concatenate([term.vectors for term in same])))
    joined: dict[str, Any] = {"relations": ()}
    parts: list[tuple[int, int]] = []
    for group in groups:
        for name in _PER_PART:
            if (items := getattr(group.reference, name)) is not None:
                joined[name] = [*joined.get(name, []), *items]
        joined["relations"] += tuple(
            engine.Relation(len(parts) + relation.first, len(parts) + relation.second, relation.kind)
            for relation in group.reference.relations
        )
        parts += group.parts
    if joined["relations"] and len(parts) > MAX_RELATED_PARTS:
        raise QueryError(f"A pseudo image with relations has at most {MAX_RELATED_PARTS} parts.")
    return [Group(parts, replace(groups[0].reference, terms=tuple(terms), **joined))]


def _each_part(groups: list[Group]) -> list[Group]:
    """Every part finds its best match by itself, as in Blobworld, so that a combiner can join them."""
    if any(group.reference.relations for group in groups):
        raise QueryError('Relations need parts that are matched together: set "grouping" to "reference".')
    alone = [group for group in groups if not group.parts]
    for group in groups:
        if group.parts:
            weights = np.asarray(group.reference.part_weights)
            shares = group.reference.weight * weights / weights.sum()
            alone += [group.take([row], weight=share) for row, share in enumerate(shares.tolist())]
    return alone


GROUPINGS: dict[str, Callable[[list[Group]], list[Group]]] = {
    "reference": list,
    "pseudo_image": _pseudo_image,
    "part": _each_part,
}
