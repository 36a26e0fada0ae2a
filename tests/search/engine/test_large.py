"""What only long sweeps and large indexes do: tightening single groups, and fetching candidates."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import synthetic
from search.engine import Plan, Reference, Term, run, strategies

IMAGES = 6000


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    rng = np.random.default_rng(1)
    index = synthetic.build(tmp_path_factory.mktemp("large"), synthetic.clustered_trees(rng), IMAGES)
    index.add_many([5, IMAGES], rng.normal(0, 0.05, (2, 7, 384)), delete=range(7, IMAGES, 11))
    parts = [photo.vectors[3] for photo in itertools.islice(synthetic.clustered_trees(rng), 3)]
    parts = np.array([*parts, *rng.normal(0, 0.05, (2, 384))])
    distances = {
        entry.oid: np.linalg.norm(entry.vectors.astype(float)[:, None] - parts, axis=2).min(axis=0)
        for entry in index
    }
    return index, parts, np.array(list(distances)), np.array(list(distances.values())).T


@pytest.mark.parametrize("scale", [1, 0.01, 30])
@pytest.mark.parametrize("is_large", [False, True])
def test_one_part_equals_brute_force(collection, monkeypatch, is_large, scale):
    index, parts, oids, distances = collection
    if is_large:
        monkeypatch.setattr(strategies, "_MOST_BYTES_CACHED", 0)
    for (part, its), k in itertools.product(zip(parts, distances, strict=True), (1, 20)):
        hits = run(Plan((Reference((Term(index, part[None], scale=scale),)),), k=k))
        assert hits.stats.method == ("noa" if is_large else "ssa")
        assert [hit.oid for hit in hits] == oids[np.argsort(its)[:k]].tolist()
        assert_allclose([hit.distance for hit in hits], scale * np.sort(its)[:k])


def test_candidates_are_fetched_from_every_index(collection, tmp_path, monkeypatch):
    index, parts, *_ = collection
    other = synthetic.build(tmp_path, synthetic.uniform(np.random.default_rng(2), 31, 4), IMAGES // 2)
    plan = Plan((Reference((Term(index, parts[:2]), Term(other, np.ones((2, 4))))),))
    expected = run(plan)
    monkeypatch.setattr(strategies, "_MOST_BYTES_CACHED", 0)
    hits = run(plan)
    assert (hits, hits.stats.method) == (expected, "noa")
