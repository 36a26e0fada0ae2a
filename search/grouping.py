"""Which parts are matched together (thesis 3.4.3): those of one photo, those of all, or each alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from search import engine
from search.index import VAFile


@dataclass(frozen=True, eq=False)
class Group:
    """Parts that are matched as one. Each is a (reference, part) of the Query."""

    parts: list[tuple[int, int]]
    reference: engine.Reference


def _is_static(term: engine.Term) -> bool:
    return isinstance(term.index, VAFile)


def _pseudo_image(groups: list[Group]) -> list[Group]:
    """One matching for the parts of all references, which have the same features."""
    terms: list[engine.Term] = []
    for same in zip(*(group.reference.terms for group in groups), strict=True):
        if _is_static(same[0]):
            terms += [replace(term, weight=term.weight / len(same)) for term in same]
        else:
            terms.append(replace(same[0], vectors=np.concatenate([term.vectors for term in same])))
    areas = [group.reference.areas for group in groups if group.reference.areas is not None]
    merged = replace(groups[0].reference, terms=tuple(terms), areas=np.concatenate(areas) if areas else None)
    return [Group([part for group in groups for part in group.parts], merged)]


def _each_part(groups: list[Group]) -> list[Group]:
    """Every part finds its best match by itself, as in Blobworld, so that a combiner can join them."""
    alone = [group for group in groups if not group.parts]
    for group in groups:
        whole = group.reference
        for row, part in enumerate(group.parts):
            terms = tuple(
                term if _is_static(term) else replace(term, vectors=np.asarray(term.vectors)[row : row + 1])
                for term in whole.terms
            )
            weight = whole.weight / len(group.parts)
            alone.append(Group([part], replace(whole, terms=terms, weight=weight, areas=None)))
    return alone


GROUPINGS: dict[str, Callable[[list[Group]], list[Group]]] = {
    "reference": list,
    "pseudo_image": _pseudo_image,
    "part": _each_part,
}
