import re
import shutil

import numpy as np
import PIL.Image
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from catalog import tags
from catalog.models import File, Image, RegionMap
from search import visitors
from search.answers import answer
from search.pages import results
from search.query import Part, Query, Reference
from tests.indexing import import_now, stored_region_map
from tests.search.pages.reading import (
    FACE,
    form_values,
    hits,
    labels_from,
    link,
    links,
    mask_text,
    names,
    query_in,
    submit,
    url_of,
)

ADVANCED = "/search/advanced/"


@pytest.fixture
def cat(collection):
    return collection["chelsea.png"]


@pytest.fixture
def face(cat):
    return {"image": cat.pk, "parts": [{"box": FACE}]}


def asked(response):
    return query_in(response.wsgi_request.get_full_path())


@pytest.mark.parametrize("url", ["/search/?image=1", "/search/narrowing/", ADVANCED])
def test_strangers_are_sent_to_sign_in(data_dir, client, url):
    assert client.get(url)["Location"].startswith("/login/")


def test_the_cat_finds_the_pasted_cat_and_a_hit_starts_a_new_search(owner_client, cat, photos):
    shutil.rmtree(photos)  # Search goes on while the originals are offline.
    response = owner_client.get(f"/search/?image={cat.pk}&box=0.15,0,0.9,1")
    assert names(response)[0] == "trip/cat_pasted.jpg"
    assert len(names(response)) == 5
    assert "chelsea.png" not in names(response)

    best = hits(response)[0]
    [reference] = query_in(link(best, 'class="frame"'))["references"]
    assert link(best, 'class="frame"').startswith(f"/images/{reference['image']}/")
    region_map = stored_region_map(reference["image"], "objects")
    outlined = labels_from(re.search(r'data-runs="([^"]+)"', best)[1], region_map.labels.shape)
    assert (region_map.mask(reference["parts"][0]["regions"]) == outlined).all()
    assert names(owner_client.get(link(best, 'class="again"')))[0] == "chelsea.png"

    everything = ",".join(map(str, range(stored_region_map(cat.pk, "objects").n_leaves)))
    whole = names(owner_client.get(f"/search/?image={cat.pk}"))
    assert names(owner_client.get(f"/search/?image={cat.pk}&regions={everything}")) == whole != []


def test_the_page_shows_every_reference_and_the_engines_ranks_scores_and_regions(owner_client, cat, photos):
    token = visitors.admit(SimpleUploadedFile("a.jpg", (photos / "rocket.jpg").read_bytes()))
    references = [
        {
            "image": cat.pk,
            "parts": [{"regions": [0], "weight": 2}, {"box": FACE, "size": [0, 0.9]}],
            "relations": [{"parts": [1, 0], "is": "left_of"}],
        },
        {
            "visitor": token,
            "parts": [{"regions": [1], "role": "not"}, *({"regions": [n]} for n in (2, 3, 4, 5))],
        },
    ]
    expected = answer(Query.model_validate({"references": references, "exclude": [cat.pk]})).results
    response = owner_client.get(url_of(*references))
    assert names(response) == [result.path for result in expected] != []
    for html, result in zip(hits(response), expected, strict=True):
        assert f"Rank </span>{result.rank}<" in html
        assert f"Score </span>{result.score:.2f}<" in html
        assert re.findall(r"line part-(\d)", html) == list("013450")
        region_map = stored_region_map(result.image, "objects")
        for runs, match in zip(re.findall(r'data-runs="([^"]+)"', html), result.matches, strict=True):
            assert (labels_from(runs, region_map.labels.shape) == region_map.mask([match.region])).all()

    column = re.search(r'<section class="query.*?</section>', response.text, re.DOTALL)[0]
    assert re.findall(r"line part-(\d)", column) == list("0123450")
    words = " ".join(re.sub("<[^>]*>", " ", column).split())
    for told in ("Region weight 2", "Box 0\N{EN DASH}90% of", "Part 2 left of Part 1", "Part 3 Region not"):
        assert told in words
    with_whole = owner_client.get(url_of({"visitor": token}, references[0]))
    assert re.findall(r"line part-(\d)", hits(with_whole)[0]) == list("201")
    edits = re.findall(r'class="link" href="([^"?]+)', column)
    assert len(edits) == 2
    assert edits[0] == f"/images/{cat.pk}/"
    assert token in edits[1]


