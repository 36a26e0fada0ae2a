"""The cheapest matching whose pairs are compatible with each other, by branch and bound."""

import numpy as np
from numpy.typing import NDArray

from search.index.jit import kernel
from search.matching.hungarian import hungarian
from search.matching.workspace import Workspace

# Branch and bound is exponential in the parts at worst. Past this many, only leaves are matched.
MOST_CONSTRAINED_PARTS = 6

_REGION, _RIVAL_PART, _RIVAL_REGION, _BANS_RIVALS = range(4)
_NEVER = 1 << 62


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
def _find_conflict(matched: NDArray, parts: int, spans: NDArray, branch: NDArray) -> bool:
    """Whether two pairs are incompatible. ``branch`` gets the region with most conflicts, and one rival."""
    most = 0
    for part in range(parts):
        conflicts = rival = 0
        for other in range(parts):
            paired = other != part and matched[part] >= 0 and matched[other] >= 0
            if paired and not compatible(spans, part, matched[part], other, matched[other]):
                conflicts, rival = conflicts + 1, other
        if conflicts > most:
            most = conflicts
            branch[_REGION], branch[_RIVAL_PART], branch[_RIVAL_REGION] = matched[part], rival, matched[rival]
    return most > 0


@kernel
def _is_disputed(spans: NDArray, branch: NDArray, part: int) -> bool:
    return not compatible(spans, part, branch[_REGION], branch[_RIVAL_PART], branch[_RIVAL_REGION])


@kernel
def _is_rival(spans: NDArray, branch: NDArray, parts: int, part: int, region: int) -> bool:
    for other in range(parts):
        if compatible(spans, part, region, other, branch[_REGION]) and _is_disputed(spans, branch, other):
            return False
    return region != branch[_REGION]


@kernel
def _ban(distances: NDArray, spans: NDArray, branch: NDArray, depth: int, work: Workspace) -> None:
    """Lift the bans made at ``depth`` or deeper, then ban one side of the branch."""
    parts, regions = distances.shape
    for part in range(parts):
        for region in range(regions):
            if work.banned_at[part, region] < depth:
                continue
            if branch[_BANS_RIVALS]:
                banned = _is_rival(spans, branch, parts, part, region)
            else:
                banned = region == branch[_REGION] and _is_disputed(spans, branch, part)
            work.banned_at[part, region] = depth if banned else _NEVER
            work.allowed[part, region] = np.inf if banned else distances[part, region]


@kernel
def best_matching(
    distances: NDArray, spans: NDArray, limit: float, matched: NDArray, work: Workspace
) -> float:
    """The cost of the cheapest compatible matching, or infinity if none costs ``limit`` or less.

    The Hungarian algorithm ignores compatibility, so its cost is a lower bound. Say that its matching
    puts a region in conflict with another pair. The *disputed* pairs are all those of that region which
    conflict with that pair, and their *rivals* are the pairs that conflict with all of them. No valid
    matching has both kinds, so one branch bans the rivals and the other the disputed pairs. Banning a
    region for all parts at once saves trying it for each of several similar parts in turn.

    ``matched[part]`` receives the part's region, or -1.
    """
    parts, regions = distances.shape
    allowed, branches, trial = work.allowed[:parts, :regions], work.branches, work.ints[4]
    for part in range(parts):
        for region in range(regions):
            allowed[part, region], work.banned_at[part, region] = distances[part, region], _NEVER
    best, depth = np.inf, 0
    while True:
        cost = hungarian(allowed, trial, work.floats, work.ints)
        promising = cost < best and cost <= limit
        if promising and _find_conflict(trial, parts, spans, branches[depth]):
            branches[depth, _BANS_RIVALS] = True
            depth += 1
        else:
            if promising:
                best = cost
                for part in range(parts):
                    matched[part] = trial[part]
            while depth > 0 and not branches[depth - 1, _BANS_RIVALS]:
                depth -= 1
            if depth == 0:
                return best
            branches[depth - 1, _BANS_RIVALS] = False
        _ban(distances, spans, branches[depth - 1], depth, work)
