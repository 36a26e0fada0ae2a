import base64
import io
import json
import re
import shutil
from html import unescape

import numpy as np
import PIL.Image
import pytest
from django.db import connection
from django.http import QueryDict
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from catalog.models import File, Image, RegionMap
from search import views
from search.answers import answer
from search.query import Part, Query, Reference
from search.references import stored_region_map
from search.selection import Selection
from tests.indexing import import_now

FACE = [0.15, 0.0, 0.9, 1.0]


@pytest.fixture
def cat(collection):
    return collection["chelsea.png"]


def labels_from(runs, shape):
    numbers = [int(number) for number in runs.split(",")]
    return np.repeat(numbers[1::2], numbers[::2]).reshape(shape)


def canvas_data(response):
    return json.loads(re.search(r'id="canvas-data"[^>]*>(.*?)</script>', response.text)[1])


def mask_text(greys):
    file = io.BytesIO()
    PIL.Image.fromarray(np.uint8(greys)).save(file, "PNG")
    return base64.urlsafe_b64encode(file.getvalue()).decode().rstrip("=")


def hits(response):
    """The HTML of each hit."""
    assert response.status_code == 200
    return re.findall(r'<li class="hit .*?</li>', response.text, re.DOTALL)


def names(response):
    return [re.search(r'alt="([^"]*)"', hit)[1] for hit in hits(response)]


def link(html, marker):
    found = re.search(rf'{marker} href="([^"]+)"', html)
    return found and unescape(found[1])


@pytest.mark.parametrize("url", ["/images/1/", "/images/1/core/", "/search/?image=1"])
def test_strangers_are_sent_to_sign_in(data_dir, client, url):
    assert client.get(url)["Location"].startswith("/login/")


def test_the_canvas_gets_the_stored_map_and_the_addresss_selection(owner_client, cat):
    region_map = stored_region_map(cat.pk, "objects")
    node = region_map.n_leaves + 3
    data = canvas_data(owner_client.get(f"/images/{cat.pk}/?regions={node}&box=0,0,.5,1&box=.1,.2,.3,.4"))
    assert (labels_from(data["runs"], (data["height"], data["width"])) == region_map.labels).all()
    assert data["regions"] == list(range(*region_map.spans[node]))
    assert data["boxes"] == [[0, 0, 0.5, 1], [0.1, 0.2, 0.3, 0.4]]


def test_the_cat_finds_the_pasted_cat_and_not_itself(owner_client, cat):
    found = names(owner_client.get(f"/search/?image={cat.pk}&box=0.15,0,0.9,1"))
    assert found[0] == "trip/cat_pasted.jpg"
    assert len(found) == 5
    assert "chelsea.png" not in found


def test_the_page_shows_the_engines_ranks_scores_and_regions(owner_client, cat):
    reference = Reference(image=cat.pk, parts=[Part(regions=[0]), Part(box=FACE)])
    expected = answer(Query(references=[reference], exclude=[cat.pk])).results
    response = owner_client.get(f"/search/?image={cat.pk}&regions=0&box=0.15,0,0.9,1")
    assert names(response) == [result.path for result in expected]
    for html, result in zip(hits(response), expected, strict=True):
        assert f"Rank </span>{result.rank}<" in html
        assert f"Score </span>{result.score:.2f}<" in html
        region_map = stored_region_map(result.image, "objects")
        outlines = re.findall(r'data-runs="([^"]+)"', html)
        assert len(outlines) == 2
        assert re.findall(r"line part-(\d)", html) == [str(match.part) for match in result.matches]
        for runs, match in zip(outlines, result.matches, strict=True):
            assert (labels_from(runs, region_map.labels.shape) == region_map.mask([match.region])).all()


