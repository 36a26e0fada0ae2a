from datetime import date

import pytest
from pydantic import ValidationError

from catalog.models import Image
from search import query
from search.answers import answer
from search.query import Query, explain
from tests.indexing import import_now

PHOTO = {"image": 1}
BOX = {"box": [0, 0, 0.5, 0.5]}


def with_parts(*parts):
    return {"references": [PHOTO | {"parts": parts}]}


SIZED = {
    "MAX_K": lambda n: {"k": n},
    "MAX_REFERENCES": lambda n: {"references": [PHOTO] * n},
    "MAX_PARTS": lambda n: {"references": [PHOTO | {"parts": [BOX] * m} for m in (1, n - 1)]},
    "MAX_PART_REGIONS": lambda n: with_parts({"regions": [0] * n}),
    "MAX_POLYGON_POINTS": lambda n: with_parts({"polygon": [[0, 0]] * n}),
    "MAX_MASK_CHARACTERS": lambda n: with_parts({"mask": "A" * n}),
    "MAX_FEATURES": lambda n: {"features": [{"name": "objects"}] * n},
    "MAX_DIM_WEIGHTS": lambda n: {"features": [{"name": "objects", "dim_weights": [1] * n}]},
    "MAX_RELATED_PARTS": lambda n: {"references": [PHOTO | {"parts": [BOX] * n, "keep_layout": True}]},
    "MAX_RELATIONS": lambda n: {
        "references": [PHOTO | {"parts": [BOX] * 2, "relations": [{"parts": [0, 1], "is": "near"}] * n}]
    },
    "MAX_IDS": lambda n: {"exclude": [1] * n},
    "MAX_MARKS": lambda n: {"feedback": {"right": [1] * n}},
    "MAX_FILTER_TAGS": lambda n: {"filters": {"tags": ["a"] * n}},
    "MAX_TEXT_LENGTH": lambda n: {"filters": {"folder": "a" * n}},
    "MAX_CANDIDATES": lambda n: {"candidates": n},
}


@pytest.mark.parametrize("name", [name for name in vars(query) if name.startswith("MAX_")])
def test_each_limit_is_exact_and_named_in_the_refusal(name):
    limit = getattr(query, name)
    Query.model_validate({"references": [PHOTO]} | SIZED[name](limit))
    with pytest.raises(ValidationError) as refusal:
        Query.model_validate({"references": [PHOTO]} | SIZED[name](limit + 1))
    assert str(limit) in explain(refusal.value)


@pytest.mark.parametrize("day", [0, "0", 2019, "86400"])
def test_a_number_is_no_date(day):
    assert query.Filters(taken_to="2019-07-14").taken_to == date(2019, 7, 14)
    with pytest.raises(ValidationError, match="YYYY-MM-DD"):
        query.Filters(taken_to=day)


def test_keeping_the_layout_of_a_whole_photo_of_many_regions_is_refused(data_dir, photos):
    import_now(photos / "trip", ["felzenszwalb:lab_moments"])
    reference = {"image": Image.objects.get().pk, "keep_layout": True}
    with pytest.raises(query.QueryError, match="at most 8 parts can be kept"):
        answer(Query(references=[reference], preset="felzenszwalb:lab_moments"))
