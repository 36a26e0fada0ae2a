"""Matching by trying everything, and region trees to try it on."""

import itertools
import math

import numpy as np


def tree_spans(rng, leaves):
    """The spans of a random binary tree: its leaves, then its inner nodes."""
    open_nodes = [(leaf, leaf + 1) for leaf in range(leaves)]
    spans = list(open_nodes)
    while len(open_nodes) > 1:
        i = rng.integers(len(open_nodes) - 1)
        open_nodes[i : i + 2] = [(open_nodes[i][0], open_nodes[i + 1][1])]
        spans.append(open_nodes[i])
    return np.array(spans, np.uint16)


def overlap(spans, regions):
    leaves = [leaf for region in regions for leaf in range(*spans[region])]
    return len(set(leaves)) < len(leaves)


def cheapest_by_enumeration(distances, spans):
    """The least cost of min(parts, leaves) pairs, no two of which share a part or a leaf."""
    parts, regions = distances.shape
    pairs = min(parts, int(spans.max()))
    rows, spans = distances.tolist(), spans.tolist()
    return min(
        math.fsum(rows[part][region] for part, region in zip(its_parts, its_regions, strict=True))
        for its_regions in itertools.combinations(range(regions), pairs)
        if not overlap(spans, its_regions)
        for its_parts in itertools.permutations(range(parts), pairs)
    )
