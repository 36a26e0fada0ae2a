"""The Hungarian algorithm (thesis 3.3.2), by shortest augmenting paths."""

import numpy as np
from numpy.typing import NDArray

from search.index.jit import kernel


@kernel
def hungarian(distances: NDArray, matched: NDArray, floats: NDArray, ints: NDArray) -> float:
    """The cost of the cheapest one-to-one matching of min(parts, regions) pairs.

    ``matched[part]`` receives the part's region, or -1. An infinite distance bans its pair, and the
    cost is infinite if that leaves no matching. ``floats`` and ``ints`` come from a Workspace.
    """
    parts, regions = distances.shape
    transposed = parts > regions
    costs = distances.T if transposed else distances
    rows, columns = costs.shape
    column_of, row_of = ints[0], ints[1]
    for i in range(columns):
        column_of[i] = row_of[i] = -1
        floats[0, i] = floats[1, i] = 0.0
    for row in range(rows):
        if not _augment(costs, row, floats, ints):
            return np.inf
    total = 0.0
    for part in range(parts):
        matched[part] = row_of[part] if transposed else column_of[part]
        if matched[part] >= 0:
            total += distances[part, matched[part]]
    return total


@kernel
def _augment(costs: NDArray, start: int, floats: NDArray, ints: NDArray) -> bool:
    """Match one more row, along the cheapest alternating path from it to a free column (Dijkstra)."""
    row_price, column_price, path_cost = floats[0], floats[1], floats[2]
    column_of, row_of, came_from, queue = ints[0], ints[1], ints[2], ints[3]
    columns = waiting = costs.shape[1]
    for column in range(columns):
        path_cost[column], queue[column] = np.inf, column

    row, column, reached = start, -1, 0.0
    while row >= 0:
        base, nearest, reached = reached - row_price[row], -1, np.inf
        for place in range(waiting):
            column = queue[place]
            cost = base + costs[row, column] - column_price[column]
            if cost < path_cost[column]:
                path_cost[column], came_from[column] = cost, row
            if path_cost[column] < reached:
                nearest, reached = place, path_cost[column]
        if nearest < 0:
            return False
        waiting -= 1
        column = queue[nearest]
        queue[nearest], queue[waiting] = queue[waiting], column
        row = row_of[column]

    row_price[start] += reached
    for place in range(waiting + 1, columns):
        passed = queue[place]
        row_price[row_of[passed]] += reached - path_cost[passed]
        column_price[passed] -= reached - path_cost[passed]
    while column >= 0:
        row = row_of[column] = came_from[column]
        column_of[row], column = column, column_of[row]
    return True
