import itertools

import numpy as np
import pytest

from search.engine import Relation
from search.engine.conditions import relation_table
from search.matching.conditions import Conditions
from search.matching.constrained import best_matching
from search.matching.workspace import new_workspace

PARTS, REGIONS = 7, 9
PAIRS = list(itertools.combinations(range(PARTS), 2))
MATCHINGS = np.array(list(itertools.permutations(range(REGIONS), PARTS)), np.int8).T.copy()


def solve(distances, boxes, relations, limit=np.inf):
    parts, regions = distances.shape
    spans = np.array([(leaf, leaf + 1) for leaf in range(regions)], np.uint16)
    geometry = np.pad(boxes, [(0, 0), (0, 3)]).astype(np.float32)
    conditions = Conditions(spans.ravel(), geometry.ravel(), relation_table(relations, parts))
    matched = np.empty(parts, np.int64)
    return best_matching(distances, conditions, limit, matched, new_workspace(parts, regions)), matched


@pytest.mark.parametrize(("near", "left"), [(PAIRS, []), (PAIRS[1:], []), (PAIRS, [(2, 5), (5, 1)])])
def test_parts_that_are_all_near_match_as_by_enumeration(near, left):
    relations = [Relation(*pair, "near") for pair in near] + [Relation(*pair, "left_of") for pair in left]
    rng, costs = np.random.default_rng(0), []
    for spread in np.linspace(0.5, 1, 15):
        distances, corners = rng.random((PARTS, REGIONS)), rng.uniform(0, spread, (REGIONS, 2))
        is_near = np.abs(corners[:, None] - corners).max(axis=2) - 0.33 <= 0.1
        valid = MATCHINGS
        for first, second in near:
            valid = valid[:, is_near[valid[first], valid[second]]]
        for first, second in left:
            valid = valid[:, corners[valid[first], 0] < corners[valid[second], 0]]
        sums = np.take_along_axis(distances, valid, axis=1).sum(axis=0)
        boxes = np.hstack([corners, corners + 0.33])

        cost, matched = solve(distances, boxes, relations)
        assert cost == pytest.approx(sums.min(initial=np.inf))
        if len(sums):
            assert matched.tolist() == valid[:, sums.argmin()].tolist()
            assert solve(distances, boxes, relations, limit=cost)[0] == cost
            assert solve(distances, boxes, relations, limit=cost * 0.999)[0] == np.inf
        costs.append(cost)
    assert min(costs) < np.inf == max(costs)


@pytest.mark.parametrize("regions", [63, 64, 65])
def test_the_last_regions_count_however_many_there_are(regions):
    boxes = np.array([(2 * region, 0, 2 * region + 1, 1) for region in range(regions)])
    boxes[-PARTS:] = boxes[-1]
    cost, matched = solve(np.ones((PARTS, regions)), boxes, [Relation(*pair, "near") for pair in PAIRS])
    assert (cost, sorted(matched)) == (PARTS, list(range(regions - PARTS, regions)))
