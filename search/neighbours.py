"""Finds, without labels, pairs of regions that probably show the same kind of thing."""

import numpy as np
from numpy.typing import NDArray

NEIGHBOURS = 10  # For each anchor, from as many other images.
_ANCHORS_AN_IMAGE = 2
_MOST_ANCHORS = 2_000
_AXES = 96  # The leading ones tell neighbours as well as all do, in a quarter of the time.
_ANCHORS_A_STEP = 128


def neighbour_pairs(
    rows: NDArray[np.float32], counts: list[int]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Seeded anchors among the (n, dim) unit rows, each paired with its nearest rows in other images.

    `counts` says how many rows each image has. There must be more than `NEIGHBOURS` images.
    """
    some = rows[:: max(len(rows) // 10_000, 1)]
    short = rows @ np.linalg.eigh(some.T @ some)[1][:, -_AXES:]
    short /= np.maximum(np.linalg.norm(short, axis=1, keepdims=True), np.float32(1e-12))
    starts, owners = np.cumsum([0, *counts[:-1]]), np.repeat(np.arange(len(counts)), counts)
    rows_of = starts[:, None] + np.arange(max(counts)) % np.array(counts)[:, None]  # Padded with repeats.

    anchors = np.random.default_rng(0).permutation(len(rows))[: _ANCHORS_AN_IMAGE * len(counts)][
        :_MOST_ANCHORS
    ]
    neighbours = []
    for step in np.array_split(anchors, len(anchors) // _ANCHORS_A_STEP + 1):
        cosines, each = short[step] @ short.T, np.arange(len(step))
        best = np.maximum.reduceat(cosines, starts, axis=1)
        best[each, owners[step]] = -np.inf
        candidates = rows_of[np.argpartition(-best, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]]
        nearest = cosines[each[:, None, None], candidates].argmax(axis=2, keepdims=True)
        neighbours.append(np.take_along_axis(candidates, nearest, axis=2).ravel())
    return anchors.repeat(NEIGHBOURS), np.concatenate(neighbours)
