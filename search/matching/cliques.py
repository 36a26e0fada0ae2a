"""Parts that must all be near each other, of which branch and bound would try every order.

Their regions form a clique in the graph of regions that are near and apart, whichever part takes which.
"""

import numpy as np
from numpy.typing import NDArray

from search.index.jit import inlined_kernel, kernel
from search.matching.conditions import RELATIONS, Conditions, apart, holds
from search.matching.hungarian import hungarian
from search.matching.workspace import Workspace

_NEAR = RELATIONS["near"][0]
_FEWEST_PARTS = 6  # Branch and bound is quick enough for fewer.
_MOST_REGIONS = 64  # Sets of parts and of regions are the bits of one integer.
_CHOSEN, _CANDIDATES, _UNTRIED = range(3)


@inlined_kernel
def _count(members: int) -> int:
    count = 0
    while members:
        members, count = members & (members - 1), count + 1
    return count


@inlined_kernel
def _first(members: int) -> int:
    return _count((members & -members) - 1)


@kernel
def _mutually_near(relations: NDArray) -> int:
    """A set of parts that must all be near each other: the largest that a greedy choice finds."""
    parts, largest = len(relations), 0
    for start in range(parts):
        group = 0
        for part in range(start, parts):
            near = 0
            for other in range(parts):
                near |= (relations[part, other] & _NEAR != 0) << other
            group |= (near & group == group) << part
        largest = group if _count(group) > _count(largest) else largest
    return largest


@kernel
def _fill_neighbours(conditions: Conditions, neighbours: NDArray) -> None:
    for region in range(len(neighbours)):
        neighbours[region] = 0
        for other in range(region):
            near = apart(conditions.spans, region, other) & holds(_NEAR, conditions.geometry, region, other)
            neighbours[region] |= near << other
            neighbours[other] |= near << region


@kernel
def _cost_within(distances: NDArray, group: int, clique: int, work: Workspace) -> float:
    """Of the cheapest matching that keeps the group's parts in the clique."""
    parts, regions = distances.shape
    allowed = work.allowed[:parts, :regions]
    for part in range(parts):
        for region in range(regions):
            banned = group >> part & ~clique >> region & 1
            allowed[part, region] = np.inf if banned else distances[part, region]
    return hungarian(allowed, work.ints[4], work.floats, work.ints)


@kernel
def _branches(neighbours: NDArray, candidates: int) -> int:
    """Every maximal clique has one of these: the candidates that the best connected one is not next to."""
    fewest, rest = candidates, candidates
    while rest:
        own = candidates & ~neighbours[_first(rest)]
        fewest, rest = own if _count(own) < _count(fewest) else fewest, rest & (rest - 1)
    return fewest


@kernel
def cheapest_in_a_clique(
    distances: NDArray, conditions: Conditions, matched: NDArray, work: Workspace
) -> float:
    """The cost of the cheapest matching that ignores all other conditions, or -1 if few parts are so near.

    ``matched`` receives it. The cliques are listed as by Bron and Kerbosch.
    """
    regions, group = distances.shape[1], _mutually_near(conditions.relations)
    if _count(group) < _FEWEST_PARTS or regions > _MOST_REGIONS:
        return -1.0
    neighbours, stack, depth = work.banned_at[0, :regions], work.branches, 0
    _fill_neighbours(conditions, neighbours)
    everything, least = (2 << regions - 1) - 1, np.inf
    stack[0, _CHOSEN], stack[0, _CANDIDATES] = 0, everything
    stack[0, _UNTRIED] = _branches(neighbours, everything)
    while depth >= 0:
        node = stack[depth]
        if not node[_UNTRIED]:
            depth -= 1
            continue
        region = _first(node[_UNTRIED])
        node[_UNTRIED] &= ~(1 << region)
        node[_CANDIDATES] &= ~(1 << region)
        chosen, candidates = node[_CHOSEN] | 1 << region, node[_CANDIDATES] & neighbours[region]
        if _count(chosen | candidates) < _count(group):
            continue
        if candidates:
            depth += 1
            stack[depth, _CHOSEN], stack[depth, _CANDIDATES] = chosen, candidates
            stack[depth, _UNTRIED] = _branches(neighbours, candidates)
            continue
        cost = _cost_within(distances, group, chosen, work)
        if cost < least:
            least = cost
            for part in range(len(distances)):
                matched[part] = work.ints[4, part]
    return least
