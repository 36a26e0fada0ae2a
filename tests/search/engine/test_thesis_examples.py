"""The thesis's examples, with answers worked out by hand. They check the brute force too."""

from dataclasses import replace

import numpy as np
import pytest

from search.engine import METHODS, Plan, Reference, Term, run
from search.index import DynRegFile, VAFile
from tests.search.engine import brute_force
from tests.search.engine.brute_force import Regions

# Under the maximum norm, the distance matrix of these points is C_D_E itself, which is figure 3.12.
A_B = [[0, 0.5], [0.2, 0]]
C_D_E = [[0.1, 0.4], [0.2, 0.6], [0.3, 0.8]]


class Desk:
    """Makes indexes, and puts each plan to the brute force and to every method."""

    def __init__(self, folder):
        self.folder, self.stored = folder, {}

    def dynamic(self, images, areas=1):
        index = DynRegFile.create(self.folder / str(len(self.stored)), len(images[1][0]))
        self.stored[index.folder] = records = {}
        for oid, vectors in images.items():
            geometry = np.ones((len(vectors), 7), np.float32)
            geometry[:, brute_force.AREA] = areas
            spans = tuple((leaf, leaf + 1) for leaf in range(len(vectors)))
            records[oid] = Regions(np.float32(vectors), spans, geometry)
        index.add_many(images, images.values(), geometry=[image.geometry for image in records.values()])
        return index

    def static(self, images):
        index = VAFile.create(self.folder / str(len(self.stored)), len(images[1]))
        self.stored[index.folder] = {oid: Regions(np.float32([vector])) for oid, vector in images.items()}
        index.add_many(images, images.values())
        return index

    def check(self, plan, distances):
        """The answer must be ``{oid: distance}``, in that order. Returns each method's first hit."""
        rankings = [run(replace(plan, method=method)) for method in METHODS]
        answers = [[(hit.distance, hit.oid) for hit in ranking] for ranking in rankings]
        for answer in [brute_force.search(plan, self.stored), *answers]:
            assert answer == [(pytest.approx(distance, abs=1e-6), oid) for oid, distance in distances.items()]
        return [ranking[0] for ranking in rankings]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.mark.parametrize(("metric", "plain", "weighted"), [("l1", 19, 70), ("l2", 13, 50), ("linf", 12, 40)])
def test_the_norms_of_table_2_1(desk, metric, plain, weighted):
    term = Term(desk.static({1: [4, -3, 13]}), [[1, 1, 1]], metric=metric)

    desk.check(Plan((Reference((term,)),)), {1: plain})
    desk.check(Plan((Reference((replace(term, dim_weights=[2, 2, 0], scale=5),)),)), {1: weighted})


@pytest.mark.parametrize(
    ("matcher", "distance", "pairs"),
    [
        ("hungarian", 0.6 / 2, ((0, 1), (1, 0))),  # Figure 3.12.
        ("lower_bound", 0.5 / 2, ((0, 0), (1, 0))),  # Figure 3.13.
        ("upper_bound", 0.7 / 2, ((0, 0), (1, 1))),  # Figure 3.14.
        ("best", 0.5 / 2, ((0, 0), (1, 0))),
        ("irm", 0.1 / 3 + 0.2 / 6 + 0.6 / 6 + 0.8 / 3, ((0, 0), (1, 2))),
        ("irm_area", 0.5 * 0.1 + 0.25 * 0.2 + 0.05 * 0.6 + 0.2 * 0.8, ((0, 0), (1, 2))),
    ],
)
def test_figure_3_12(desk, matcher, distance, pairs):
    term = Term(desk.dynamic({1: C_D_E}, areas=[0.5, 0.3, 0.2]), A_B, penalty=9, metric="linf")

    hits = desk.check(Plan((Reference((term,), areas=[0.3, 0.1]),), matcher=matcher), {1: distance})

    for hit in hits:
        assert hit.pairs == pairs
        assert [match.distance for match in hit.matches] == pytest.approx([C_D_E[r][p] for p, r in pairs])


@pytest.mark.parametrize(
    ("matcher", "penalised", "plain"),
    [
        ("hungarian", (0.6 + 9) / 3, 0.6 / 2),
        ("lower_bound", (0.3 + 9) / 3, 0.3 / 2),
        ("upper_bound", (0.7 + 9) / 3, 0.7 / 2),
        ("best", 0.6 / 3, 0.6 / 3),
        ("irm", 1.3 / 3, 1.3 / 3),
    ],
)
def test_figure_3_12_with_fewer_regions_than_parts(desk, matcher, penalised, plain):
    plan = Plan((Reference((Term(desk.dynamic({1: A_B}), C_D_E, 9, metric="linf"),)),), matcher=matcher)

    desk.check(plan, {1: penalised})
    desk.check(replace(plan, use_penalty=False), {1: plain})


@pytest.mark.parametrize(
    ("combine", "distance", "cells"),
    [
        ("weighted_average", 0.5 * 2 + 0.5 * 2.5, [0.6 * 1 + 0.4 * 4, 0.6 * 2 + 0.4 * 4]),
        ("average", (2 + 2 * 2.75) / 3, [2.5, 3]),
        ("and", 4, [4, 4]),
        ("or", 0, [0, 0]),
    ],
)
def test_the_weights_of_3_4_2(desk, combine, distance, cells):
    """Alone, the two dynamic features would choose opposite matchings."""
    terms = (
        Term(desk.static({1: [2]}), [[0]], weight=0.5),
        Term(desk.dynamic({1: [[1], [8]]}), [[0], [10]], weight=0.3),  # [[1, 8], [9, 2]]
        Term(desk.dynamic({1: [[4], [0]]}), [[0], [4]], weight=0.2),  # [[4, 0], [0, 4]]
    )

    for hit in desk.check(Plan((Reference(terms, combine=combine),)), {1: distance}):
        assert [match.distance for match in hit.matches] == pytest.approx(cells)


def test_the_red_cars_of_3_4_3(desk):
    """A pseudo image of two cars wants two cars. Two references are content with one."""
    road, car, other_car = [10], [0], [1]
    index = desk.dynamic({1: [car, road], 2: [[-1], [3], road]})
    references = Reference((Term(index, [car]),), weight=3), Reference((Term(index, [other_car]),))

    desk.check(Plan((Reference((Term(index, [car, other_car]),)),)), {2: 1.5, 1: 4.5})
    desk.check(Plan(references, combine="and"), {1: 1, 2: 2})
    desk.check(Plan(references, combine="or"), {1: 0, 2: 1})
    desk.check(Plan(references, combine="average"), {1: 0.5, 2: 1.5})
    desk.check(Plan(references, combine="weighted_average"), {1: 0.25, 2: 1.25})


def test_irm_cannot_count_the_houses_of_3_3_1(desk):
    house = [5]
    references = (Reference((Term(desk.dynamic({1: [house], 2: [house, house]}), [house, house], 4),)),)

    desk.check(Plan(references, matcher="irm"), {1: 0, 2: 0})
    desk.check(Plan(references, matcher="hungarian"), {2: 0, 1: 2})
