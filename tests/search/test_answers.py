import itertools
import shutil

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.spatial.distance import cdist

from catalog import changes
from catalog.models import File, Space
from search import expansion, second_pass
from search.answers import answer
from search.builds import Index
from search.query import Query, QueryError, explain
from search.references import selection_parts
from tests.indexing import import_now, index_now, stored_region_map

CAT = [0.2, 0.1, 0.85, 0.95]


def ask(*references, **fields):
    return answer(Query.model_validate({"references": references, **fields})).results


def test_a_box_around_the_cat_finds_the_other_cat_and_outlines_it(collection):
    cat = collection["chelsea.png"]
    [first, *_] = ask({"image": cat.pk, "parts": [{"box": CAT}]}, exclude=[cat.pk])
    assert first.path == "trip/cat_pasted.jpg"
    x0, y0, _, _ = first.matches[0].box
    assert x0 > 0.45
    assert y0 > 0.5


def test_a_stored_region_finds_itself_exactly(collection):
    image = collection["coffee.png"]
    [first, *rest] = ask({"image": image.pk, "parts": [{"regions": [3]}]})
    assert (first.image, first.matches[0].region) == (image.pk, 3)
    assert first.distance == pytest.approx(0, abs=1e-3)
    assert first.score > rest[0].score >= rest[-1].score > 0


@pytest.mark.parametrize("parts", [[], [{"regions": [2]}], [{"regions": [0, 5]}, {"regions": [9]}]])
def test_a_file_gives_the_answer_of_its_indexed_copy(collection, photos, parts):
    by_id = ask({"image": collection["astronaut.png"].pk, "parts": parts})
    by_file = ask({"file": str(photos / "astronaut.png"), "parts": parts})
    assert [r.image for r in by_file] == [r.image for r in by_id]
    assert [r.distance for r in by_file] == pytest.approx([r.distance for r in by_id], abs=1e-3)


@pytest.mark.parametrize("method", ["auto", "scan", "ssa", "noa"])
def test_it_agrees_with_brute_force_over_the_metadb(collection, method):
    space = Space.objects.get(feature="objects")
    normalisation = Index(space).current_build().normalisation

    def vectors(image):
        return normalisation.apply(space.unpack(image.vectors.get(space=space).data)).astype(np.float16)

    def brute_force(query, image):
        region_map = stored_region_map(image.pk, "objects")
        leaves = [set(region_map.leaves_of([r])) for r in range(region_map.n_regions)]
        costs = cdist(query, vectors(image))
        pairs = itertools.permutations(range(len(leaves)), 2)
        return min(costs[0, a] + costs[1, b] for a, b in pairs if not leaves[a] & leaves[b]) / 2

    cat = collection["chelsea.png"]
    expected = sorted((brute_force(vectors(cat)[[1, 20]], image), image.pk) for image in collection.values())
    results = ask({"image": cat.pk, "parts": [{"regions": [1]}, {"regions": [20]}]}, method=method, k=4)
    assert [r.image for r in results] == [pk for _, pk in expected[:4]]
    assert [r.distance for r in results] == pytest.approx([d for d, _ in expected[:4]], abs=1e-4)


def test_selecting_everything_is_the_whole_image(collection):
    image = collection["rocket.jpg"]
    region_map = stored_region_map(image.pk, "objects")
    parts = selection_parts(region_map, list(range(region_map.n_leaves)))
    assert ask({"image": image.pk, "parts": parts}) == ask({"image": image.pk})


def test_search_works_while_the_originals_are_offline(collection, photos):
    shutil.rmtree(photos)
    assert ask({"image": collection["coffee.png"].pk, "parts": [{"box": CAT}]})[0].path == "coffee.png"


def test_a_removed_photo_is_gone_before_the_index_catches_up(collection):
    changes.forget_files(File.objects.filter(name="trip/cat_pasted.jpg"))
    paths = [result.path for result in ask({"image": collection["chelsea.png"].pk}, k=3)]
    assert len(paths) == 3
    assert "trip/cat_pasted.jpg" not in paths


