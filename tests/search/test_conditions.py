"""Roles, weights, limits, relations, filters and dropped photos, reached through the Query."""

import os
import time

import PIL.Image
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import QueryDict
from pydantic import ValidationError

from catalog import tags
from catalog.models import Image
from search import address, visitors
from search.answers import answer
from search.query import Query, QueryError
from tests.indexing import import_now

LEFT, RIGHT, TOP, BOTTOM = (16, 48, 48, 80), (80, 48, 112, 80), (48, 8, 80, 40), (48, 88, 80, 120)
SCENES = {
    "red_left": {LEFT: "red", RIGHT: "blue"},
    "red_right": {RIGHT: "red", LEFT: "blue"},
    "red_above": {TOP: "red", BOTTOM: "blue"},
    "red_alone": {BOTTOM: "red"},
    "big/blue_alone": {(16, 16, 112, 112): "blue"},
    "green": {TOP: "lime"},
}
RED, BLUE = {"box": [0.15, 0.4, 0.35, 0.6]}, {"box": [0.65, 0.4, 0.85, 0.6]}


@pytest.fixture
def folder(data_dir, tmp_path):
    (tmp_path / "scenes" / "big").mkdir(parents=True)
    for name, squares in SCENES.items():
        photo = PIL.Image.new("RGB", (128, 128), "white")
        for box, colour in squares.items():
            photo.paste(colour, box)
        photo.save(tmp_path / "scenes" / f"{name}.png")
    import_now(tmp_path / "scenes", ["jseg:colour_histogram", "whole"])
    return tmp_path / "scenes"


@pytest.fixture
def find(folder):
    def find(*parts, query=None, **reference):
        """The scenes that fit well."""
        reference |= {"file": str(folder / "red_left.png"), "parts": parts}
        fields = {"references": [reference], "preset": "jseg:colour_histogram", "min_score": 0.9}
        return {
            r.path.removesuffix(".png") for r in answer(Query.model_validate(fields | (query or {}))).results
        }

    return find


def test_all_any_and_not(find):
    both = {"red_left", "red_right", "red_above"}
    assert find(RED, BLUE) == both
    assert find(RED | {"role": "any"}, BLUE | {"role": "any"}) == both | {"red_alone", "big/blue_alone"}
    assert find(RED, BLUE | {"role": "not"}) == {"red_alone"}
    assert find(RED | {"weight": 100}, BLUE) == both | {"red_alone"}
    assert find(RED, RED) == set()


def test_only_the_any_part_that_counted_is_a_match(folder):
    reference = {
        "file": str(folder / "red_left.png"),
        "parts": [RED | {"role": "any"}, BLUE | {"role": "any"}],
    }
    results = answer(Query(references=[reference], preset="jseg:colour_histogram")).results
    matched = {result.path: [match.part for match in result.matches] for result in results}
    assert (matched["red_alone.png"], matched["big/blue_alone.png"]) == ([0], [1])


def test_relations_and_keeping_the_layout(find):
    for kind, expected in [("left_of", "red_left"), ("right_of", "red_right"), ("above", "red_above")]:
        found = find(RED, BLUE, relations=[{"parts": [0, 1], "is": kind}])
        assert expected in found
        assert found - {"red_left", "red_right", "red_above"} == set()
    assert "red_right" not in find(RED, BLUE, relations=[{"parts": [0, 1], "is": "left_of"}])
    assert "red_left" in find(RED, BLUE, keep_layout=True) - {"red_right"}
    assert "red_right" not in find(RED, BLUE, keep_layout=True)
    # The numbers count every part, though only some are matched together.
    green = {"box": [0, 0, 0.1, 0.1], "role": "any"}
    assert "red_left" not in find(green, RED, BLUE, relations=[{"parts": [1, 2], "is": "right_of"}])


def test_size_and_netras_rectangles(find):
    assert find(BLUE | {"size": [0.3, 1]}) == {"big/blue_alone"}
    assert find(RED | {"outer": [0, 0.6, 1, 1]}) == {"red_alone"}
    assert find(RED | {"inner": [0.7, 0.45, 0.8, 0.55]}) == {"red_right"}


