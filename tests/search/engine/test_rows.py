import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from search.engine import nearest_rows
from search.index import DynRegFile, VAFile
from tests.search.engine.generators import KINDS, Collection, pick, random_filters

ORDERS = {"l1": 1, "l2": 2, "linf": np.inf}


def brute_force(stored, vector, metric="l1", only=None, exclude=(), positions=(0, None)):
    """(distance, oid, region) for every row that passes the filters, in order."""
    oids = [o for o in sorted(stored)[slice(*positions)] if o not in exclude and (only is None or o in only)]
    return sorted(
        (distance, oid, region)
        for oid in oids
        for region, distance in enumerate(
            np.linalg.norm(stored[oid].astype(np.float64) - vector, ORDERS[metric], axis=1).tolist()
        )
    )


def listed(rows):
    return list(zip(rows.distances.tolist(), rows.oids.tolist(), rows.regions.tolist(), strict=True))


def build(folder, stored, **options):
    index = DynRegFile.create(folder, next(iter(stored.values())).shape[1], **options)
    index.add_many(stored, stored.values())
    return index


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32))
def test_it_agrees_with_brute_force_after_any_changes(tmp_path_factory, kind, seed):
    rng = np.random.default_rng(seed)
    collection = Collection(tmp_path_factory.mktemp("rows"), rng, kind, [pick(rng, [1, 7, 42, 130])], [9])
    for _ in range(3):
        collection.change(rng, rng.choice(150, 50, replace=False).tolist(), rng.choice(150, 15).tolist())
        for index in collection.indexes:
            stored = {oid: image.vectors for oid, image in collection.stored[index.folder].items()}
            [vector], metric = collection.vectors(rng, index, 1), pick(rng, ORDERS)
            k, filters = pick(rng, [1, 2, 10, 100, 100_000]), random_filters(rng, collection)
            expected = brute_force(stored, vector, metric, **filters)
            rows = nearest_rows(index, vector, k, metric=metric, **filters)
            found, truth = listed(rows), {(oid, region): distance for distance, oid, region in expected}
            # Sums in another order round differently, so near ties may come either way.
            assert_allclose(rows.distances, [row[0] for row in expected[:k]], rtol=1e-12)
            assert_allclose(rows.distances, [truth[row[1:]] for row in found], rtol=1e-12)
            assert found == sorted(set(found))
            assert rows.stats.rows == len(expected)
            for (_, oid, region), box in zip(found, rows.boxes, strict=True):
                assert_array_equal(box, index.get(oid).geometry[region, :4])


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    """Enough rows for several threads. Whole numbers that drift from row to row, so ties are exact."""
    rng = np.random.default_rng(0)
    spread = np.tile([40, 3], 21)

    def image():
        steps = rng.normal(size=(rng.integers(1, 1600), 42)) * pick(rng, [0, 0.03, 0.03, 0.1])
        return np.rint(spread * (pick(rng, [0, 1, 1]) * rng.normal(size=42) + steps.cumsum(axis=0)))

    stored = {oid: image() for oid in rng.permutation(200).tolist()}
    index = build(tmp_path_factory.mktemp("windows"), stored)
    changed = {oid: image() for oid in (250, 3, 120)}
    index.add_many(changed, changed.values(), delete=range(40, 60))
    return index, {oid: rows for oid, rows in (stored | changed).items() if not 40 <= oid < 60}


@pytest.mark.parametrize("metric", ORDERS)
@pytest.mark.parametrize("filters", [{}, {"exclude": range(0, 200, 3), "positions": (5, 170)}])
def test_ties_go_to_the_least_id_and_region(windows, metric, filters):
    index, stored = windows
    for vector in (np.zeros(42), stored[120][0] + 1):
        expected = brute_force(stored, vector, metric, **filters)
        for k in (1, 17, 1000, 5000, 100_000):
            assert listed(nearest_rows(index, vector, k, metric=metric, **filters)) == expected[:k]


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=5, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32))
def test_extents_lose_no_row(tmp_path_factory, kind, seed):
    """Long runs of one vector make extents as tight as rounding allows."""
    rng, (dtype, _, draw) = np.random.default_rng(seed), KINDS[kind]
    common = draw(rng, (30, pick(rng, [1, 3, 42, 130]))).astype(dtype)
    stored = {oid: rng.choice(common, 5).repeat(rng.integers(13, 90, 5), axis=0) for oid in range(12, 0, -1)}
    index = build(tmp_path_factory.mktemp("extents"), stored, dtype=dtype)
    for metric in ORDERS:
        for vector in (common[0], draw(rng, (1, index.dim))[0]):
            k, exclude = pick(rng, [1, 20, 300]), rng.choice(13, 3).tolist()
            expected = brute_force(stored, vector, metric, exclude=exclude)
            everything = listed(nearest_rows(index, vector, 10**6, metric=metric, exclude=exclude))
            assert_allclose([row[0] for row in everything], [row[0] for row in expected], rtol=1e-12)
            assert listed(nearest_rows(index, vector, k, metric=metric, exclude=exclude)) == everything[:k]


def test_a_large_collection_with_many_holes(tmp_path):
    """More rows, and more stretches between deleted images, than a thread looks at in one go."""
    values = np.random.default_rng(1).integers(0, 10**6, (3000, 1, 1)) + np.arange(800.0)[:, None]
    index = build(tmp_path, dict(enumerate(values)))
    for gone in ([], range(0, 3000, 3)):
        index.delete(gone)
        distances = np.abs(values - 5e5)[..., 0]
        distances[list(gone)] = np.inf
        for only in (range(3000), range(0, 3000, 2)):
            best = np.argsort(distances[only], axis=None, kind="stable")[:3000]
            rows = nearest_rows(index, [5e5], 3000, only=only)
            assert_array_equal(rows.oids // only.step * 800 + rows.regions, best)


def test_few_vectors_are_read(windows):
    index, stored = windows
    stats = nearest_rows(index, stored[120][0], 100).stats
    assert (stats.images, stats.rows) == (len(stored), sum(map(len, stored.values())))
    assert 100 <= stats.measured <= stats.bounded < stats.rows / 4


def test_an_image_may_have_the_most_regions(tmp_path):
    stored = {oid: np.arange(65535.0)[:, None] for oid in (2**62, -5)}
    rows = nearest_rows(build(tmp_path, stored), [70000], 3)
    assert listed(rows) == [(4466, -5, 65534), (4466, 2**62, 65534), (4467, -5, 65533)]


def test_nothing_to_search_gives_no_rows(tmp_path, windows):
    for index, only in ((VAFile.create(tmp_path, 42), None), (windows[0], [])):
        rows = nearest_rows(index, np.zeros(42), 5, only=only)
        assert (len(rows), rows.boxes.shape) == (0, (0, 4))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": 0}, "k must be 1 or more"),
        ({"vector": np.zeros((2, 42))}, r"shape \(42,\)"),
        ({"vector": np.zeros(41)}, r"shape \(42,\)"),
        ({"vector": np.full(42, np.nan)}, "NaN"),
        ({"metric": "cosine"}, "metric must be one of"),
    ],
)
def test_bad_input_is_refused(windows, change, message):
    with pytest.raises(ValueError, match=message):
        nearest_rows(windows[0], **{"vector": np.zeros(42), "k": 5} | change)