def test_masks_and_polygons_search_and_compare_with_any_kind_of_preset(owner_client, photos):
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
        assert ("data-mark" in response.text) == (preset != "jigsaw")
        assert ("radius" in form_values(response, ADVANCED)) == (preset == "jigsaw")
        assert len(hits(owner_client.get(link(hits(response)[0], 'class="again"')))) == 5
        assert asked(submit(owner_client, response, "advanced")).keys() == {"references", "preset"}
        for page in (response, owner_client.get(f"/search/?image={cat.pk}&preset={preset}")):
            compared = owner_client.get(link(hits(page)[0], 'class="beside"'))
            assert ("<table" in compared.text) == (preset in ("jigsaw", "thesis"))


def test_pages_join_up_cost_the_same_queries_and_hold_still_during_an_import(
    owner_client, cat, photos, monkeypatch
):
    url = first = f"/search/?image={cat.pk}&regions=2"
    everything = names(owner_client.get(url))
    monkeypatch.setattr(results, "PAGE_SIZE", 2)
    counts, pages = set(), []
    while url:
        with CaptureQueriesContext(connection) as queries:
            response = owner_client.get(url)
        assert bool(link(response.text, 'rel="prev"')) == bool(pages)
        if pages:
            counts.add(len(queries))
        else:
            PIL.Image.open(photos / "chelsea.png").save(photos / "newcomer.jpg")
            import_now(photos)
            owner_client.get(first)  # The first search after a change counts the photos.
        pages.append(names(response))
        url = link(response.text, 'rel="next"')
    assert pages == [everything[:2], everything[2:4], everything[4:]]
    assert len(counts) == 1
    assert "newest" not in query_in(links(response.text)["Edit"]).get("filters", {})
    assert names(owner_client.get(first))[0] == "newcomer.jpg"
    assert "No more matches" in owner_client.get(f"{first}&page=5000").text


def test_the_last_page_ends_at_the_greatest_k(owner_client, cat, monkeypatch):
    monkeypatch.setattr(results, "PAGE_SIZE", 3)
    monkeypatch.setattr(results, "MAX_K", 4)
    response = owner_client.get(f"/search/?image={cat.pk}&page=2")
    assert len(hits(response)) == 1
    assert not link(response.text, 'rel="next"')
    assert owner_client.get(f"/search/?image={cat.pk}&page=3").status_code == 400


def test_each_filter_narrows_shows_and_can_be_removed(owner_client, collection, face):
    tags.add([collection["coffee.png"].pk], "drinks")
    start = owner_client.get(url_of(face))
    scores = [float(score) for score in re.findall(r"Score </span>([\d.]+)", start.text)]
    least = round((scores[0] + scores[1]) / 2, 3)
    for changes, chip, left in [
        ({"keywords": "rocket"}, "Keywords: rocket", ["rocket.jpg"]),
        ({"tag": "drinks"}, "Tag: drinks", ["coffee.png"]),
        ({"folder": "trip"}, "Folder: trip", ["trip/cat_pasted.jpg"]),
        ({"min_side": 700}, "At least 700 px", ["motorcycle_left.png"]),
        ({"max_side": 0}, "At most 0 px", []),
        ({"taken_from": "2999-01-31"}, "From 31 Jan 2999", []),
        ({"taken_to": "1900-02-01"}, "Until 1 Feb 1900", []),
        ({"min_score": least}, f"Score at least {least}", ["trip/cat_pasted.jpg"]),
    ]:
        narrowed = submit(owner_client, start, "narrowing", **changes)
        assert names(narrowed) == left, chip
        assert ("No match passes these filters" in narrowed.text) == (not left)
        assert asked(submit(owner_client, narrowed, "narrowing")) == asked(narrowed)
        assert query_in(links(narrowed.text)[f"Remove {chip}"]) == {"references": [face], "preset": "objects"}


