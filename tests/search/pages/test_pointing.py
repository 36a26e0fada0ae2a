import io
import json
import re
from datetime import timedelta

import numpy as np
import PIL.Image
import pytest

from catalog.models import File, Image, RegionMap
from search import visitors
from search.address import edit_url
from search.answers import answer
from search.query import Query, QueryError
from tests.indexing import import_now, stored_region_map
from tests.search.pages.reading import labels_from, mask_text


@pytest.fixture
def cat(data_dir, photos):
    import_now(photos / "trip")
    return Image.objects.get()


def canvas_data(response):
    return json.loads(re.search(r'id="canvas-data"[^>]*>(.*?)</script>', response.text)[1])


@pytest.mark.parametrize(
    "url", ["/images/1/", "/core/", "/dropped/", "/dropped/a/", "/dropped/a/preview.jpg"]
)
def test_strangers_are_sent_to_sign_in(data_dir, client, url):
    assert client.get(url)["Location"].startswith("/login/")


def test_the_canvas_gets_the_tree_and_the_short_forms_selection(owner_client, cat):
    tree = stored_region_map(cat.pk, "objects")
    greys = np.random.default_rng(0).integers(0, 16, (256, 256)) // 5 * 5
    mask = mask_text(greys * 17)
    data = canvas_data(owner_client.get(f"/images/{cat.pk}/?regions=19&box=0,0,.5,1&mask={mask}"))
    drawn = data["maps"]["tree"]
    assert (labels_from(drawn["runs"], (drawn["height"], drawn["width"])) == tree.labels).all()
    assert drawn["spans"] == tree.spans.tolist()
    parts = [{"regions": [19]}, {"box": [0, 0, 0.5, 1]}, {"mask": mask}]
    assert data["query"] == {"references": [{"image": cat.pk, "parts": parts}], "preset": "objects"}
    assert (labels_from(data["masks"]["runs"][mask], greys.shape) == greys).all()


def test_a_carried_query_gains_this_photo_and_survives_those_that_have_gone(owner_client, cat):
    query = {"references": [{"image": cat.pk + 1}, {"visitor": "a" * 32}], "collapse": True}
    data = canvas_data(
        owner_client.get(f"/images/{cat.pk}/", {"q": json.dumps(query), "segmenter": "static"})
    )
    assert (data["here"], data["carried"], data["segmenter"]) == (2, True, "static")
    assert [photo and photo["name"] for photo in data["photos"]] == [None, None, "cat_pasted.jpg"]
    assert data["query"]["collapse"]


def test_what_is_offered_is_what_the_planner_accepts(owner_client, photos):
    presets = ["objects", "static", "blobworld", "simplicity", "visualseek", "jigsaw"]
    import_now(photos / "trip", presets)
    image = Image.objects.get().pk
    offered = canvas_data(owner_client.get(f"/images/{image}/"))["presets"]
    assert offered.keys() == set(presets)
    left, right = {"box": [0, 0, 0.4, 1]}, {"box": [0.6, 0, 1, 1]}
    uses = {
        "roles": {"parts": [left, right | {"role": "not", "weight": 2}]},
        "limits": {"parts": [left | {"size": [0, 0.9]}]},
        "relations": {"parts": [left, right], "keep_layout": True},
    }

    def is_accepted(preset, reference):
        try:
            answer(Query(references=[reference | {"image": image}], preset=preset))
        except QueryError:
            return False
        return True

    for preset in presets:
        for ability, reference in uses.items():
            assert offered[preset][ability] == is_accepted(preset, reference), (preset, ability)


def test_the_core_area_is_a_square_on_the_selection(owner_client, photos):
    import_now(photos / "trip", ["jigsaw"])
    url = f"/core/?image={Image.objects.get().pk}&preset=jigsaw"
    core = owner_client.get(f"{url}&box=.25,.5,.5,.75").json()["core"]
    np.testing.assert_allclose(core, [0.25, 0.5, 0.5, 0.75], atol=0.03)
    assert owner_client.get(url).json() == {"core": None}
    refusal = owner_client.get(f"{url}&mask={mask_text([[0]])}")
    assert refusal.status_code == 400
    assert "The mask is empty" in refusal.json()["error"]


def test_a_dropped_photo_has_a_page_until_it_expires(owner_client, cat, photos, monkeypatch):
    with (photos / "rocket.jpg").open("rb") as file:
        url = owner_client.post("/dropped/", {"photo": file})["Location"]
    data = canvas_data(owner_client.get(f"{url}?regions=3"))
    [photo] = data["photos"]
    assert edit_url(Query(**data["query"])).startswith(url)
    preview = PIL.Image.open(io.BytesIO(owner_client.get(photo["large"]).getvalue()))
    assert preview.size == (photo["width"], photo["height"]) == (640, 427)
    assert Image.objects.count() == 1

    monkeypatch.setattr(visitors, "LIFETIME", timedelta(0))
    assert "has expired" in owner_client.get(url).text
    assert owner_client.get(photo["large"]).status_code == 404


def test_a_drop_that_is_not_one_photo_is_refused(owner_client):
    for files in ([], [io.BytesIO(b"text")], [io.BytesIO(b"a"), io.BytesIO(b"b")]):
        response = owner_client.post("/dropped/", {"photo": files})
        assert response.status_code == 400
        assert ("Choose one photo" in response.text) == (len(files) != 1)


def test_bad_parameters_are_refused_with_the_cause(owner_client, cat):
    causes = {
        "regions=999": "no region 999",
        f'q={{"references":[{{"image":{cat.pk},"parts":[{{"regions":[999]}}]}}]}}': "no region 999",
        'q={"references":[{"file":"a.jpg"}]}': "Only the command line",
        "q={": "Invalid JSON",
        "box=10,10,200,200": "not pixels",
        "mask=bm90IGEgUE5H": "Cannot read the mask",
        f"mask={mask_text(np.zeros((20, 20)))}": "The mask is empty",
        "preset=<b>": "&lt;b&gt;",
        "segmenter=<b>": "&lt;b&gt;",
        "region=1": "means nothing here",
    }
    for parameters, cause in causes.items():
        response = owner_client.get(f"/images/{cat.pk}/?{parameters}")
        assert response.status_code == 400, parameters
        assert cause in response.text, parameters


def test_names_stay_text_and_photos_that_cannot_be_searched_say_so(owner_client, cat):
    url = f"/images/{cat.pk}/"
    File.objects.update(name='<b>"bold"</title>.jpg')
    html = owner_client.get(url).text
    assert "&lt;b&gt;&quot;bold&quot;&lt;/title&gt;.jpg" in html
    assert "<b>" not in html

    RegionMap.objects.all().delete()
    assert "not indexed" in owner_client.get(url).text
    Image.objects.update(file=None)
    assert owner_client.get(url).status_code == 404
