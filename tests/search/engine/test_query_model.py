"""Every method, metric, matcher, combiner and hint gives the answer of the brute force."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from search.engine import (
    COMBINERS,
    MATCHERS,
    METHODS,
    METRICS,
    RELATIONS,
    Plan,
    Reference,
    Term,
    quadratic_transform,
    run,
)
from search.index import DynRegFile
from tests.search.engine import brute_force
from tests.search.engine.exactness import (
    WAYS,
    assert_exact,
    examples,
    kinds,
    part_counts,
    queries,
    seeds,
    shapes,
)
from tests.search.engine.generators import KINDS, Collection, pick, random_plan

every_matcher = pytest.mark.parametrize("matcher", brute_force.MATCHERS)
every_metric = pytest.mark.parametrize("metric", brute_force.NORMS)


def test_the_brute_force_knows_all_that_the_engine_offers():
    assert set(METRICS) == set(brute_force.NORMS)
    assert set(MATCHERS) == set(brute_force.MATCHERS)
    assert set(COMBINERS) == set(brute_force.COMBINERS)
    assert set(RELATIONS) == set(brute_force.RELATIONS)


@every_metric
@every_matcher
@examples(15)
@given(seeds, kinds, part_counts)
def test_atomic_queries(collection_of, matcher, metric, seed, kind, parts):
    rng, collection = np.random.default_rng([seed, *(matcher + metric).encode()]), collection_of(kind)

    assert_exact(rng, random_plan(rng, collection, [(0, 1, parts)], metric, matcher), collection.stored)


@pytest.mark.parametrize("combine", brute_force.COMBINERS)
@pytest.mark.parametrize(("static", "dynamic"), [(2, 0), (2, 1), (0, 3), (2, 2)])
@examples(6)
@given(seeds, kinds, part_counts)
def test_single_queries_in_all_four_cases(collection_of, static, dynamic, combine, seed, kind, parts):
    rng, collection = np.random.default_rng([seed, static, dynamic, *combine.encode()]), collection_of(kind)
    plan = random_plan(rng, collection, [(static, dynamic, parts)], inside=combine)

    assert_exact(rng, plan, collection.stored)


@pytest.mark.parametrize("combine", brute_force.COMBINERS)
@every_matcher
@examples(4)
@given(seeds, kinds, st.lists(shapes, min_size=2, max_size=3))
def test_complex_queries(collection_of, matcher, combine, seed, kind, query):
    rng, collection = np.random.default_rng([seed, *(matcher + combine).encode()]), collection_of(kind)
    plan = random_plan(rng, collection, query, matcher=matcher, between=combine)

    assert_exact(rng, plan, collection.stored)


@examples(20)
@given(seeds, kinds, st.lists(st.integers(1, 4), min_size=2, max_size=3))
def test_multi_queries_by_image_and_as_a_pseudo_image(collection_of, seed, kind, parts):
    rng, collection = np.random.default_rng(seed), collection_of(kind)
    pseudo_image = random_plan(rng, collection, [(0, 1, sum(parts))])
    [term] = pseudo_image.references[0].terms
    references = tuple(
        Reference((replace(term, vectors=vectors),), weight=rng.lognormal())
        for vectors in np.split(term.vectors, np.cumsum(parts)[:-1])
    )

    assert_exact(rng, pseudo_image, collection.stored)
    assert_exact(rng, replace(pseudo_image, references=references), collection.stored)


@pytest.mark.parametrize("kind", KINDS)
@examples(5)
@given(seeds, queries)
def test_any_query_on_every_kind_of_vector(collection_of, kind, seed, query):
    rng, collection = np.random.default_rng([seed, *kind.encode()]), collection_of(kind)

    assert_exact(rng, random_plan(rng, collection, query), collection.stored)


@pytest.mark.parametrize("matcher", ["hungarian", "lower_bound", "upper_bound", "best"])
@pytest.mark.parametrize("metric", ["l1", "linf"])
@pytest.mark.parametrize("use_penalty", [False, True])
def test_different_images_that_tie_come_by_id(collection_of, matcher, metric, use_penalty):
    """Sums of small integers are exact, so here the brute force decides the order by itself."""
    rng, collection = np.random.default_rng(0), collection_of("grid")
    for parts in (1, 3, 7):
        term = Term(collection.dynamic[1], rng.integers(0, 3, (parts, 5)), penalty=2, metric=metric)
        plan = Plan((Reference((term,)),), k=12, matcher=matcher, use_penalty=use_penalty)
        expected = brute_force.search(plan, collection.stored)
        assert len({distance for distance, _ in expected}) < len(expected)

        for way in WAYS:
            assert [hit.oid for hit in run(replace(plan, **way))] == [oid for _, oid in expected]


@examples(12)
@given(seeds, kinds, st.integers(1, 70), queries)
def test_it_stays_exact_through_changes(seed, kind, dim, query):
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        collection = Collection(Path(folder), rng, kind, (dim, 3), (dim,))
        for _ in range(5):
            add, delete = (rng.permutation(40)[: pick(rng, [0, 1, 5, 12, 40])].tolist() for _ in range(2))
            collection.change(rng, add, delete)
            if rng.random() < 0.4:
                pick(rng, collection.indexes).reorganize()

            assert_exact(rng, random_plan(rng, collection, query), collection.stored)

            for index in collection.indexes:
                oids = sorted(collection.stored[index.folder])
                assert [index.position(oid) for oid in oids] == list(range(len(oids)))
                assert [index.oid_at(position) for position in range(len(oids))] == oids


@examples(15)
@given(seeds, st.integers(1, 12), st.integers(1, 15), st.integers(1, 4))
def test_the_quadratic_form_is_l2_after_its_transform(seed, dim, rank, parts):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(dim, rank))
    form, query = factor @ factor.T, rng.normal(size=(parts, dim))
    images = {oid: rng.normal(size=(rng.integers(parts, 7), dim)) for oid in range(30)}
    expected = {}
    for oid, vectors in images.items():
        differences = query[:, None] - vectors
        matrix = np.sqrt(np.einsum("pri,ij,prj->pr", differences, form, differences).clip(0))
        orders = list(itertools.permutations(range(len(vectors)), parts))
        expected[oid] = matrix[np.arange(parts), orders].mean(axis=1).min()

    transform = quadratic_transform(form)
    with tempfile.TemporaryDirectory() as folder:
        index = DynRegFile.create(folder, transform.shape[1])
        index.add_many(images, [vectors @ transform for vectors in images.values()])
        for method in METHODS:
            ranking = run(Plan((Reference((Term(index, query @ transform),)),), k=5, method=method))

            found = pytest.approx([hit.distance for hit in ranking], abs=1e-5)  # The file holds float32.
            assert sorted(expected.values())[:5] == found
            assert [expected[hit.oid] for hit in ranking] == found


@pytest.mark.parametrize(
    "form", [[[1, 0.5], [0, 1]], [[1, 2], [2, 1]], [[-1]], [[1, 0, 0], [0, 1, 0]], [[np.nan]], [1, 1]]
)
def test_a_matrix_that_is_no_quadratic_form_is_refused(form):
    with pytest.raises(ValueError, match=r"symmetric|definite|square|finite"):
        quadratic_transform(form)


@pytest.mark.parametrize(
    ("query", "metric", "weighted", "matcher", "combine"),
    [
        ([(0, 1, 3)], "l2", False, "hungarian", "average"),
        ([(0, 1, 10)], "l1", False, "hungarian", "average"),
        ([(0, 1, 2)], "linf", False, "hungarian", "average"),
        ([(0, 1, 4)], "l2", True, "lower_bound", "average"),
        ([(0, 1, 3)], "l1", True, "upper_bound", "average"),
        ([(0, 1, 3)], "linf", True, "best", "average"),
        ([(0, 1, 3)], "l2", False, "irm", "average"),
        ([(0, 1, 3)], "l2", False, "irm_area", "average"),
        ([(1, 0, 1)], "l2", False, "hungarian", "average"),
        ([(1, 2, 2)], "l2", True, "hungarian", "weighted_average"),
        ([(0, 1, 1), (0, 2, 2)], "l2", False, "hungarian", "and"),
        ([(1, 1, 2), (0, 1, 1)], "l1", False, "hungarian", "or"),
    ],
)
def test_bounds_prune_and_lose_nothing(clustered, query, metric, weighted, matcher, combine):
    rng = np.random.default_rng(1)

    def term(index, parts):
        dim_weights = rng.choice([0, 0.75, 1, 1.25], index.dim) if weighted else None
        vectors = clustered.vectors(rng, index, parts)
        penalty = 2 * brute_force.NORMS[metric](vectors).mean()
        return Term(index, vectors, penalty, metric, dim_weights, weight=rng.uniform(1, 3))

    references = tuple(
        Reference(
            tuple(term(index, parts) for index in clustered.dynamic[:dynamic])
            + tuple(term(index, 1) for index in clustered.static[:static]),
            combine=combine,
            areas=rng.random(parts) if dynamic else None,
        )
        for static, dynamic, parts in query
    )
    plan = Plan(references, k=20, matcher=matcher, combine=combine, positions=(10, 2700), exclude=range(50))

    assert_exact(rng, plan, clustered.stored)

    for way in WAYS:
        stats = run(replace(plan, **way)).stats
        assert stats.images > 2000
        if way["method"] in ("ssa", "noa"):
            assert stats.method == way["method"]
            assert stats.matchings < stats.images / 3, way


@examples(8)
@given(
    seeds,
    st.lists(st.tuples(st.integers(0, 1), st.integers(1, 2), st.integers(1, 3)), min_size=1, max_size=2),
)
def test_any_query_on_a_large_collection(clustered, seed, query):
    rng = np.random.default_rng(seed)

    assert_exact(rng, random_plan(rng, clustered, query), clustered.stored)
