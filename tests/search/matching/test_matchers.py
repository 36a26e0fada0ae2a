import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from search.matching.bounds import LANES, greedy_bound, minima_bound, reduction_bound
from search.matching.conditions import Conditions
from search.matching.constrained import best_matching
from search.matching.hungarian import hungarian
from search.matching.workspace import new_workspace
from tests.search.matching.oracles import cheapest_by_enumeration, overlap, tree_spans

examples = settings(max_examples=200, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32)
FIGURE_3_12 = np.array([[0.1, 0.4], [0.2, 0.6], [0.3, 0.8]]).T


def random_matrix(rng, parts, regions, ties):
    return rng.integers(0, 3, (parts, regions)) / 4 if ties else rng.random((parts, regions))


def disjoint(regions):
    return np.array([(leaf, leaf + 1) for leaf in range(regions)], np.uint16)


def only_apart(spans):
    return Conditions(spans.ravel(), np.empty(0, np.float32), np.empty((0, 0), np.int64))


def solve(distances):
    work, matched = new_workspace(*distances.shape), np.empty(len(distances), np.int64)
    return hungarian(np.ascontiguousarray(distances), matched, work.floats, work.ints), matched


def solve_apart(distances, spans, limit=np.inf):
    matched = np.empty(len(distances), np.int64)
    return best_matching(
        distances, only_apart(spans), limit, matched, new_workspace(*distances.shape)
    ), matched


def bounds(distances, spans):
    parts, regions = distances.shape
    distances, work = np.ascontiguousarray(distances), new_workspace(parts, regions)
    block = np.zeros((parts, 3 + regions + LANES), np.float32)
    block[:, 3 : 3 + regions] = distances
    return (
        minima_bound(block, parts, 3, regions),
        reduction_bound(distances, work.floats),
        greedy_bound(distances, only_apart(spans), work.allowed),
    )


def test_figure_3_12():
    cost, matched = solve(FIGURE_3_12)

    assert cost == pytest.approx(0.6)
    assert matched.tolist() == [1, 0]
    assert bounds(FIGURE_3_12, disjoint(3)) == pytest.approx((0.5, 0.6, 0.7))


@examples
@given(seeds, st.integers(1, 12), st.integers(1, 40), st.booleans())
def test_hungarian_agrees_with_scipy_and_lies_between_the_bounds(seed, parts, regions, ties):
    distances = random_matrix(np.random.default_rng(seed), parts, regions, ties)

    cost, matched = solve(distances)
    minima, reduction, greedy = bounds(distances, disjoint(regions))

    [its_parts] = np.nonzero(matched >= 0)
    assert cost == pytest.approx(distances[linear_sum_assignment(distances)].sum(), abs=1e-12)
    assert cost == pytest.approx(distances[its_parts, matched[its_parts]].sum(), abs=1e-12)
    assert len(set(matched[its_parts])) == len(its_parts) == min(parts, regions)
    assert minima == pytest.approx(distances.min(axis=int(parts <= regions)).sum(), abs=1e-6)
    assert minima - 1e-6 <= reduction <= cost + 1e-12 <= greedy + 2e-12


def test_banned_pairs_can_leave_no_matching():
    assert solve(np.array([[1.0, np.inf], [2.0, np.inf]]))[0] == np.inf


@examples
@given(seeds, st.integers(1, 5), st.integers(0, 3), st.booleans(), st.booleans())
def test_branch_and_bound_agrees_with_enumeration(seed, parts, spare_leaves, ties, alike):
    rng = np.random.default_rng(seed)
    spans = tree_spans(rng, parts + spare_leaves)
    # Large regions are made attractive, so that the Hungarian algorithm's choices overlap.
    distances = random_matrix(rng, parts, len(spans), ties) + 0.5 * (spans[:, 1] - spans[:, 0] == 1)
    if alike:
        distances[1:] = distances[0]

    cost, matched = solve_apart(distances, spans)

    assert cost == pytest.approx(cheapest_by_enumeration(distances, spans), abs=1e-12)
    assert cost == pytest.approx(distances[range(parts), matched].sum(), abs=1e-12)
    assert not overlap(spans, matched)
    assert cost <= bounds(distances, spans)[2] + 1e-12
    assert solve_apart(distances, spans, limit=cost)[0] == cost
    assert solve_apart(distances, spans, limit=cost - 1e-9)[0] == np.inf