def test_settings_reach_the_query_and_stay_in_the_form(owner_client, face, cat):
    start = owner_client.get(url_of(face, filters={"min_side": 10}))
    changes = {"tree:same": "on", "tree:same:weight": "0.5", "tree:same:metric": "l1", "matcher": "best"}
    tuned = submit(owner_client, start, "advanced", method="scan", use_penalty=None, **changes)
    query = asked(tuned)
    assert query == {
        "references": [face],
        "preset": "objects",
        "features": [
            {"name": "objects"},
            {"name": "same", "segmenter": "tree", "weight": 0.5, "metric": "l1"},
        ],
        "matcher": "best",
        "filters": {"min_side": 10},
        "method": "scan",
        "hints": {"UsePenalty": False},
    }
    assert names(tuned) == [
        r.path for r in answer(Query.model_validate(query | {"exclude": [cat.pk]})).results
    ]
    assert "<dt>Method that ran</dt><dd>scan</dd>" in tuned.text
    assert "<dt>Photos searched</dt><dd>5</dd>" in tuned.text
    assert asked(submit(owner_client, tuned, "advanced")) == query
    assert asked(submit(owner_client, tuned, "advanced", second_pass=None)) == query | {"second_pass": False}
    assert query_in(links(tuned.text)["Reset to the defaults"]).keys() == {"references", "preset", "filters"}


def test_a_feature_over_other_regions_keeps_what_was_pointed_at(owner_client, photos):
    import_now(photos, ["thesis", "felzenszwalb:colour_set"])
    cat = Image.objects.get(file__name="chelsea.png")
    start = owner_client.get(f"/search/?image={cat.pk}&regions=1&preset=thesis")
    tuned = submit(
        owner_client, start, "advanced", **{"jseg:lab_moments": None, "felzenszwalb:colour_set": "on"}
    )
    runs = [re.findall(r'data-runs="([^"]+)"', response.text) for response in (start, tuned)]
    assert runs[0][0] == runs[1][0]
    best = answer(Query.model_validate(asked(tuned) | {"exclude": [cat.pk]})).results[0]
    region_map = stored_region_map(best.image, "felzenszwalb:colour_set")
    assert (
        labels_from(runs[1][1], region_map.labels.shape) == region_map.mask([best.matches[0].region])
    ).all()


def test_a_refused_setting_shows_its_cause_and_loses_nothing(owner_client, cat):
    reference = {"image": cat.pk, "parts": [{"box": FACE, "size": [0.1, 1.0]}]}
    kept = {"references": [reference], "preset": "objects", "filters": {"folder": "trip"}}
    start = owner_client.get(url_of(reference, filters=kept["filters"]))
    for panel, changes, cause in [
        ("advanced", {"matcher": "irm"}, "limits on parts need"),
        ("advanced", {"tree:objects": None}, "at least one feature"),
        ("advanced", {"tree:objects:weight": "2", "combine_features": "or"}, "weights on"),
        ("narrowing", {"min_score": "7", "keywords": "cat"}, "Minimum score: Ensure"),
        ("narrowing", {"taken_from": "soon"}, "valid date"),
    ]:
        refusal = submit(owner_client, start, panel, **changes)
        assert refusal.status_code == 400
        assert cause in refusal.text
        values = form_values(refusal, f"/search/{panel}/")
        assert {name: values.get(name) for name in changes} == changes
        assert query_in(links(refusal.text)["Back to the matches"]) == kept
    bookmarked = owner_client.get(url_of(reference, filters=kept["filters"], matcher="irm"))
    assert query_in(links(bookmarked.text)["Use the default settings"]) == kept


