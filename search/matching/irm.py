"""Integrated region matching (thesis 3.3.1): parts and regions share out their significance.

``significances[0]`` has the parts' and ``significances[1]`` the regions'. Each side sums to one.
"""

import numpy as np
from numpy.typing import NDArray

from search.index.jit import kernel


@kernel
def irm(
    distances: NDArray, significances: NDArray, matched: NDArray, floats: NDArray, ints: NDArray
) -> float:
    """The nearest pair first, each takes what significance both its sides have left (algorithm 3.1).

    This uses ``significances`` up. ``matched[part]`` receives the region of the part's largest credit.
    """
    parts = len(distances)
    of_part, of_region, largest, nearest = significances[0], significances[1], floats[0], ints[0]
    for part in range(parts):
        matched[part], nearest[part], largest[part] = -1, -1, 0.0
    total = 0.0
    while True:
        least, chosen = np.inf, -1
        for part in range(parts):
            if of_part[part] <= 0:
                continue
            if nearest[part] < 0 or of_region[nearest[part]] <= 0:
                nearest[part] = _nearest_with_significance(distances, part, of_region)
            if nearest[part] >= 0 and distances[part, nearest[part]] < least:
                least, chosen = distances[part, nearest[part]], part
        if chosen < 0:
            return total
        region = nearest[chosen]
        credit = min(of_part[chosen], of_region[region])
        of_part[chosen] -= credit
        of_region[region] -= credit
        total += credit * least
        if credit > largest[chosen] * (1 + 1e-9):  # Of credits that differ only by rounding, the nearer wins.
            largest[chosen], matched[chosen] = credit, region


@kernel
def _nearest_with_significance(distances: NDArray, part: int, of_region: NDArray) -> int:
    least, nearest = np.inf, -1
    for region in range(distances.shape[1]):
        if of_region[region] > 0 and distances[part, region] < least:
            least, nearest = distances[part, region], region
    return nearest


@kernel
def irm_bound(distances: NDArray, significances: NDArray, side: float, floats: NDArray) -> float:
    """A lower (``side`` -1) or upper (1) bound on every way of sharing out the significances.

    IRM is greedy, so it may grow when a distance falls, and running it on bounds would bound nothing.
    This weighs each row's extreme, then each column's extreme of what the rows leave over.
    """
    parts, regions = distances.shape
    left_over, total = floats[0], 0.0
    for region in range(regions):
        left_over[region] = -np.inf
    for part in range(parts):
        extreme = -np.inf
        for region in range(regions):
            extreme = max(extreme, side * distances[part, region])
        total += significances[0, part] * extreme
        for region in range(regions):
            left_over[region] = max(left_over[region], side * distances[part, region] - extreme)
    rounding = 1e-12 * abs(total)  # An upper bound is a difference, which may be far less than its terms.
    for region in range(regions):
        total += significances[1, region] * left_over[region]
    return side * (total + rounding)
