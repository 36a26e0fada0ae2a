from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from search.answers import answer
from search.engine import MATCHERS, Limits, Plan, Reference, Relation, Term, run
from search.feedback import PUSH, refine
from search.index import DynRegFile, VAFile
from search.query import Query

RIGHT, WRONG = [0, 1, 2, 3], [4, 5, 6, 7]


def index_of(folder, images, kind=DynRegFile):
    images = np.asarray(images, np.float32)
    index = kind.create(folder, dim=images.shape[-1])
    index.add_many(range(len(images)), images)
    return index


def plan_of(*terms, **fields):
    return Plan((Reference(terms),), **fields)


def vectors(plan, reference=0):
    return np.asarray(plan.references[reference].terms[0].vectors)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


@pytest.fixture
def plane(tmp_path):
    """Each image has a region near the origin, and one far away."""
    return index_of(tmp_path, [[[2, 0], [90, 90]], [[-90, 90], [4, 0]], [[0, 3], [90, -90]]])


@pytest.fixture(scope="module")
def telling():
    """Two regions each. The first is at the origin in right images only, and the second at 50 in all."""
    images = np.random.default_rng(0).normal(size=(60, 2, 4))
    images[RIGHT, 0] *= 0.05
    images[:, 1] += 50
    return images


def test_right_marks_move_a_part_to_the_centre_of_itself_and_its_matches(plane):
    assert_allclose(vectors(refine(plan_of(Term(plane, [[0, 0]])), [0, 1], [])), [[2, 0]])


def test_a_wrong_mark_pushes_a_part_straight_away(plane):
    assert_allclose(vectors(refine(plan_of(Term(plane, [[0, 0]])), [], [2])), [[0, -PUSH]])


def test_marks_count_whatever_the_filters_say_and_the_filters_stay(plane):
    plan = plan_of(Term(plane, [[0, 0]]), k=1, only=[2], exclude=[0], positions=(2, 3), max_distance=0.1)
    refined = refine(plan, [0, 1], [])
    assert_allclose(vectors(refined), [[2, 0]])
    assert vars(refined) == vars(plan) | {"references": refined.references}


def test_unknown_deleted_and_repeated_ids_change_nothing(plane):
    plane.delete([1])
    plan = plan_of(Term(plane, [[0, 0]]))
    assert_array_equal(vectors(refine(plan, [1, 2**63 - 1], [77])), [[0, 0]])
    assert_allclose(vectors(refine(plan, [0, 0, 1, 99], [])), [[1, 0]])


def test_a_part_learns_from_the_region_that_its_limits_allow(tmp_path):
    index = DynRegFile.create(tmp_path, dim=1)
    index.add(0, [[1], [8]], geometry=[[0, 0, 1, 1, 0.9, 0.5, 0.5], [0, 0, 0.3, 0.3, 0.1, 0.1, 0.1]])
    plan = Plan((Reference((Term(index, [[0]]),), limits=[Limits(area=(0, 0.5))]),))
    assert_allclose(vectors(refine(plan, [0], [])), [[4]])


def test_a_mark_moves_only_the_alternative_that_it_is_nearest_to_and_never_a_not(plane):
    starts = [("any", [1, 0]), ("any", [0, 1]), ("not", [3, 0])]
    plan = Plan(tuple(Reference((Term(plane, [at]),), role=role, ceiling=1) for role, at in starts))
    refined = refine(plan, [0, 2], [])
    assert_allclose([vectors(refined, n)[0] for n in range(3)], [[1.5, 0], [0, 2], [3, 0]])
    assert [reference.role for reference in refined.references] == ["any", "any", "not"]


def test_for_kinds_the_marked_photos_as_a_whole_teach_too(tmp_path):
    thing, kitchen, street = np.eye(3)
    index = DynRegFile.create(tmp_path, dim=3)
    geometry = np.float32([[0, 0, 1, 1, area, 0.5, 0.5] for area in (0.1, 1)])
    index.add_many([0, 1], np.float32([[thing, kitchen], [thing, street]]), geometry=[geometry] * 2)
    plan = plan_of(Term(index, [thing]))
    assert_allclose(vectors(refine(plan, [0], [1])), [thing])
    assert_allclose(vectors(refine(plan, [0], [1], kinds=True)), [unit(np.array([1, 1.5 / 2, -1 / 3]))])


def test_a_flat_colour_stays_a_histogram_although_its_length_is_one(tmp_path):
    index = index_of(tmp_path, [[[0.5, 0.5, 0]], [[0.2, 0, 0.8]]])
    assert_allclose(
        vectors(refine(plan_of(Term(index, [[1, 0, 0]], metric="l1")), [0], [])), [[0.75, 0.25, 0]]
    )


def test_opposite_unit_vectors_leave_the_query_where_it_was(tmp_path):
    plan = plan_of(Term(index_of(tmp_path, [[[-1, 0]]]), [[1, 0]]))
    assert_array_equal(vectors(refine(plan, [0], [])), [[1, 0]])