def test_what_cannot_be_answered_names_its_cause(collection, photos):
    (photos / "notes.jpg").write_text("text")
    for reference, cause in [
        ({"image": 999_999}, "no image 999999"),
        ({"image": collection["coffee.png"].pk, "parts": [{"regions": [99]}]}, "no region 99"),
        ({"file": str(photos / "gone.jpg")}, "No such file"),
        ({"file": str(photos)}, "directory"),
        ({"file": "~draft.png"}, "No such file"),
        ({"file": str(photos / "notes.jpg")}, "not a JPEG"),
    ]:
        with pytest.raises(QueryError, match=cause):
            ask(reference)


def test_an_empty_catalogue_says_so(data_dir):
    with pytest.raises(QueryError, match="Nothing is indexed"):
        ask({"image": 1})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"references": []}, "references"),
        ({"references": [{}]}, "either an image id or a file"),
        ({"references": [{"image": 1, "part": []}]}, "references.0.part"),
        ({"references": [{"image": 1, "parts": [{}]}]}, "exactly one of regions, box"),
        ({"references": [{"image": 1, "parts": [{"box": [10, 20, 200, 300]}]}]}, "not pixels"),
        ({"references": [{"image": 1, "parts": [{"box": [0.5, 0.2, 0.1, 0.3]}]}]}, "x0 < x1"),
        ({"references": [{"image": 1, "parts": [{"box": [0, 0, float("nan"), 1]}]}]}, "finite"),
        ({"references": [{"file": "\ud800"}]}, "references.0.file"),
        ({"references": [{"image": 1}], "k": 10_001}, "10000"),
        ({"references": [{"image": 1}], "preset": "object"}, "choose from objects"),
    ],
)
def test_a_malformed_query_names_its_cause(fields, cause):
    with pytest.raises(ValidationError) as caught:
        Query.model_validate(fields)
    assert cause in explain(caught.value)


def test_another_segmenters_regions_can_be_searched_with_at_once(collection):
    image = collection["chelsea.png"]
    [own, other, *_] = ask({"image": image.pk, "parts": [{"regions": [0], "segmenter": "static"}]})
    assert (own.path, other.path) == ("chelsea.png", "trip/cat_pasted.jpg")
    assert not image.region_maps.filter(segmenter="static")


def test_a_box_around_everything_is_the_whole_image(collection):
    image = collection["coffee.png"].pk
    assert ask({"image": image, "parts": [{"box": [0, 0, 1, 1]}]}) == ask({"image": image})


def test_photos_that_lack_the_preset_are_counted_and_none_at_all_is_an_error(collection, photos, tmp_path):
    reference = {"file": str(photos / "coffee.png")}
    (tmp_path / "more").mkdir()
    shutil.copy(photos / "coffee.png", tmp_path / "more")
    import_now(tmp_path / "more", ["whole", "jigsaw"])
    for preset in ("whole", "jigsaw"):
        assert answer(Query(references=[reference], preset=preset)).stats["unindexed"] == 5

    changes.forget_files(File.objects.filter(name="coffee.png"))
    index_now()
    for preset in ("whole", "jigsaw"):
        with pytest.raises(QueryError, match="No photo is searchable"):
            ask(reference, preset=preset)


@pytest.fixture
def few_teachers(monkeypatch):
    """So that six photos are enough for a second pass."""
    for module in (expansion, second_pass):
        monkeypatch.setattr(module, "TEACHERS", 4)
        monkeypatch.setattr(module, "KEPT", 2)


def test_the_second_pass_serves_a_few_parts_and_can_be_turned_off(collection, few_teachers):
    cat = {"image": collection["chelsea.png"].pk, "parts": [{"box": CAT}]}
    twice, once = ask(cat), ask(cat, second_pass=False)
    assert twice[:2] == once[:2]
    assert twice[-1].distance != once[-1].distance
    assert all(hit.matches[0].features == {"objects": pytest.approx(hit.distance)} for hit in twice[2:])
    assert ask(cat, min_score=twice[3].score) == twice[:4]
    assert ask(cat, exclude=[twice[0].image])[-1].distance == twice[-1].distance

    two_parts = cat | {"parts": [{"regions": [1]}, {"regions": [20]}]}
    twice, once = ask(two_parts), ask(two_parts, second_pass=False)
    assert twice[:2] == once[:2]
    assert twice[-1].distance == pytest.approx(np.mean([match.distance for match in twice[-1].matches]))
    assert twice[-1].distance != once[-1].distance
    marks = {"right": [twice[1].image]}
    assert ask(cat, feedback=marks) == ask(cat, feedback=marks, second_pass=False)
