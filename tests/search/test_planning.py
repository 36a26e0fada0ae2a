"""The query model, reached through the Query. The oracle works from the MetaDB's rows and the formulas."""

from typing import get_args

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.spatial.distance import cdist

from catalog.models import Image, Space
from search import engine, query
from search.answers import answer
from search.builds import Index
from search.query import Query, QueryError
from search.scores import CORRESPONDENCES
from segmentation.features import FEATURES
from tests.indexing import import_now, stored_region_map

HISTOGRAM = {"name": "colour_histogram"}
PRESETS = ["objects", "tree:colour_histogram", "whole:colour_histogram", "static:colour_histogram"]


@pytest.fixture
def ids(data_dir, photos):
    import_now(photos, PRESETS)
    return list(Image.objects.order_by("pk").values_list("pk", flat=True))


def results(*references, **fields):
    return answer(Query.model_validate({"references": references, **fields})).results


def distances(*references, **fields):
    """In order of id."""
    return np.array([r.distance for r in sorted(results(*references, **fields), key=lambda r: r.image)])


def regions(image, *numbers):
    return {"image": image, "parts": [{"regions": [number]} for number in numbers]}


def stored(image, segmenter, feature="colour_histogram"):
    space = Space.objects.get(segmenter=segmenter, feature=feature)
    return space.unpack(space.vectors.get(image=image).data).astype(np.float64)


def normalisation(segmenter, feature="colour_histogram"):
    return Index(Space.objects.get(segmenter=segmenter, feature=feature)).current_build().normalisation


def test_the_query_offers_all_that_the_engine_has():
    assert set(get_args(query.Matcher)) == set(engine.MATCHERS)
    assert set(get_args(query.Combiner)) == set(engine.COMBINERS)
    assert set(get_args(query.Metric)) == {*engine.METRICS, "quadratic"}


def test_metrics_dimension_weights_and_gauss_normalisation(ids):
    weights = np.linspace(0, 2, 64)
    deviations = np.concatenate([stored(image, "tree") for image in ids]).std(axis=0)
    form = FEATURES["colour_histogram"].quadratic_form
    for options, norm in [
        ({"metric": "l1"}, lambda d: np.abs(d).sum()),
        ({"metric": "l2"}, lambda d: np.sqrt(d @ d)),
        ({"metric": "linf", "dim_weights": weights.tolist()}, lambda d: np.abs(d * weights).max()),
        (
            {"metric": "l1", "gauss": True},
            lambda d: np.abs(d[deviations > 0] / deviations[deviations > 0]).sum(),
        ),
        ({"metric": "quadratic"}, lambda d: np.sqrt(d @ form @ d)),
        ({}, lambda d: np.sqrt(d @ form @ d)),
    ]:
        part = stored(ids[0], "tree")[3]
        expected = [min(norm(row - part) for row in stored(image, "tree")) for image in ids]
        assert distances(regions(ids[0], 3), features=[HISTOGRAM | options]) == pytest.approx(
            expected, abs=1e-4
        )


def test_static_and_dynamic_features_with_the_weights_of_the_thesis(ids):
    def matrix(image, segmenter, feature, row):
        fitted = normalisation(segmenter, feature)
        ours, theirs = (fitted.apply(stored(i, segmenter, feature)) for i in (ids[1], image))
        return cdist(ours[[row]], theirs)[0] / fitted.mean_distance()

    expected = [
        0.5 * matrix(image, "static", "colour_histogram", 0)[0]
        + 0.5
        * min(0.6 * matrix(image, "tree", "objects", 2) + 0.4 * matrix(image, "tree", "colour_histogram", 2))
        for image in ids
    ]
    features = [
        HISTOGRAM | {"segmenter": "static", "metric": "l2", "weight": 0.5},
        {"name": "objects", "weight": 0.3},
        HISTOGRAM | {"metric": "l2", "weight": 0.2},
    ]
    assert distances(regions(ids[1], 2), features=features) == pytest.approx(expected, abs=1e-3)


def test_a_selection_of_static_regions_compares_those_alone(ids, photos):
    plain = [HISTOGRAM | {"metric": "l2"}]
    centre = {"file": str(photos / Image.objects.get(pk=ids[0]).file.name), "parts": [{"regions": [0]}]}
    expected = [
        5**0.5 * np.linalg.norm(stored(image, "static")[0] - stored(ids[0], "static")[0]) for image in ids
    ]
    assert distances(centre, preset="static:colour_histogram", features=plain) == pytest.approx(
        expected, abs=1e-4
    )


