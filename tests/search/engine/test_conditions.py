"""Part weights, limits, relations and roles: against exhaustive enumeration, and on examples by hand."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from search.engine import (
    COMBINERS,
    MATCHERS,
    METHODS,
    RELATIONS,
    ROLES,
    Limits,
    Plan,
    Reference,
    Relation,
    Term,
    run,
)
from search.index import DynRegFile
from tests.search.engine import brute_force
from tests.search.engine.exactness import assert_exact, examples, kinds, part_counts, seeds
from tests.search.engine.generators import pick, random_plan, with_conditions

every_method = pytest.mark.parametrize("method", METHODS)
small_shapes = st.tuples(st.integers(0, 1), st.integers(0, 2), st.integers(1, 3)).filter(lambda s: any(s[:2]))
EVERYTHING = ("weights", "limits", "relations")


def with_roles(rng, plan, stored, roles):
    """A ceiling is one of the reference's own distances, so that some images pay and some do not."""
    references = []
    for reference, role in zip(plan.references, roles, strict=True):
        alone = Plan((reference,), k=50, matcher=plan.matcher, only=range(60))
        distances = [distance for distance, _ in brute_force.search(alone, stored)]
        references.append(replace(reference, role=role, ceiling=pick(rng, distances or [1.0])))
    return replace(plan, references=tuple(references))


@pytest.mark.parametrize("matcher", MATCHERS)
@examples(12)
@given(seeds, kinds, st.integers(0, 1), st.integers(1, 2), part_counts)
def test_part_weights(collection_of, matcher, seed, kind, static, dynamic, parts):
    rng, collection = np.random.default_rng([seed, *matcher.encode()]), collection_of(kind)
    plan = random_plan(rng, collection, [(static, dynamic, parts)], matcher=matcher)

    assert_exact(rng, with_conditions(rng, plan, ["weights"]), collection.stored)


@pytest.mark.parametrize(
    ("matcher", "wanted"),
    [
        ("best", ["limits"]),
        ("best", EVERYTHING),
        ("hungarian", ["limits"]),
        ("hungarian", ["relations"]),
        ("hungarian", EVERYTHING),
    ],
)
@examples(20)
@given(seeds, kinds, st.integers(0, 1), st.sampled_from([1, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8]))
def test_limits_and_relations(collection_of, matcher, wanted, seed, kind, static, parts):
    rng, collection = np.random.default_rng([seed, *"".join(wanted).encode()]), collection_of(kind)
    plan = random_plan(rng, collection, [(static, pick(rng, [1, 2]), parts)], matcher=matcher)

    assert_exact(rng, with_conditions(rng, plan, wanted), collection.stored)


@pytest.mark.parametrize("kind", RELATIONS)
def test_each_relation_changes_the_matching_and_leaves_some_images_out(collection_of, kind):
    rng, collection = np.random.default_rng(0), collection_of("normal")
    free = Reference((Term(collection.dynamic[1], rng.normal(size=(2, 5))),))
    before = {hit.oid: hit.distance for hit in run(Plan((free,), k=100))}

    hits = assert_exact(rng, Plan((replace(free, relations=[Relation(1, 0, kind)]),), k=3), collection.stored)

    assert len(hits) < len(before)
    assert any(hit.distance > before[hit.oid] for hit in hits)


@pytest.mark.parametrize("combine", COMBINERS)
@examples(15)
@given(seeds, kinds, st.lists(small_shapes, min_size=1, max_size=4))
def test_roles(collection_of, combine, seed, kind, query):
    rng, collection = np.random.default_rng([seed, *combine.encode()]), collection_of(kind)
    plan = random_plan(rng, collection, query, matcher=pick(rng, [None, "hungarian"]), between=combine)
    plan = with_conditions(rng, plan, [name for name in EVERYTHING if rng.random() < 0.5])
    roles = rng.permutation([pick(rng, ["all", "any"]), *rng.choice(ROLES, len(query) - 1)]).tolist()

    assert_exact(rng, with_roles(rng, plan, collection.stored, roles), collection.stored)


def test_bounds_still_prune_under_every_condition(clustered):
    rng, index = np.random.default_rng(1), clustered.dynamic[0]
    wanted, unwanted = (Term(index, clustered.vectors(rng, index, parts)) for parts in (3, 1))
    references = (
        Reference(
            (wanted,),
            part_weights=[1, 2, 3],
            limits=[None, Limits(area=(0.2, 0.9)), None],
            relations=[Relation(0, 1, "left_of"), Relation(2, 1, "near")],
        ),
        Reference((unwanted,), role="not", ceiling=14),
    )

    assert_exact(rng, Plan(references), clustered.stored)

    for method in ("ssa", "noa"):
        stats = run(Plan(references, method=method)).stats
        assert stats.matchings < stats.images / 5