def test_filters_apply_before_the_best_are_taken(find):
    green = Image.objects.get(file__name="green.png")
    tags.add([green.pk], "Lawn")
    best = {"k": 1, "min_score": 0}
    assert find(RED, query=best | {"filters": {"tags": ["Lawn"]}}) == {"green"}
    assert find(RED, query=best | {"filters": {"folder": "big"}}) == {"big/blue_alone"}
    assert find(RED, query={"filters": {"keywords": "alone"}}) == {"red_alone"}
    assert find(RED, query={"filters": {"min_side": 129}}) == set()
    first = Image.objects.order_by("pk").first()
    assert find(RED, query={"min_score": 0, "filters": {"newest": first.pk}}) == {first.file.name[:-4]}


def test_near_duplicates_collapse_into_one_hit_and_k_is_still_filled(folder):
    for size in range(100, 108):
        PIL.Image.open(folder / "red_left.png").resize((size, size)).save(folder / f"copy{size}.png")
    import_now(folder)
    query = {"references": [{"file": str(folder / "red_left.png")}], "preset": "whole", "collapse": True}
    results = answer(Query.model_validate(query | {"k": 6})).results
    assert [result.rank for result in results] == [1, 2, 3, 4, 5, 6]
    assert sorted(len(result.duplicates) for result in results) == [0, 0, 0, 0, 0, 8]
    assert answer(Query.model_validate(query | {"k": 1})).results == results[:1]


def test_conditions_that_cannot_be_met_are_refused_not_ignored(find, folder):
    with pytest.raises(QueryError, match="hungarian"):
        find(RED, BLUE, keep_layout=True, query={"matcher": "irm"})
    with pytest.raises(QueryError, match="no regions to match"):
        find(RED, BLUE | {"role": "not"}, query={"preset": "whole"})
    five = {"file": str(folder / "red_left.png"), "parts": [RED] * 4 + [BLUE], "keep_layout": True}
    with pytest.raises(QueryError, match="at most 8 parts"):
        find(query={"references": [five, five], "grouping": "pseudo_image"})
    with pytest.raises(ValidationError, match="something to find"):
        find(RED | {"role": "not"})
    for parts in ([0, 0], [0, 2], [-1, 0]):
        with pytest.raises(ValidationError, match="a relation joins"):
            find(RED, BLUE, relations=[{"parts": parts, "is": "near"}])


def test_a_dropped_photo_is_searched_with_never_joins_and_expires(folder, data_dir):
    token = visitors.admit(SimpleUploadedFile("mine.png", (folder / "green.png").read_bytes()))
    query = Query.model_validate({"references": [{"visitor": token}], "preset": "whole"})
    assert answer(query).results[0].path == "green.png"
    assert Image.objects.count() == len(SCENES)

    [copy] = (data_dir / "media" / "visitors").glob("*.jpg")
    visitors.delete_expired()
    os.utime(copy, (0, time.time() - visitors.LIFETIME.total_seconds() - 1))
    with pytest.raises(QueryError, match="expired"):
        answer(query)
    visitors.delete_expired()
    assert not copy.exists()
    with pytest.raises(QueryError, match="expired"):
        visitors.open_preview("../small/00")
    with pytest.raises(QueryError, match="not a JPEG"):
        visitors.admit(SimpleUploadedFile("notes.jpg", b"text"))


def test_an_address_carries_a_whole_query_and_never_a_file(data_dir):
    reference = {"image": 7, "parts": [RED, BLUE], "relations": [{"parts": [0, 1], "is": "near"}]}
    filters = {"keywords": "a&b=c #é+%", "taken_from": "2020-01-31"}
    query = Query.model_validate(
        {"references": [reference], "preset": "same", "filters": filters, "hints": {"UseElevator": True}}
    )
    assert address.parse(QueryDict(address.results_url(query, 2).partition("?")[2])) == query
    for text in [
        'q={"references":[{"file":"a"}]}',
        'q={"references":[{"image":1,"parts":[{"mask_file":"a"}]}]}',
        "file=a",
    ]:
        with pytest.raises(QueryError, match="file"):
            address.parse(QueryDict(text))