def test_the_canvas_gets_the_addresss_mask_on_its_own_grid(owner_client, cat):
    greys = np.random.default_rng(0).integers(0, 16, (171, 256)) // 5 * 5
    text = mask_text(greys * 17)
    data = canvas_data(owner_client.get(f"/images/{cat.pk}/?mask={text}&polygon=0,0,.5,0,.5,1"))
    assert (labels_from(data["mask"]["runs"], greys.shape) == greys).all()
    assert data["mask"]["text"] == text
    assert data["polygons"] == [[[0, 0], [0.5, 0], [0.5, 1]]]


def test_masks_and_polygons_search_with_any_kind_of_preset(owner_client, photos):
    presets = ["jigsaw", "static", "whole", "thesis"]
    import_now(photos, presets)
    cat = Image.objects.get(file__name="chelsea.png")
    parts = [Part(polygon=[(0.1, 0.1), (0.5, 0.1), (0.3, 0.9)]), Part(mask=mask_text([[0, 90, 255]] * 2))]
    for preset in presets:
        query = Query(references=[Reference(image=cat.pk, parts=parts)], preset=preset, exclude=[cat.pk])
        url = f"/search/?image={cat.pk}&polygon=.1,.1,.5,.1,.3,.9&mask={parts[1].mask}&preset={preset}"
        response = owner_client.get(url)
        assert names(response) == [result.path for result in answer(query).results] != []
        assert ('class="core"' in response.text) == (preset == "jigsaw")
        assert len(hits(owner_client.get(link(hits(response)[0], 'class="again"')))) == 5
        assert len(hits(owner_client.get(f"/search/?image={cat.pk}&preset={preset}"))) == 5


def test_the_core_area_is_a_square_on_the_selection(owner_client, photos):
    import_now(photos / "trip", ["jigsaw"])
    url = f"/images/{Image.objects.get().pk}/core/?preset=jigsaw"
    core = owner_client.get(f"{url}&box=.25,.5,.5,.75").json()["core"]
    np.testing.assert_allclose(core, [0.25, 0.5, 0.5, 0.75], atol=0.03)
    assert owner_client.get(url).json() == {"core": None}
    refusal = owner_client.get(f"{url}&mask={mask_text([[0]])}")
    assert refusal.status_code == 400
    assert "The mask is empty" in refusal.json()["error"]


def test_selecting_everything_is_the_whole_photo(owner_client, cat):
    everything = ",".join(map(str, range(stored_region_map(cat.pk, "objects").n_leaves)))
    whole = hits(owner_client.get(f"/search/?image={cat.pk}"))
    assert whole
    assert hits(owner_client.get(f"/search/?image={cat.pk}&regions={everything}")) == whole


def test_a_hit_starts_a_new_search(owner_client, cat):
    best = hits(owner_client.get(f"/search/?image={cat.pk}&box=0.15,0,0.9,1"))[0]
    data = canvas_data(owner_client.get(link(best, 'class="frame"')))
    shape = data["height"], data["width"]
    outlined = labels_from(re.search(r'data-runs="([^"]+)"', best)[1], shape)
    assert (np.isin(labels_from(data["runs"], shape), data["regions"]) == outlined).all()
    assert names(owner_client.get(link(best, 'class="again"')))[0] == "chelsea.png"


def test_pages_join_up_and_cost_the_same_queries(owner_client, cat, monkeypatch):
    url = f"/search/?image={cat.pk}&regions=2"
    with CaptureQueriesContext(connection) as queries:
        everything = hits(owner_client.get(url))
    counts, pages = {len(queries)}, []
    monkeypatch.setattr(views, "PAGE_SIZE", 2)
    while url:
        with CaptureQueriesContext(connection) as queries:
            response = owner_client.get(url)
        counts.add(len(queries))
        assert bool(link(response.text, 'rel="prev"')) == bool(pages)
        pages.append(hits(response))
        url = link(response.text, 'rel="next"')
    assert pages == [everything[:2], everything[2:4], everything[4:]]
    assert len(counts) == 1
    assert "No more matches" in owner_client.get(f"/search/?image={cat.pk}&page=4").text


def test_a_lone_photo_has_nothing_to_compare_with(owner_client, photos):
    import_now(photos / "trip")
    assert "Nothing to compare with" in owner_client.get(f"/search/?image={Image.objects.get().pk}").text


