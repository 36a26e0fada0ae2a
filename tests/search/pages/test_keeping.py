import base64
import csv
import io
import json
import zipfile
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import PIL.Image
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import QueryDict

from catalog import jobs, tags
from catalog.models import File, Image, Tag
from search import address, visitors
from search.answers import answer
from search.models import SavedSearch
from search.query import Query
from segmentation.segmenters import SEGMENTERS
from tests.indexing import import_now, index_now, stored_region_map


def save(client, query, name="Cats", **more):
    return client.post("/saved/new/", {"q": json.dumps(query), "name": name, **more}, follow=False)


def opened(client):
    response = client.get(f"/saved/{SavedSearch.objects.get().pk}/")
    return address.parse(QueryDict(urlsplit(response["Location"]).query))


def test_a_saved_search_holds_geometry_and_survives_new_regions(collection, owner_client, monkeypatch):
    cat = collection["chelsea.png"]
    parts = [{"regions": [3, 4], "weight": 2.0}, {"box": [0.1, 0.1, 0.3, 0.3], "role": "not"}]
    query = {"references": [{"image": cat.pk, "parts": parts}], "preset": "objects", "filters": {"newest": 1}}
    save(owner_client, query)
    assert "regions" not in json.dumps(SavedSearch.objects.get().query)
    assert opened(owner_client) == Query.model_validate(query | {"filters": {}})

    shape = stored_region_map(cat.pk, "objects").mask([3, 4])
    monkeypatch.setitem(SEGMENTERS, "tree", replace(SEGMENTERS["tree"], leaves=40))
    jobs.reindex(File.objects.all())
    index_now()
    again = opened(owner_client)
    [part, _] = again.references[0].parts
    assert part.regions != [3, 4]
    assert (stored_region_map(cat.pk, "objects").mask(part.regions) == shape).all()

    monkeypatch.setitem(SEGMENTERS, "tree", replace(SEGMENTERS["tree"], leaves=2))
    jobs.reindex(File.objects.all())
    index_now()
    assert opened(owner_client).references[0].parts[0].mask
    assert len(answer(opened(owner_client)).results) == 6


def test_a_saved_search_follows_an_edited_photo_and_a_renamed_tag(collection, owner_client, photos):
    old = collection["rocket.jpg"].pk
    tags.add([collection["coffee.png"].pk], "cup")
    query = {"references": [{"image": old, "parts": [{"regions": [2]}]}], "filters": {"tags": ["Cup"]}}
    save(owner_client, query | {"feedback": {"right": [old]}})
    with (photos / "rocket.jpg").open("ab") as file:
        file.write(b"as after an edit of its metadata")
    import_now(photos)
    tags.rename(Tag.objects.get(), "mug")

    new, again = Image.objects.get(file__name="rocket.jpg").pk, opened(owner_client)
    assert new != old
    assert (again.references[0].image, again.feedback.right, again.filters.tags) == (new, [new], ["mug"])
    assert [result.path for result in answer(again).results] == ["coffee.png"]

    (photos / "rocket.jpg").unlink()
    import_now(photos)
    assert "no longer in the collection" in owner_client.get(f"/saved/{SavedSearch.objects.get().pk}/").text


def test_a_long_address_is_returned_to(collection, owner_client):
    back, image = f"/search/?q={'x' * 3000}", collection["coffee.png"].pk
    assert save(owner_client, {"references": [{"image": image}]}, next=back).url == back
    tagged = owner_client.post(
        "/tag/", {"images": image, "tag": "cup", "next": back}, headers={"accept": "text/html"}
    )
    assert tagged.url == back
    assert owner_client.get("/login/", {"next": back}).context["next"] == back
    assert owner_client.get("/login/", {"next": "//elsewhere.example/?"}).context["next"] == ""


def test_a_painted_mask_is_saved_as_it_is_however_long(collection, owner_client):
    nearly_everything = np.random.default_rng(0).integers(240, 256, (200, 300), np.uint8)
    buffer = io.BytesIO()
    PIL.Image.fromarray(nearly_everything).save(buffer, "PNG")
    mask = base64.urlsafe_b64encode(buffer.getvalue()).decode()
    query = {"references": [{"image": collection["coffee.png"].pk, "parts": [{"mask": mask}]}]}
    assert len(save(owner_client, query)["Location"]) > 20_000
    assert opened(owner_client).references[0].parts[0].mask == mask


