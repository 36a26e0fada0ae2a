import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from search.engine import METHODS, Match, Plan, Reference, Term, nearest_images, run
from search.engine.phases import WINDOW
from search.engine.threads import THREADS
from search.index import DynRegFile

every_method = pytest.mark.parametrize("method", METHODS)


def scipy_distances(images, query):
    matrices = {oid: cdist(query, vectors) for oid, vectors in images.items()}
    return {oid: matrix[linear_sum_assignment(matrix)].mean() for oid, matrix in matrices.items()}


def assert_ranks(ranking, distances, k):
    """Equal sums of different roots may differ in the last place, so ids are checked through distances."""
    found = [(hit.distance, hit.oid) for hit in ranking]
    assert found == sorted(set(found))
    assert [hit.distance for hit in ranking] == pytest.approx(sorted(distances.values())[:k], rel=1e-12)
    assert [hit.distance for hit in ranking] == pytest.approx(
        [distances[hit.oid] for hit in ranking], rel=1e-12
    )


def indexed(folder, images, dtype="float32", **tables):
    index = DynRegFile.create(folder, np.shape(next(iter(images.values())))[1], dtype=dtype)
    index.add_many(images, images.values(), **tables)
    return index


def plan_for(index, query, penalty=0.0, **options):
    return Plan((Reference((Term(index, query, penalty),)),), **options)


@pytest.fixture(scope="module")
def clustered(tmp_path_factory):
    """Enough images for several threads, and queries like them."""
    rng = np.random.default_rng(1)
    centres = rng.normal(size=(50, 96))

    def draw(regions):
        return (centres[rng.integers(50, size=regions)] + 0.4 * rng.normal(size=(regions, 96))).astype(
            np.float16
        )

    images = {oid: draw(rng.integers(6, 40)) for oid in rng.permutation(3000).tolist()}
    return (
        indexed(tmp_path_factory.mktemp("clustered"), images, "float16"),
        images,
        [draw(n) for n in (1, 3, 10)],
    )


@every_method
def test_it_returns_what_scipy_returns(clustered, method):
    index, images, queries = clustered
    for query in queries:
        distances = scipy_distances(images, query)

        ranking = nearest_images(DynRegFile.open(index.folder), query, method=method)

        assert [hit.oid for hit in ranking] == sorted(distances, key=distances.get)[:20]
        assert_ranks(ranking, distances, 20)
        for hit in ranking:
            assert hit.pairs == tuple(zip(*linear_sum_assignment(cdist(query, images[hit.oid])), strict=True))
        stats = ranking.stats
        assert stats.images == 3000
        assert stats.matchings == 3000 if method == "scan" else 20 <= stats.matchings <= stats.refined < 1500


@every_method
def test_ties_break_by_id(tmp_path, method):
    rng = np.random.default_rng(2)
    vectors = rng.normal(size=(5, 16))
    index = indexed(tmp_path, dict.fromkeys(rng.permutation(500).tolist(), vectors))

    for query in (vectors[:3], rng.normal(size=(7, 16))):
        assert [hit.oid for hit in nearest_images(index, query, 4, method)] == [0, 1, 2, 3]


@every_method
def test_two_dogs_need_two_dogs(tmp_path, method):
    dog, grass = [1.0, 0.0], [0.0, 1.0]
    boxes = np.array([[0, 0, 0.5, 1], [0.5, 0, 1, 1], [0, 0, 1, 1]])
    index = indexed(
        tmp_path,
        {1: [dog, grass, dog], 2: [[1, 0.25], [1, 0.5], grass]},
        spans=[[(0, 1), (1, 2), (0, 2)]] * 2,
        geometry=[np.hstack([boxes, np.ones((3, 3))])] * 2,
    )

    two, one = run(plan_for(index, [dog, [1, 0.5]], method=method))

    assert (two.oid, one.oid) == (2, 1)
    assert two.matches == (
        Match(0, 0, 0, 0.25, (0, 0, 0.5, 1), (0.25,)),
        Match(0, 1, 1, 0.0, (0.5, 0, 1, 1), (0.0,)),
    )