def test_search_goes_on_while_the_originals_are_offline(owner_client, cat, photos):
    shutil.rmtree(photos)
    assert names(owner_client.get(f"/search/?image={cat.pk}&box=0.15,0,0.9,1"))[0] == "trip/cat_pasted.jpg"


def test_bad_parameters_are_refused_with_the_cause(owner_client, cat, photos):
    causes = {
        "regions=999": "no region 999",
        "regions=-1": "greater than or equal to 0",
        "regions=1,x": "valid integer",
        "box=0,0,1": "at least 4",
        "box=10,10,200,200": "not pixels",
        "box=.5,0,.2,1": "x0 &lt; x1",
        "box=0,0,nan,1": "finite",
        "regions=0" + "&box=0,0,1,1" * 256: "at most 256 parts",
        "polygon=0,0,1,1": "at least 3",
        "polygon=0,0,1,1,0,1,1": "polygon.0.3",
        "polygon=0,0,100,0,0,100": "less than or equal to",
        "mask=": "Cannot read the mask",
        "mask=é": "Cannot read the mask",
        "mask=bm90IGEgUE5H": "Cannot read the mask",
        "mask=a&mask=b": "at most one mask",
        f"mask={mask_text(np.zeros((20, 30)))}": "The mask is empty",
        f"mask_file={photos / 'rocket.jpg'}": "not permitted",
        "preset=<b>": "&lt;b&gt;",
        "page=0": "greater than or equal to 1",
        "page=417": "less than or equal to 416",
        "region=1": "not permitted",
        f"file={photos / 'rocket.jpg'}": "not permitted",
    }
    for parameters, cause in causes.items():
        for url in (f"/search/?image={cat.pk}&", f"/images/{cat.pk}/?"):
            response = owner_client.get(url + parameters)
            assert response.status_code == 400, parameters
            assert cause in response.text, parameters
    for parameters in ("", "image=x", f"image={10**30}", f"image={photos / 'rocket.jpg'}"):
        response = owner_client.get(f"/search/?{parameters}")
        assert response.status_code == 400
        assert "image: " in response.text


def test_photos_that_cannot_be_searched_say_so(owner_client, collection):
    hidden, bare = collection["coffee.png"], collection["rocket.jpg"]
    Image.objects.filter(pk=hidden.pk).update(file=None)
    RegionMap.objects.filter(image=bare).delete()
    for url in ("/images/{}/", "/search/?image={}"):
        assert owner_client.get(url.format(10**9)).status_code == 404
        assert owner_client.get(url.format(hidden.pk)).status_code == 404
        response = owner_client.get(url.format(bare.pk))
        assert response.status_code == 400
        assert "not indexed" in response.text
    assert len(hits(owner_client.get(f"/search/?image={collection['chelsea.png'].pk}"))) == 3


def test_names_stay_text(owner_client, cat):
    File.objects.update(name='<b>"bold"</title>.jpg')
    for url in (f"/images/{cat.pk}/", f"/search/?image={cat.pk}&regions=0"):
        html = owner_client.get(url).text
        assert "&lt;b&gt;&quot;bold&quot;&lt;/title&gt;.jpg" in html
        assert "<b>" not in html


sides = st.lists(st.floats(0, 1), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.tuples(sides, sides).map(lambda xy: [xy[0][0], xy[1][0], xy[0][1], xy[1][1]])
polygons = st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=3, max_size=6)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.builds(
        Selection,
        image=st.just(7),
        regions=st.lists(st.integers(0, 510), max_size=5),
        box=st.lists(boxes, max_size=3),
        polygon=st.lists(polygons, max_size=2),
        mask=st.none() | st.text("Az09+/-_="),
        preset=st.just("objects"),
        page=st.integers(1, 416),
    )
)
def test_the_address_reproduces_the_selection(selection):
    assert Selection.parse(QueryDict(selection.results_url(selection.page).partition("?")[2])) == selection
