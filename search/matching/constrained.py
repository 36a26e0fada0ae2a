"""The cheapest matching whose pairs are compatible with each other, by branch and bound."""

import numpy as np
from numpy.typing import NDArray

from search.index.jit import kernel
from search.matching.cliques import cheapest_in_a_clique
from search.matching.conditions import Conditions, apart, compatible, has_partner
from search.matching.hungarian import hungarian
from search.matching.workspace import Workspace

# Branch and bound is exponential in the parts at worst. Past this many, only leaves are matched.
MOST_CONSTRAINED_PARTS = 6

_PART, _REGION, _RIVAL_PART, _RIVAL_REGION, _BANS_RIVALS = range(5)
_NEVER = 1 << 62


@kernel
def matchable_regions(parts: int, regions: int, leaves: int) -> int:
    """How many of an image's regions, leaves first, may be matched. With no leaf to spare, only those."""
    return leaves if parts > MOST_CONSTRAINED_PARTS or parts >= leaves else regions


@kernel
def _find_conflict(matched: NDArray, parts: int, conditions: Conditions, branch: NDArray) -> bool:
    """Whether two pairs are incompatible. ``branch`` gets the pair with most conflicts, and one rival."""
    most = 0
    for part in range(parts):
        conflicts = rival = 0
        for other in range(parts):
            paired = other != part and matched[part] >= 0 and matched[other] >= 0
            if paired and not compatible(conditions, part, matched[part], other, matched[other]):
                conflicts, rival = conflicts + 1, other
        if conflicts > most:
            most, branch[_PART] = conflicts, part
            branch[_REGION], branch[_RIVAL_PART], branch[_RIVAL_REGION] = matched[part], rival, matched[rival]
    return most > 0


@kernel
def _is_disputed(conditions: Conditions, branch: NDArray, part: int) -> bool:
    return not compatible(conditions, part, branch[_REGION], branch[_RIVAL_PART], branch[_RIVAL_REGION])


@kernel
def _is_rival(conditions: Conditions, branch: NDArray, parts: int, part: int, region: int) -> bool:
    for other in range(parts):
        if compatible(conditions, part, region, other, branch[_REGION]) and _is_disputed(
            conditions, branch, other
        ):
            return False
    return region != branch[_REGION]


@kernel
def _ban(distances: NDArray, conditions: Conditions, branch: NDArray, depth: int, work: Workspace) -> None:
    """Lift the bans made at ``depth`` or deeper, then ban one side of the branch."""
    parts, regions = distances.shape
    over_a_relation = apart(conditions.spans, branch[_REGION], branch[_RIVAL_REGION])
    for part in range(parts):
        for region in range(regions):
            if work.banned_at[part, region] < depth:
                continue
            if over_a_relation:
                banned = part == branch[_PART] and bool(branch[_BANS_RIVALS]) != compatible(
                    conditions, part, region, branch[_RIVAL_PART], branch[_RIVAL_REGION]
                )
            elif branch[_BANS_RIVALS]:
                banned = _is_rival(conditions, branch, parts, part, region)
            else:
                banned = region == branch[_REGION] and _is_disputed(conditions, branch, part)
            work.banned_at[part, region] = depth if banned else _NEVER
            work.allowed[part, region] = np.inf if banned else distances[part, region]


@kernel
def _ban_too_dear(allowed: NDArray, most: float, depth: int, work: Workspace) -> None:
    """Ban the pairs that cost more than ``most`` even if each other part takes its nearest region."""
    parts, regions = allowed.shape
    minima, spare = work.floats[0], most * (1 + 1e-12)
    for part in range(parts):
        least = np.inf
        for region in range(regions):
            least = min(least, allowed[part, region])
        minima[part], spare = least, spare - least
    for part in range(parts):
        for region in range(regions):
            if minima[part] + spare < allowed[part, region] < np.inf:
                allowed[part, region], work.banned_at[part, region] = np.inf, depth


@kernel
def _ban_partnerless(allowed: NDArray, conditions: Conditions, depth: int, work: Workspace) -> None:
    """Ban the pairs that leave a related part no region, until none is left (arc consistency)."""
    parts, regions = len(conditions.relations), allowed.shape[1]
    partners, narrowed = work.ints[0], (1 << parts) - 1  # A bit for each part.
    other = 0
    while narrowed:
        while not narrowed >> other & 1:
            other = (other + 1) % parts
        narrowed, count = narrowed & ~(1 << other), 0
        for region in range(regions - 1, -1, -1):
            partners[count] = region
            count += allowed[other, region] < np.inf
        if not count:
            return
        for part in range(parts):
            bits = conditions.relations[part, other]
            for region in range(regions if bits else 0):
                if allowed[part, region] < np.inf and not has_partner(
                    conditions, bits, region, partners, count
                ):
                    allowed[part, region], work.banned_at[part, region] = np.inf, depth
                    narrowed |= 1 << part


@kernel
def _uses_a_ban(allowed: NDArray, matched: NDArray) -> bool:
    total = 0.0
    for part in range(len(allowed)):
        total += allowed[part, matched[part]]
    return total == np.inf


@kernel
def best_matching(
    distances: NDArray, conditions: Conditions, limit: float, matched: NDArray, work: Workspace
) -> float:
    """The cost of the cheapest compatible matching, or infinity if none costs ``limit`` or less.

    The Hungarian algorithm ignores compatibility, so its cost is a lower bound. Say that its matching
    puts a region in conflict with another pair. The *disputed* pairs are all those of that region which
    conflict with that pair, and their *rivals* are the pairs that conflict with all of them. No valid
    matching has both kinds, so one branch bans the rivals and the other the disputed pairs. Banning a
    region for all parts at once saves trying it for each of several similar parts in turn.

    If the conflict is over a relation, the branches split one part's regions instead, into those that
    suit the other pair and those that do not. Arc consistency then bans what either half rules out.

    ``matched[part]`` receives the part's region, or -1.
    """
    parts, regions = distances.shape
    allowed, branches, trial = work.allowed[:parts, :regions], work.branches, work.ints[4]
    if len(conditions.relations) > MOST_CONSTRAINED_PARTS:
        least = cheapest_in_a_clique(distances, conditions, matched, work)
        if least == np.inf or least > limit * (1 + 1e-12):
            return np.inf
        if least >= 0 and not _find_conflict(matched, parts, conditions, branches[0]):
            return least if least <= limit else np.inf
    for part in range(parts):
        for region in range(regions):
            allowed[part, region], work.banned_at[part, region] = distances[part, region], _NEVER
    best, depth = np.inf, 0
    while True:
        cost = hungarian(allowed, trial, work.floats, work.ints)
        promising = cost < best and cost <= limit
        if promising and _find_conflict(trial, parts, conditions, branches[depth]):
            if len(conditions.relations):
                _ban_too_dear(allowed, min(best, limit), depth, work)
                _ban_partnerless(allowed, conditions, depth, work)
                if _uses_a_ban(allowed, trial):
                    continue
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
        _ban(distances, conditions, branches[depth - 1], depth, work)
