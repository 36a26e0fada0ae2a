import re

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_allclose

from catalog import previews
from search import verifying
from search.answers import answer
from search.query import Query
from tests.search.pages.reading import hits, url_of

EYE, NOSE = {"box": [0.25, 0.2, 0.5, 0.55]}, {"box": [0.45, 0.55, 0.72, 0.95]}
PASTED = "trip/cat_pasted.jpg"


def landed(box):
    """Where the fixture pasted this box of chelsea.png."""
    return (
        (np.reshape(box, (2, 2)) * [451, 300] - [60, 0]) * [256 / 360, 224 / 300] + [256, 288]
    ).ravel() / 512


@pytest.fixture
def ask(collection):
    def ask(*parts, **keys):
        reference = {"image": collection["chelsea.png"].pk, "parts": parts}
        return answer(Query.model_validate({"references": [reference], "preset": "same", **keys})).results

    return ask


def by_path(results):
    return {result.path: result.model_dump(exclude={"rank"}) for result in results}


def test_hits_that_hold_the_parts_come_nearer_and_are_outlined_where_those_lie(ask):
    for parts in ([EYE], [EYE, NOSE]):
        plain, checked = by_path(ask(*parts, second_pass=False)), ask(*parts)
        assert [hit.path for hit in checked[:2]] == ["chelsea.png", PASTED]
        assert checked[1].distance < 0.5 * plain[PASTED]["distance"]
        for part, match in zip(parts, checked[1].matches, strict=True):
            assert_allclose(match.box, landed(part["box"]), atol=0.005)
        assert list(by_path(checked[2:]).items()) == [
            item for item in plain.items() if item[0] not in ("chelsea.png", PASTED)
        ]

    # The part might be located where these forbid it.
    for parts in ([EYE | {"outer": [0, 0, 0.9, 0.9]}], [EYE, NOSE | {"role": "not"}]):
        assert ask(*parts) == ask(*parts, second_pass=False)


def test_every_way_of_asking_gives_a_slice_of_one_ranking(ask, collection, monkeypatch):
    plain, pasted = by_path(ask(EYE, second_pass=False)), collection[PASTED].pk
    whole = ask(EYE)
    assert [hit.distance for hit in whole] == sorted(hit.distance for hit in whole)
    assert ask(EYE, k=2) == whole[:2]
    assert ask(EYE, method="scan") == ask(EYE, method="ssa") == ask(EYE, method="noa") == whole
    assert ask(EYE, min_score=(plain[PASTED]["score"] + whole[1].score) / 2)[1] == whole[1]
    assert by_path(ask(EYE, only=[pasted], k=1)) == by_path(whole[1:2])
    assert by_path(ask(EYE, exclude=[pasted])) == by_path([whole[0], *whole[2:]])

    # Beyond the depth a hit is not checked, even when it is the only one asked for.
    monkeypatch.setattr(verifying, "DEPTH", 1)
    assert by_path(ask(EYE))[PASTED] == by_path(ask(EYE, only=[pasted]))[PASTED] == plain[PASTED]


def test_it_needs_no_original_and_passes_over_a_lost_working_copy(ask, collection, photos):
    whole = ask(EYE)
    photos.rename(photos.with_name("away"))
    assert ask(EYE) == whole

    unchecked = by_path(ask(EYE, second_pass=False))[PASTED]
    with previews.open_preview(collection[PASTED], "small") as file:
        PIL.Image.new("L", (8, 8)).save(file.name, "BMP")
    assert by_path(ask(EYE))[PASTED] == unchecked
    previews.delete([collection[PASTED]])
    assert by_path(ask(EYE))[PASTED] == unchecked


def test_both_pages_lay_the_parts_own_outline_on_the_hit(collection, owner_client):
    reference = {"image": collection["chelsea.png"].pk, "parts": [NOSE, EYE]}
    listed = hits(owner_client.get(url_of(reference, preset="same")))
    path = f"/search/compare/{collection[PASTED].pk}/"
    compared = owner_client.get(url_of(reference, preset="same", path=path)).text
    for html in (next(hit for hit in listed if PASTED in hit), compared):
        matrix = re.search(r'href="#reference0-1" transform="matrix\(([^)]*)\)"', html)[1]
        corners = np.c_[np.reshape(EYE["box"], (2, 2)) * [448, 298], [1, 1]]
        drawn = corners @ np.reshape(matrix.split(), (3, 2)).astype(float)
        assert_allclose(drawn.ravel(), 448 * landed(EYE["box"]), atol=2)
