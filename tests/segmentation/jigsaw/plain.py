"""The paper's formulas in plain NumPy."""

import numpy as np


def signature(window, weights=None):
    side = len(window)
    weights = np.ones((side, side)) if weights is None else weights
    y, x = np.indices((side, side))
    upper, left = y < side // 2, x < side // 2
    diagonals = [abs(y - x) <= side / 8, abs(y + x - (side - 1)) <= side / 8]
    numbers = []
    for region in [y >= 0, *diagonals, upper & left, upper & ~left, ~upper & left, ~upper & ~left]:
        for values in window[region].astype(float).T:
            mean = np.average(values, weights=weights[region])
            numbers += [mean, np.sqrt(np.average((values - mean) ** 2, weights=weights[region]))]
    return np.array(numbers)


def idm(query, fvm, top, left, radius):
    y, x = np.indices(query.weights.shape)
    distances = []
    for dy in range(-radius, radius + 1):
        for dx in range(-radius, radius + 1):
            rows = np.clip(top + query.top + y + dy, 0, fvm.shape[0] - 1)
            columns = np.clip(left + query.left + x + dx, 0, fvm.shape[1] - 1)
            distances.append(np.linalg.norm(query.fvm.astype(float) - fvm[rows, columns], axis=-1))
    return np.average(np.min(distances, axis=0), weights=query.weights)


def in_blocks(box, fvm):
    """A window's top, left and side."""
    rows, columns, _ = fvm.shape
    x0, y0, x1, y1 = (round(float(edge)) for edge in box * [columns, rows, columns, rows])
    assert x1 - x0 == y1 - y0
    return y0, x0, x1 - x0
