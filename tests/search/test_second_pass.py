import numpy as np
import pytest

from search import engine, second_pass
from search.expansion import KEPT, TEACHERS, behind_kept, expanded
from search.index import DynRegFile

IMAGES, KIND = 120, 40


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.fixture(scope="module")
def vectors():
    """Region 0 of the first images shows one kind of thing. Each other region is like nothing."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(IMAGES, 3, 64))
    vectors[:KIND, 0] += 0.75 * rng.normal(size=64)
    return unit(vectors).astype(np.float32)


def indexed(folder, vectors):
    index = DynRegFile.create(folder, dim=vectors.shape[2])
    index.add_many(range(len(vectors)), list(vectors))
    return index


@pytest.fixture(scope="module")
def index(tmp_path_factory, vectors):
    return indexed(tmp_path_factory.mktemp("second") / "index", vectors)


def plan(index, query, **fields):
    return engine.Plan((engine.Reference((engine.Term(index, query[None]),)),), **{"k": IMAGES} | fields)


def pairs(ranking):
    return [(hit.oid, hit.distance) for hit in ranking]


def twice(index, query, absent=(), **fields):
    return pairs(second_pass.run(list(absent), plan(index, query, **fields)))


def test_it_finds_more_of_the_kind(index, vectors):
    def found(search):
        return sum(oid < KIND for query in vectors[:KIND, 0] for oid, _ in search(query)[:KIND])

    plain = found(lambda query: pairs(engine.run(plan(index, query))))
    assert found(lambda query: twice(index, query)) > plain + KIND


@pytest.mark.parametrize("image", [0, IMAGES - 1])
def test_the_best_hits_stay_as_they_are_whether_or_not_there_are_more(index, vectors, image):
    plain, ranking = pairs(engine.run(plan(index, vectors[image, 0]))), twice(index, vectors[image, 0])
    assert ranking[:KEPT] == plain[:KEPT]
    assert ranking[0] == (image, 0)
    assert ranking != plain
    assert sorted(oid for oid, _ in ranking) == list(range(IMAGES))
    assert ranking == sorted(ranking, key=lambda hit: hit[1])


@pytest.mark.parametrize("method", ["scan", "ssa", "noa"])
@pytest.mark.parametrize("k", [1, KEPT, KEPT + 1, 30])
def test_every_k_and_method_gives_a_slice_of_one_ranking(index, vectors, k, method):
    assert twice(index, vectors[3, 0], k=k, method=method) == twice(index, vectors[3, 0])[:k]


@pytest.mark.parametrize(
    ("fields", "passing"),
    [
        ({"only": range(0, IMAGES, 3)}, range(0, IMAGES, 3)),
        ({"only": [3]}, [3]),
        ({"only": []}, []),
        ({"exclude": range(25)}, range(25, IMAGES)),
        ({"positions": (5, 50)}, range(5, 50)),
    ],
)
def test_filters_choose_among_the_hits_and_change_no_distance(index, vectors, fields, passing):
    ranking = second_pass.run([], plan(index, vectors[3, 0], **fields))
    assert pairs(ranking) == [hit for hit in twice(index, vectors[3, 0]) if hit[0] in passing]
    assert ranking.stats.images == len(passing)


def test_absent_images_teach_nothing(index, vectors, tmp_path):
    newer = range(20, IMAGES)
    before = twice(indexed(tmp_path / "older", vectors[:20]), vectors[3, 0])
    assert twice(index, vectors[3, 0], absent=newer, exclude=newer) == before


def test_a_collection_of_ten_is_searched_once(vectors, tmp_path):
    ten = indexed(tmp_path / "ten", vectors[:10])
    assert twice(ten, vectors[3, 0]) == pairs(engine.run(plan(ten, vectors[3, 0])))


def test_near_duplicates_stay_ahead_however_many_they_are(vectors, tmp_path):
    copies = unit(vectors[3] + 0.01 * np.random.default_rng(1).normal(size=(25, 3, 64))).astype(np.float32)
    burst = indexed(tmp_path / "burst", np.concatenate([copies, vectors[4:]]))
    ranking = twice(burst, copies[0, 2])
    assert ranking == pairs(engine.run(plan(burst, copies[0, 2])))
    assert {oid for oid, _ in ranking[:25]} == set(range(25))
    assert ranking[24][1] < 0.3 < 1 < ranking[25][1]


def test_a_burst_teaches_as_much_as_one_photo():
    query, match, photo = np.eye(3)
    moved = expanded(query, np.tile(match, (TEACHERS, 1)), np.tile(photo, (TEACHERS, 1)))
    assert moved == pytest.approx(unit(np.array([TEACHERS, 2, 2])))


def test_distances_join_the_first_pass_and_unrelated_ones_stay():
    first = np.linspace(0, 1.1, TEACHERS)
    assert behind_kept([0, 0.6, 2**0.5, 1.7], first, anchor=0.6) == pytest.approx([0.9, 1.0, 2**0.5, 1.7])