@every_method
@pytest.mark.parametrize(("parts", "distance"), [(6, 5 / 6), (7, 1.0)])
def test_past_six_parts_only_leaves_match(tmp_path, method, parts, distance):
    spans = [*((leaf, leaf + 1) for leaf in range(9)), (0, 2)]
    index = indexed(tmp_path, {1: [[1.0]] * 9 + [[0.0]]}, spans=[spans])

    assert nearest_images(index, np.zeros((parts, 1)), method=method)[0].distance == pytest.approx(distance)


@every_method
def test_more_images_than_the_threads_windows_hold(tmp_path, method):
    count = WINDOW * min(THREADS, 2) + 999
    vectors = np.random.default_rng(3).normal(size=(count, 1, 8)).astype(np.float32)
    index = indexed(tmp_path, dict(enumerate(vectors)))

    ranking = nearest_images(index, vectors[-1], k=10_000, method=method)

    assert_ranks(ranking, dict(enumerate(cdist(vectors[-1], vectors[:, 0])[0])), 10_000)


@every_method
def test_images_and_queries_larger_than_a_block(tmp_path, method):
    rng = np.random.default_rng(4)
    images = {oid: np.float32(rng.normal(size=(n, 5))) for oid, n in enumerate([3, 5000, 1, 256, 4097])}
    index = indexed(tmp_path, images)

    for query in (rng.normal(size=(1, 5)), rng.normal(size=(256, 5))):
        assert_ranks(nearest_images(index, query, 3, method), scipy_distances(images, query), 3)


@every_method
def test_nothing_to_find(tmp_path, clustered, method):
    index, _, [query, *_] = clustered

    assert nearest_images(DynRegFile.create(tmp_path, 96), query, method=method) == []
    assert run(plan_for(index, query, method=method, only=())) == []


@pytest.mark.parametrize(
    ("query", "options", "cause"),
    [
        (np.zeros((1, 95)), {}, "shape"),
        (np.zeros(96), {}, "shape"),
        (np.zeros((0, 96)), {}, "a part"),
        (np.full((1, 96), np.nan), {}, "NaN"),
        (np.full((1, 96), 1e20), {}, "within"),
        (np.zeros((1, 96)), {"k": 0}, "k must"),
        (np.zeros((1, 96)), {"method": "fast"}, "auto, scan, ssa, noa"),
        (np.zeros((1, 96)), {"penalty": -1}, "penalty"),
        (np.zeros((1, 96)), {"only": ["7"]}, "integers"),
    ],
)
def test_bad_plans_are_refused(clustered, query, options, cause):
    with pytest.raises(ValueError, match=cause):
        run(plan_for(clustered[0], query, **options))


def test_searches_run_side_by_side(clustered):
    index, _, queries = clustered
    expected = [nearest_images(index, query) for query in queries]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda query: nearest_images(index, query), queries * 30)) == expected * 30


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_forked_child_can_search(clustered):
    index, _, queries = clustered
    expected = nearest_images(index, queries[2])
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(nearest_images(index, queries[2]) != expected), daemon=True
    )

    child.start()
    child.join(60)

    assert child.exitcode == 0


def test_a_restart_compiles_nothing_and_needs_no_django(clustered, request):
    index, _, queries = clustered
    nearest_images(index, queries[0], method="noa")
    script = f"""
import sys
from numba.core import event
from search.engine import nearest_images
from search.index import DynRegFile
with event.install_recorder("numba:compile") as compiled:
    assert len(nearest_images(DynRegFile.open({str(index.folder)!r}), [[0] * 96], method="noa")) == 20
assert not compiled.buffer and "django" not in sys.modules
"""

    subprocess.run([sys.executable, "-c", script], cwd=request.config.rootpath, check=True)