def test_references_are_combined(ids):
    first, second = regions(ids[0], 1, 5), regions(ids[2], 4)
    a, b = distances(first), distances(second)
    assert distances(first, second) == pytest.approx((a + b) / 2)
    assert distances(first, second, combine="and") == pytest.approx(np.maximum(a, b))
    assert distances(first, second, combine="or") == pytest.approx(np.minimum(a, b))
    assert distances(first | {"weight": 3}, second) == pytest.approx((3 * a + b) / 4)

    c = distances(second, features=[HISTOGRAM | {"metric": "l1"}])
    complex_query = distances(first, second | {"features": [HISTOGRAM | {"metric": "l1"}]})
    units = normalisation("tree", "objects").mean_distance(), normalisation("tree").mean_distance("l1")
    assert complex_query == pytest.approx((a / units[0] + c / units[1]) / 2)


def test_grouping_decides_which_parts_compete_for_regions(ids):
    once, twice = regions(ids[0], 1), regions(ids[0], 1, 1)
    assert distances(once, once, grouping="pseudo_image") == pytest.approx(distances(twice))
    assert distances(twice, grouping="part") == pytest.approx(distances(once))
    assert (distances(twice) > distances(once)).all()
    [hit] = results(once, regions(ids[1], 2, 3), grouping="pseudo_image", k=1)
    assert [(match.reference, match.part) for match in hit.matches] == [(0, 0), (1, 0), (1, 1)]


def test_matchers_and_the_penalty(ids):
    leaves = range(stored_region_map(ids[0], "objects").n_leaves)
    everything = regions(ids[0], *leaves)
    by_matcher = {matcher: distances(everything, matcher=matcher) for matcher in engine.MATCHERS}
    assert all(found[0] == pytest.approx(0, abs=1e-3) for found in by_matcher.values())
    assert (by_matcher["lower_bound"][1:] < by_matcher["hungarian"][1:]).all()
    assert (by_matcher["hungarian"][1:] < by_matcher["upper_bound"][1:]).all()
    assert (by_matcher["irm"][1:] != by_matcher["irm_area"][1:]).all()

    too_many = regions(ids[0], *leaves, *leaves)
    half_the_penalty = normalisation("tree", "objects").mean_distance() / 2
    assert distances(too_many)[0] == pytest.approx(half_the_penalty, abs=1e-3)
    assert distances(too_many, hints={"UsePenalty": False})[0] == pytest.approx(0, abs=1e-3)


def test_filters_and_the_minimum_score_come_before_top_k(ids):
    reference = regions(ids[0], 1)
    assert [r.image for r in results(reference, k=1, only=[ids[3]])] == [ids[3]]
    assert {r.image for r in results(reference, k=2, range=[2, 4])} == set(ids[2:4])
    assert results(reference, only=[]) == []
    for name in CORRESPONDENCES:
        scores = [r.score for r in results(reference, correspondence=name)]
        assert scores == sorted(scores, reverse=True)
        assert scores[0] == pytest.approx(1, abs=1e-3)
        assert [r.score for r in results(reference, correspondence=name, min_score=scores[2])] == scores[:3]

    hints = {"UseElevator": True, "UseBothBounds": False, "CommuteUppBndSeperate": False, "CopyDists": True}
    assert results(reference, k=2, method="noa", hints=hints) == results(reference, k=2, method="scan")


def test_features_that_cannot_be_used_name_the_cause(ids):
    for feature, cause in [
        ({"name": "objects", "metric": "quadratic"}, "no quadratic form"),
        ({"name": "objects", "dim_weights": [1, 2]}, "needs 384 dim_weights, not 2"),
        ({"name": "objects", "segmenter": "whole"}, "--presets whole:objects"),
    ]:
        with pytest.raises(QueryError, match=cause):
            results({"image": ids[0]}, features=[feature])


@pytest.mark.parametrize(
    "fields",
    [
        {"features": [{"name": "objects", "weight": 2}], "combine_features": "and"},
        {"references": [{"image": 1, "weight": 2}], "combine": "or"},
        {"references": [{"image": 1, "weight": 2}], "grouping": "pseudo_image"},
        {"range": [5, 2]},
        {"hints": {"UseLift": True}},
    ],
)
def test_nothing_in_a_query_is_silently_ignored(fields):
    with pytest.raises(ValidationError):
        Query.model_validate({"references": [{"image": 1}]} | fields)
