import base64
import io
import json

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from django.core.management import call_command
from skimage import data

from catalog import changes
from catalog.models import File, Image, Vectors
from search.answers import answer
from search.builds import all_indexes
from search.checking import verify
from search.query import Query, QueryError
from tests.indexing import import_now

# The cup and saucer in coffee.png, and where the test pastes them at two thirds of their size.
CUP = (80, 20, 480, 390)
PASTED = (230, 220, 497, 467)


@pytest.fixture
def mask():
    mask = PIL.Image.new("L", (600, 400))
    PIL.ImageDraw.Draw(mask).ellipse(CUP, fill=255)
    return mask


@pytest.fixture
def coffee(data_dir, photos, mask):
    scene = PIL.Image.fromarray(data.gravel()).convert("RGB")
    size = (PASTED[2] - PASTED[0], PASTED[3] - PASTED[1])
    cup, shape = (image.crop(CUP).resize(size) for image in (PIL.Image.fromarray(data.coffee()), mask))
    scene.paste(cup, PASTED[:2], shape)
    scene.save(photos / "picnic.png")
    import_now(photos, ["jigsaw"])
    return Image.objects.get(file__name="coffee.png").pk


def ask(*references, **fields):
    return answer(Query.model_validate({"references": references, "preset": "jigsaw", **fields}))


def painted(image, mask):
    buffer = io.BytesIO()
    mask.save(buffer, "PNG")
    return {"image": image, "parts": [{"mask": base64.b64encode(buffer.getvalue()).decode()}]}


def test_a_round_thing_is_found_first_at_another_place_and_scale(coffee, mask):
    [hit, *_] = ask(painted(coffee, mask), exclude=[coffee]).results
    assert hit.path == "picnic.png"
    assert hit.matches[0].box == pytest.approx(np.divide(PASTED, 512), abs=0.1)


def test_the_command_line_takes_a_mask_file(coffee, mask, photos, tmp_path):
    mask.save(tmp_path / "mask.png")
    out = io.StringIO()
    call_command(
        "search", photos / "coffee.png", "--mask", tmp_path / "mask.png", "--json", "-k", 2, stdout=out
    )
    assert {result["path"] for result in json.loads(out.getvalue())["results"]} == {
        "coffee.png",
        "picnic.png",
    }


def test_candidates_radius_and_filters_are_part_of_the_query(coffee):
    whole = {"image": coffee}
    one = ask(whole, candidates=1)
    assert ([result.image for result in one.results], one.stats["candidates"]) == ([coffee], 1)

    rigid, loose = ({r.image: r.distance for r in ask(whole, radius=radius).results} for radius in (0, 0.1))
    assert len(rigid) == 7
    assert all(loose[image] < rigid[image] for image in rigid if image != coffee)

    other = max(rigid, key=rigid.get)
    assert [result.image for result in ask(whole, candidates=3, only=[other]).results] == [other]
    changes.forget_files(File.objects.filter(name="coffee.png"))
    assert coffee not in [result.image for result in ask({"image": other}).results]


def test_references_are_combined(coffee):
    first, second = {"image": coffee}, {"image": Image.objects.get(file__name="rocket.jpg").pk}

    def distances(*references, **fields):
        return np.array(
            [r.distance for r in sorted(ask(*references, **fields).results, key=lambda r: r.image)]
        )

    a, b = distances(first), distances(second)
    assert distances(first, second, combine="and") == pytest.approx(np.maximum(a, b))
    assert distances(first, second, combine="or") == pytest.approx(np.minimum(a, b))
    assert distances(first | {"weight": 3}, second) == pytest.approx((3 * a + b) / 4)


def test_another_step_needs_no_extraction_and_other_features_do(coffee, photos):
    with pytest.raises(QueryError, match="--presets jigsaw:step=1"):
        ask({"image": coffee}, preset="jigsaw:step=1")
    assert import_now(photos, ["jigsaw:step=1"])["unchanged"] == 7
    fine, coarse = (
        ask({"image": coffee}, preset=name).stats["signatures"] for name in ("jigsaw:step=1", "jigsaw")
    )
    assert fine > 3 * coarse

    import_now(photos, ["jigsaw:ranking=hsv+contrast"])
    assert Vectors.objects.count() == 14
    assert ask({"image": coffee}, preset="jigsaw:ranking=hsv+contrast").results[0].image == coffee
    assert [verify(index) for index in all_indexes()] == [7, 7]


def test_a_key_that_would_change_nothing_is_refused(coffee, photos):
    with pytest.raises(QueryError, match='"matcher" applies only to presets with regions'):
        ask({"image": coffee}, matcher="irm")
    with pytest.raises(QueryError, match='"radius" applies only to Jigsaw'):
        ask({"image": coffee}, preset="whole", radius=0.1)


def test_masks_and_polygons_work_with_other_presets(coffee, mask, photos):
    import_now(photos, ["objects", "whole"])
    polygon = {"image": coffee, "parts": [{"polygon": [[0.2, 0.1], [0.8, 0.1], [0.75, 0.9], [0.2, 0.9]]}]}
    for reference in (painted(coffee, mask), polygon):
        assert ask(reference, preset="objects", exclude=[coffee]).results[0].path == "picnic.png"
        assert ask(reference, preset="whole").results[0].image == coffee