def test_pages_with_no_hits_say_why(owner_client, photos):
    import_now(photos / "trip", ["thesis"])
    lone = Image.objects.get().pk
    assert "Nothing to compare with" in owner_client.get(f"/search/?image={lone}").text
    shutil.copy(photos / "rocket.jpg", photos / "trip")
    import_now(photos / "trip", ["thesis"])
    impossible = {"image": lone, "parts": [{"box": FACE, "size": [0, 0]}]}
    assert "No photo has all of this" in owner_client.get(url_of(impossible)).text
    (photos.parent / "other").mkdir()
    shutil.copy(photos / "coffee.png", photos.parent / "other")
    import_now(photos.parent / "other", ["whole"])
    assert "Left out: 1 photo that is not" in owner_client.get(f"/search/?image={lone}&preset=thesis").text


def test_bad_addresses_are_refused_with_the_cause(owner_client, cat, photos):
    causes = {
        "regions=999": "no region 999",
        "regions=1,x": "valid integer",
        "box=10,10,200,200": "not pixels",
        "box=0,0,nan,1": "finite",
        "polygon=0,0,1,1": "at least 3",
        "mask=é": "Cannot read the mask",
        f"mask={mask_text(np.zeros((20, 30)))}": "The mask is empty",
        "preset=<b>": "&lt;b&gt;",
        "page=0": "from 1 to 417",
        "page=418": "from 1 to 417",
        f"page={'9' * 5000}": "from 1 to 417",
        "region=1": "means nothing here: region",
        f"file={photos / 'rocket.jpg'}": "means nothing here: file",
    }
    urls = {f"/search/?image={cat.pk}&{parameters}": cause for parameters, cause in causes.items()}
    for path in ("/search/", "/search/narrowing/", ADVANCED, f"/search/compare/{cat.pk}/"):
        urls |= {
            f"{path}?q=%7B": "Invalid JSON",
            url_of({"file": str(photos / "rocket.jpg")}, path=path): "Only the command line",
            url_of({"visitor": "0" * 32}, path=path): "expired",
            url_of({"image": cat.pk, "parts": [{"regions": [999]}]}, path=path): "no region 999",
        }
    for url, cause in urls.items():
        response = owner_client.get(url)
        assert response.status_code == 400, url
        assert cause in response.text, url


def test_photos_that_cannot_be_searched_say_so(owner_client, collection):
    hidden, bare = collection["coffee.png"], collection["rocket.jpg"]
    Image.objects.filter(pk=hidden.pk).update(file=None)
    RegionMap.objects.filter(image=bare).delete()
    assert owner_client.get(f"/search/?image={10**9}").status_code == 404
    assert owner_client.get(f"/search/?image={hidden.pk}").status_code == 404
    response = owner_client.get(f"/search/?image={bare.pk}")
    assert response.status_code == 400
    assert "not indexed" in response.text
    assert "coffee.png" not in names(owner_client.get(f"/search/?image={collection['chelsea.png'].pk}"))


def test_names_tags_and_filters_stay_text(owner_client, collection, face):
    hostile, escaped = '<x>"y"</title>', "&lt;x&gt;&quot;y&quot;&lt;/title&gt;"
    File.objects.update(name=f"{hostile}.jpg")
    tags.add([image.pk for image in collection.values()], hostile)
    found = owner_client.get(url_of(face, filters={"tags": [hostile]}))
    assert f"Tags: </span>{escaped}" in hits(found)[0]
    for response in [
        found,
        owner_client.get(link(hits(found)[0], 'class="beside"')),
        submit(owner_client, found, "narrowing", keywords=hostile, folder=hostile),
        submit(owner_client, found, "advanced", matcher=hostile),
        owner_client.get(
            owner_client.post("/saved/new/", form_values(found, "/saved/new/") | {"name": hostile})[
                "Location"
            ]
        ),
    ]:
        assert f"{escaped}.jpg" in response.text
        assert "<x>" not in response.text
    assert f"Saved as “{escaped}”" in response.text