@pytest.mark.parametrize("wrong", [WRONG, []])
def test_the_part_that_tells_right_images_apart_gains_weight(tmp_path, telling, wrong):
    plan = plan_of(Term(index_of(tmp_path, telling), [[0] * 4, [50] * 4]))
    first, second = refine(plan, RIGHT, wrong).references[0].part_weights
    assert first > 1.2 * second
    assert first + second == pytest.approx(2)


def test_so_does_the_reference_unless_the_combiner_takes_no_weights(tmp_path, telling):
    index = index_of(tmp_path, telling)
    plan = Plan(tuple(Reference((Term(index, [[at] * 4]),)) for at in (0, 50)))
    refined = refine(plan, RIGHT, WRONG)
    assert refined.combine == "weighted_average"
    assert refined.references[0].weight > 1.2 * refined.references[1].weight
    strict = refine(replace(plan, combine="and"), RIGHT, WRONG)
    assert (strict.combine, [reference.weight for reference in strict.references]) == ("and", [1, 1])


def test_so_does_the_feature_whatever_its_units(tmp_path, telling):
    useful = Term(index_of(tmp_path / "useful", telling[:, 0], VAFile), [[0] * 4])
    noise = Term(index_of(tmp_path / "noise", 1000 * telling[:, 1:]), [[50_000] * 4])
    [refined] = refine(plan_of(useful, noise), RIGHT, WRONG).references
    assert refined.combine == "weighted_average"
    assert refined.terms[0].weight > 1.2 * refined.terms[1].weight


def test_a_static_term_moves_too(tmp_path):
    plan = plan_of(Term(index_of(tmp_path, [[4, 0], [2, 3]], VAFile), [[0, 0]]))
    assert_allclose(vectors(refine(plan, [0], [1])), [[2, -PUSH]])


def test_one_round_finds_more_of_a_kind_among_the_unmarked(tmp_path):
    rng = np.random.default_rng(1)
    kind, looks = unit(rng.normal(size=(2, 64)))
    images = unit(rng.normal(size=(300, 5, 64)))
    images[:40, 0] += kind
    images[40:80, 0] += looks  # These resemble the query as much, for the wrong reason.
    plan = plan_of(Term(index_of(tmp_path, unit(images)), [unit(kind + looks)]))
    top = [hit.oid for hit in run(plan)]
    refined = refine(plan, [oid for oid in top if oid < 40], [oid for oid in top if oid >= 40])
    before, after = (sum(hit.oid < 40 for hit in run(replace(p, exclude=top))) for p in (plan, refined))
    assert before < 15
    assert after == 20
    assert np.linalg.norm(vectors(refined)) == pytest.approx(1)


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """Images of one to four regions, with a static feature that is the same for all."""
    rng = np.random.default_rng(2)
    index = DynRegFile.create(tmp_path_factory.mktemp("uneven"), dim=3)
    index.add_many(range(12), [rng.random((1 + oid % 4, 3)) for oid in range(12)])
    return index, index_of(tmp_path_factory.mktemp("constant"), np.ones((10, 2)), VAFile)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    marks=st.dictionaries(st.integers(0, 14), st.booleans()),
    parts=st.integers(1, 5),
    matcher=st.sampled_from(list(MATCHERS)),
    metric=st.sampled_from(["l1", "l2", "linf"]),
    related=st.booleans(),
)
def test_any_marks_give_a_plan_of_the_same_shape_that_runs(uneven, marks, parts, matcher, metric, related):
    dynamic, static = uneven
    queries = np.random.default_rng(parts).random((parts, 3))
    terms = Term(dynamic, queries.copy(), 1, metric, [1, 0, 2], weight=3), Term(static, [[1, 1]])
    relations = [Relation(0, 1, "near")] if related and parts > 1 and matcher == "hungarian" else []
    plan = Plan((Reference(terms, "weighted_average", relations=relations),), matcher=matcher)
    refined = refine(plan, [o for o in marks if marks[o]], [o for o in marks if not marks[o]])
    assert vectors(refined).shape == queries.shape
    assert sum(term.weight for term in refined.references[0].terms) == pytest.approx(4)
    assert {hit.oid for hit in run(refined)} == {hit.oid for hit in run(plan)}
    assert_array_equal(vectors(plan), queries)


def test_marks_in_a_query_bring_the_right_photo_nearer_and_drop_the_wrong_one(collection):
    cat, rocket, coffee = (collection[name].pk for name in ("chelsea.png", "rocket.jpg", "coffee.png"))

    def scores(**fields):
        query = Query.model_validate({"references": [{"image": cat, "parts": [{"regions": [3]}]}], **fields})
        return {result.image: result.score for result in answer(query).results}

    before, after = scores(), scores(feedback={"right": [rocket, 10**9], "wrong": [coffee]})
    assert after[rocket] > before[rocket] + 0.1
    assert after.keys() == before.keys() - {coffee}
