"""The cheapest matching whose pairs are compatible with each other, by branch and bound."""

import numpy as np
from numpy.typing import NDArray

from search.index.jit import kernel
from search.matching.hungarian import hungarian
from search.matching.workspace import Workspace

# Branch and bound is exponential in the parts at worst. Past this many, only leaves are matched.
MOST_CONSTRAINED_PARTS = 6


@kernel
def matchable_regions(parts: int, regions: int, leaves: int) -> int:
    """How many of an image's regions, leaves first, may be matched. With no leaf to spare, only those."""
    return leaves if parts > MOST_CONSTRAINED_PARTS or parts >= leaves else regions


@kernel
def compatible(spans: NDArray, part: int, region: int, other_part: int, other_region: int) -> bool:
    """Whether two pairs may stand in one matching: their parts differ and their regions do not overlap.

    The matchers know of no condition but this one. ``spans`` is flat: each region's first and stop.
    """
    apart = (
        spans[2 * region + 1] <= spans[2 * other_region] or spans[2 * other_region + 1] <= spans[2 * region]
    )
    return part != other_part and apart


@kernel
def _part_in_conflict(matched: NDArray, parts: int, spans: NDArray) -> int:
    """The part whose pair is incompatible with the most others, or -1 if all are compatible."""
    worst, most = -1, 0
    for part in range(parts):
        conflicts = 0
        for other in range(parts):
            if other != part and matched[part] >= 0 and matched[other] >= 0:
                conflicts += not compatible(spans, part, matched[part], other, matched[other])
        if conflicts > most:
            worst, most = part, conflicts
    return worst


@kernel
def _apply_branches(distances: NDArray, spans: NDArray, branches: NDArray, allowed: NDArray) -> None:
    """Copy ``distances`` to ``allowed``, but for the pairs that (part, region, is kept) branches ban."""
    parts, regions = distances.shape
    for part in range(parts):
        for region in range(regions):
            allowed[part, region] = distances[part, region]
    for depth in range(len(branches)):
        its_part, its_region = branches[depth, 0], branches[depth, 1]
        if branches[depth, 2]:
            for part in range(parts):
                for region in range(regions):
                    if not compatible(spans, part, region, its_part, its_region):
                        allowed[part, region] = np.inf
            allowed[its_part, its_region] = distances[its_part, its_region]
        else:
            allowed[its_part, its_region] = np.inf


@kernel
def best_matching(
    distances: NDArray, spans: NDArray, limit: float, matched: NDArray, work: Workspace
) -> float:
    """The cost of the cheapest compatible matching, or infinity if none costs ``limit`` or less.

    The Hungarian algorithm ignores compatibility, so its cost is a lower bound. Where its matching
    has a conflict, one branch keeps a pair of it and bans whatever conflicts with that pair, and the
    other bans the pair. ``matched[part]`` receives the part's region, or -1.
    """
    parts, regions = distances.shape
    allowed, branches, trial = work.allowed[:parts, :regions], work.branches, work.ints[4]
    best, depth = np.inf, 0
    while True:
        _apply_branches(distances, spans, branches[:depth], allowed)
        cost = hungarian(allowed, trial, work.floats, work.ints)
        if cost < best and cost <= limit:
            part = _part_in_conflict(trial, parts, spans)
            if part >= 0:
                branches[depth, 0], branches[depth, 1], branches[depth, 2] = part, trial[part], 1
                depth += 1
                continue
            best = cost
            for part in range(parts):
                matched[part] = trial[part]
        while depth > 0 and not branches[depth - 1, 2]:
            depth -= 1
        if depth == 0:
            return best
        branches[depth - 1, 2] = 0
