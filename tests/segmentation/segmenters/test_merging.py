import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from segmentation.segmenters.merging import SIZE_POWER, boundaries, merge_order


def plain_merge_order(vectors, sizes, pairs, lengths, contrasts):
    """Price every pair of regions from their members at every step."""

    def cost(one, other):
        a, b = regions[one], regions[other]
        between = np.isin(pairs, a).any(axis=1) & np.isin(pairs, b).any(axis=1)
        if not between.any():
            return np.inf
        gap = np.average(vectors[a], 0, sizes[a]) - np.average(vectors[b], 0, sizes[b])
        size = 1 / (1 / sizes[a].sum() + 1 / sizes[b].sum())
        return size**SIZE_POWER * (gap @ gap) * np.average(contrasts[between], 0, lengths[between])

    regions = {region: [region] for region in range(len(sizes))}
    for merged in range(len(sizes), 2 * len(sizes) - 1):
        one, other = min(itertools.combinations(regions, 2), key=lambda pair: cost(*pair))
        regions[merged] = regions.pop(one) + regions.pop(other)
        yield [one, other]


def test_neighbours_share_an_edge_and_not_just_a_corner():
    pairs, lengths = boundaries(np.array([[0, 0, 1], [2, 2, 3]], np.int32), 4)
    assert pairs.tolist() == [[0, 1], [0, 2], [1, 3], [2, 3]]
    assert lengths.tolist() == [1, 2, 1, 1]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 14))
def test_it_agrees_with_pricing_every_pair_at_every_step(seed, n):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(20, dtype=np.int32) % n).reshape(4, 5)
    pairs, lengths = boundaries(labels, n)
    arguments = rng.random((n, 5)), rng.uniform(1, 50, n), pairs, lengths, rng.uniform(1, 9, len(pairs))
    assert np.sort(merge_order(*arguments)).tolist() == list(plain_merge_order(*arguments))