@pytest.mark.parametrize(
    "conditions",
    [
        {"limits": [Limits(inner=(0, 0, 1, 1), outer=(0, 0, 0.5, 0.5)), None, None]},
        {"relations": [Relation(part, (part + 1) % 3, "above") for part in range(3)]},
        {
            "relations": [Relation(0, 1, "left_of")],
            "limits": [Limits(outer=(0.5, 0, 1, 1)), Limits(outer=(0, 0, 0.5, 1)), None],
        },
    ],
)
@pytest.mark.parametrize("method", ["auto", "ssa", "noa"])
def test_no_vector_is_read_of_images_that_cannot_meet_the_conditions(clustered, conditions, method):
    term = Term(clustered.dynamic[0], np.zeros((3, 96)))

    ranking = run(Plan((Reference((term,), **conditions),), k=10_000, method=method))

    assert (ranking, ranking.stats.matchings) == ([], 0)


@every_method
def test_a_layout_of_eight_identical_parts_is_found_in_order(tmp_path, method):
    """Only the relations tell the parts apart, so the Hungarian algorithm is no guide."""
    order = np.random.default_rng(0).permutation(16)
    geometry = [(x / 16, 0, (x + 1) / 16, 1, 1 / 16, 0, 0) for x in order]
    index = DynRegFile.create(tmp_path, 1)
    index.add_many([1], [(order % 2)[:, None]], geometry=[geometry])
    relations = [Relation(*pair, "left_of") for pair in itertools.combinations(range(8), 2)]

    [hit] = run(Plan((Reference((Term(index, np.zeros((8, 1))),), relations=relations),), method=method))

    assert [16 * match.box[0] for match in hit.matches] == list(range(0, 16, 2))


@pytest.fixture(scope="module")
def pets(tmp_path_factory):
    """On a line, a dog is at 0, a cat at 10 and a lead at 20."""
    index = DynRegFile.create(tmp_path_factory.mktemp("pets"), 1)
    index.add_many([1, 2, 3], [[[1], [19]], [[2], [50]], [[13], [50]]])
    return index


@every_method
def test_a_dog_or_a_cat_and_no_lead(pets, method):
    dog, cat = (Reference((Term(pets, [[x]]),), role="any", weight=w) for x, w in ((0, 1), (10, 2)))
    lead = Reference((Term(pets, [[20]]),), role="not", ceiling=5, weight=3)

    ranking = run(Plan((dog, cat, lead), method=method))

    assert [(hit.oid, hit.distance) for hit in ranking] == [(3, 3 / 2), (2, 2), (1, 1 + 3 * (5 - 1))]
    assert [match.reference for match in ranking[0].matches] == [0, 1]


@pytest.mark.parametrize(("use_penalty", "distance"), [(True, (1 + 8 * 3 + 10) / 10), (False, 25 / 9)])
def test_the_part_left_over_is_the_one_that_is_missed_least(pets, use_penalty, distance):
    reference = Reference((Term(pets, [[0], [14], [16]], penalty=10),), part_weights=[1, 1, 8])

    [hit] = run(Plan((reference,), only=[1], use_penalty=use_penalty))

    assert (hit.pairs, hit.distance) == (((0, 0), (2, 1)), pytest.approx(distance))


def test_equal_weights_and_empty_limits_change_nothing(clustered):
    plain = Reference((Term(clustered.dynamic[0], np.ones((3, 96)), penalty=9),))
    spelt_out = replace(plain, part_weights=[0.3] * 3, limits=[None] * 3, ceiling=5)

    assert run(Plan((spelt_out,), k=3000)) == run(Plan((plain,), k=3000))


@pytest.mark.parametrize(
    ("parts", "changes", "matcher", "cause"),
    [
        (2, {"part_weights": [1]}, "hungarian", "part_weights must be 2"),
        (2, {"part_weights": [1, 0]}, "hungarian", "above 0"),
        (2, {"part_weights": [1, 1e-99]}, "hungarian", "within a factor"),
        (2, {"limits": [None]}, "hungarian", "limits must have 2"),
        (2, {"limits": [Limits(), None]}, "irm", "limits need the matcher"),
        (2, {"relations": [Relation(0, 1, "near")]}, "best", "relations need the matcher"),
        (2, {"relations": [Relation(0, 2, "near")]}, "hungarian", "beyond"),
        (9, {"relations": [Relation(0, 1, "near")]}, "hungarian", "at most 8 parts"),
        (1, {"role": "not"}, "hungarian", "needs a reference"),
        (1, {"role": "some"}, "hungarian", "role"),
        (1, {"ceiling": np.inf}, "hungarian", "ceiling"),
    ],
)
def test_bad_conditions_are_refused(pets, parts, changes, matcher, cause):
    with pytest.raises(ValueError, match=cause):
        run(Plan((Reference((Term(pets, np.zeros((parts, 1))),), **changes),), matcher=matcher))


@pytest.mark.parametrize(
    ("kind", "arguments", "cause"),
    [
        (Relation, (1, 1, "near"), "different parts"),
        (Relation, (-1, 1, "near"), "different parts"),
        (Relation, (0, 1, "behind"), "left_of"),
        (Limits, [(0.5, 0.2)], "area"),
        (Limits, [(0, 1), (0, 0, np.nan, 1)], "box"),
    ],
)
def test_bad_limits_and_relations_are_refused(kind, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        kind(*arguments)
