"""Matchers that never take a choice back: the thesis's two bounds (3.5.3), and best match."""

import numpy as np
from numpy.typing import NDArray

from search.index.jit import kernel
from search.matching.conditions import apart


@kernel
def nearest_regions(distances: NDArray, pairs: int, matched: NDArray) -> float:
    """Each part takes its nearest region, shared or not, and the ``pairs`` nearest count (algorithm 3.6)."""
    parts, regions = distances.shape
    for part in range(parts):
        nearest = 0
        for region in range(1, regions):
            nearest = region if distances[part, region] < distances[part, nearest] else nearest
        matched[part] = nearest
    for _ in range(parts - pairs):
        farthest, greatest = -1, -1.0
        for part in range(parts):
            if matched[part] >= 0 and distances[part, matched[part]] >= greatest:
                farthest, greatest = part, distances[part, matched[part]]
        matched[farthest] = -1
    total = 0.0
    for part in range(parts):
        if matched[part] >= 0:
            total += distances[part, matched[part]]
    return total


@kernel
def parts_in_turn(distances: NDArray, spans: NDArray, leaves: int, matched: NDArray) -> float:
    """Each part takes its nearest free region that leaves a leaf for each part to come (algorithm 3.7)."""
    parts, regions = distances.shape
    total, spare = 0.0, np.int64(leaves - parts)
    for part in range(parts):
        least, extra = np.inf, np.int64(0)
        for region in range(regions):
            its_extra = np.int64(spans[2 * region + 1]) - np.int64(spans[2 * region]) - 1
            if distances[part, region] >= least or its_extra > spare:
                continue
            for other in range(part):
                if not apart(spans, region, matched[other]):
                    break
            else:
                least, extra, matched[part] = distances[part, region], its_extra, region
        total, spare = total + least, spare - extra
    return total


@kernel
def leaves_in_turn(distances: NDArray, matched: NDArray) -> float:
    """The same for more parts than leaves: each leaf takes its nearest free part."""
    parts, leaves = distances.shape
    for part in range(parts):
        matched[part] = -1
    total = 0.0
    for leaf in range(leaves):
        least, nearest = np.inf, -1
        for part in range(parts):
            if matched[part] < 0 and distances[part, leaf] < least:
                least, nearest = distances[part, leaf], part
        total, matched[nearest] = total + least, leaf
    return total


@kernel
def maxima_bound(distances: NDArray) -> float:
    """An upper bound on any one-to-one matching: the shorter side's greatest distances."""
    costs = distances.T if distances.shape[0] > distances.shape[1] else distances
    total = 0.0
    for row in range(costs.shape[0]):
        greatest = 0.0
        for column in range(costs.shape[1]):
            greatest = max(greatest, costs[row, column])
        total += greatest
    return total