def test_searches_are_listed_renamed_and_deleted_by_their_owner_alone(
    collection, owner_client, django_user_model, account
):
    query = {"references": [{"image": collection["coffee.png"].pk}]}
    assert save(owner_client, query, "<b>Cups", next="//elsewhere.example/")["Location"].startswith(
        "/search/"
    )
    assert "&lt;b&gt;Cups" in owner_client.get("/saved/").text
    change = f"/saved/{SavedSearch.objects.get().pk}/change/"
    assert "needs a name" in owner_client.post(change, {"name": " "}, follow=True).text
    owner_client.post(change, {"name": "Mugs"})
    assert SavedSearch.objects.get().name == "Mugs"

    owner_client.force_login(account("viewer", "other"))
    assert "Mugs" not in owner_client.get("/saved/").text
    assert owner_client.post(change, {"delete": ""}).status_code == 404
    owner_client.force_login(django_user_model.objects.get(username="owner"))
    assert "No saved searches" in owner_client.post(change, {"delete": ""}, follow=True).text


def test_a_search_with_a_dropped_photo_is_not_saved(collection, owner_client, photos):
    token = visitors.admit(SimpleUploadedFile("cat.png", (photos / "chelsea.png").read_bytes()))
    save(owner_client, {"references": [{"visitor": token}]})
    save(owner_client, {"references": [{"visitor": ""}]})
    assert not SavedSearch.objects.exists()
    assert "Upload it first" in owner_client.get("/saved/").text


@pytest.fixture
def export(data_dir, tmp_path, owner_client):
    """Exports the red square of two photos, one of them 1200x800 and stored on its side."""
    folder = tmp_path / "library"
    folder.mkdir()
    photo = PIL.Image.new("RGB", (1200, 800), "blue")
    photo.paste("red", (300, 200, 700, 600))
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    photo.rotate(90, expand=True).save(folder / "=1+1; é.png", exif=exif)
    photo.resize((300, 200)).save(folder / "small.png")
    import_now(folder, ["windsurf"])
    large = Image.objects.get(width=1200)
    tags.add([large.pk], "@red")
    query = json.dumps({"references": [{"image": large.pk, "parts": [{"box": [0.26, 0.26, 0.57, 0.74]}]}]})

    def export(kind, **more):
        response = owner_client.get("/export/", {"q": query, "format": kind, **more})
        return b"".join(response.streaming_content) if response.streaming else response

    export.large, export.folder = large, folder
    return export


def test_csv_has_boxes_in_the_originals_pixels_and_no_formulas(export):
    rows = {row["path"]: row for row in csv.DictReader(io.StringIO(export("csv").decode("utf-8-sig")))}
    assert rows.keys() == {"'=1+1; é.png", "small.png"}
    row = rows["'=1+1; é.png"]
    assert [int(row[edge]) for edge in ("x0", "y0", "x1", "y1")] == pytest.approx(
        [300, 200, 700, 600], abs=15
    )
    assert row["tags"] == "'@red"
    assert export("csv", images=export.large.pk).count(b"\n") == 2


def test_coco_has_tags_as_categories(export):
    document = json.loads(export("coco"))
    names = {category["id"]: category["name"] for category in document["categories"]}
    boxes = {names[annotation["category_id"]]: annotation["bbox"] for annotation in document["annotations"]}
    assert boxes["@red"] == pytest.approx([300, 200, 400, 400], abs=15)
    assert boxes["untagged"] == pytest.approx([75, 50, 100, 100], abs=8)
    assert {(image["file_name"], image["width"]) for image in document["images"]} == {
        ("=1+1; é.png", 1200),
        ("small.png", 300),
    }


def test_crops_come_from_the_originals_and_what_is_missing_is_listed(export):
    (export.folder / "small.png").unlink()
    with zipfile.ZipFile(io.BytesIO(export("crops"))) as archive:
        name, note = archive.namelist()
        crop = PIL.Image.open(archive.open(name))
        assert crop.size == pytest.approx((400, 400), abs=30)
        assert crop.getpixel((200, 200)) == pytest.approx((255, 0, 0), abs=3)
        assert b"small.png" in archive.read(note)


def test_a_bad_export_names_its_cause(export):
    assert "csv, coco, crops" in export("pdf").text
    assert export("csv", images="x").status_code == 400
    assert "command line" in export("csv", q='{"references": [{"file": "a.jpg"}]}').text
