import io
import re
import shutil

import PIL.Image
import pytest
from django.conf import settings as django_settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.template.loader import render_to_string
from django.test import Client
from django.test.utils import CaptureQueriesContext

from catalog import previews
from catalog.models import File, Image, Library
from catalog.pages import browsing
from catalog.templatetags.photos import SHAPES, preview_url, shape_class
from tests.indexing import import_now, index_now

HOSTILE = "<b>\"bold\" & 'quoted'.png"


def add_rows(count, name="photo.jpg", kind=Library.Kind.FOLDER):
    """Catalogue rows with no pixels behind them, oldest first."""
    library, _ = Library.objects.get_or_create(root="/nowhere", kind=kind)
    first = File.objects.count()
    files = File.objects.bulk_create(
        File(library=library, path=f"{i}.jpg", name=name, size=1, mtime_ns=0, status=File.Status.INDEXED)
        for i in range(first, first + count)
    )
    return Image.objects.bulk_create(
        Image(content_hash=f"{file.pk:064x}", width=300, height=200, file=file) for file in files
    )


def tiles(html):
    return [int(pk) for pk in re.findall(r'data-image="(\d+)"', html)]


def png(name, colour="red"):
    data = io.BytesIO()
    PIL.Image.new("RGB", (96, 64), colour).save(data, "PNG")
    return SimpleUploadedFile(name, data.getvalue())


def opened(response):
    return PIL.Image.open(io.BytesIO(response.getvalue()))


@pytest.fixture
def rocket(data_dir, photos):
    """One indexed photo, 640x427."""
    folder = photos / "one"
    folder.mkdir()
    shutil.copy(photos / "rocket.jpg", folder)
    import_now(folder)
    return Image.objects.get()


@pytest.mark.parametrize("url", ["/", "/progress/", "/failures/", "/upload/", "/previews/1/00/small.jpg"])
def test_strangers_are_sent_to_sign_in(data_dir, client, url):
    response = client.get(url, follow=True)
    assert response.redirect_chain == [(f"/login/?next={url}", 302)]
    assert "prints a link" in response.text


def test_strangers_cannot_upload(data_dir, client):
    assert client.post("/upload/", {"photos": png("a.png")}).status_code == 302
    assert not File.objects.exists()


def test_an_empty_collection_says_how_to_begin(owner_client):
    assert "No photos yet" in owner_client.get("/").text


def test_browse_shows_the_newest_first_and_no_hidden_photo(owner_client):
    old, hidden, new = add_rows(3)
    hidden.file.delete()
    html = owner_client.get("/").text
    assert tiles(html) == [new.pk, old.pk]
    assert "2 photos" in html


def test_an_import_does_not_move_the_next_page(owner_client):
    images = add_rows(browsing.PAGE_SIZE + 3)
    first = owner_client.get("/").text
    add_rows(5)
    [link] = re.findall(r'rel="next" href="([^"]+)"', first)
    second = owner_client.get("/" + link.replace("&amp;", "&")).text
    assert tiles(first) + tiles(second) == [image.pk for image in reversed(images)]


@pytest.mark.parametrize("url", ["/", "/progress/?room=100", "/failures/"])
def test_the_number_of_queries_does_not_grow(owner_client, url):
    counts = []
    for rows in (2, 250):
        add_rows(rows)
        File.objects.update(status=File.Status.FAILED)
        with CaptureQueriesContext(connection) as queries:
            assert owner_client.get(url).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


@pytest.mark.parametrize("query", ["page=0", "page=99", "page=x", f"newest={10**30}"])
def test_a_page_that_does_not_exist_gives_one_that_does(owner_client, query):
    [image] = add_rows(1)
    assert tiles(owner_client.get(f"/?{query}").text) == [image.pk]


@pytest.mark.parametrize("url", ["/?newest=x", "/progress/?room=1.5"])
def test_a_number_that_is_none_is_refused(owner_client, url):
    response = owner_client.get(url)
    assert response.status_code == 400
    assert "made no sense" in response.text


@pytest.mark.parametrize("kind", [Library.Kind.SAMPLES, Library.Kind.FOLDER])
def test_only_samples_are_called_samples(owner_client, kind):
    add_rows(1, kind=kind)
    assert ("sample photos" in owner_client.get("/").text) == (kind == Library.Kind.SAMPLES)
    assert owner_client.get("/progress/").json()["hasSamples"] == (kind == Library.Kind.SAMPLES)


def test_progress_hands_over_as_many_new_photos_as_there_is_room_for(owner_client):
    seen, *new = add_rows(4)
    news = owner_client.get("/progress/", {"newest": seen.pk, "room": 2}).json()
    assert tiles(news["tiles"]) == [new[0].pk, new[1].pk]
    assert (news["newer"], news["summary"].strip(), news["activity"].strip()) == (3, "4 photos", "")


def test_names_and_causes_stay_text(owner_client):
    add_rows(1, name=HOSTILE)
    File.objects.update(status=File.Status.FAILED, cause=HOSTILE)
    for html in (
        owner_client.get("/").text,
        owner_client.get("/failures/").text,
        owner_client.get("/progress/?room=1").json()["tiles"],
        owner_client.post("/upload/", {"photos": png(HOSTILE)}).text,
    ):
        assert "&lt;b&gt;" in html
        assert "<b>" not in html
        assert '"bold"' not in html


def test_the_plain_form_gives_a_result_per_file(owner_client):
    files = [
        png("a.png"),
        SimpleUploadedFile("notes.jpg", b"no photo"),
        png("twin.png"),
        png("b.png", "blue"),
    ]
    html = owner_client.post("/upload/", {"photos": files}).text
    assert re.findall(r'data-state="(\w+)"><span class="name">([^<]+)', html) == [
        ("added", "a.png"),
        ("refused", "notes.jpg"),
        ("added", "twin.png"),
        ("added", "b.png"),
    ]
    index_now()
    assert len(tiles(owner_client.get("/").text)) == 2


def test_a_script_gets_the_cause_of_a_refusal(owner_client, settings):
    settings.MAX_UPLOAD_BYTES = 10
    response = owner_client.post("/upload/", {"photos": png("a.png")}, headers={"Accept": "application/json"})
    [receipt] = response.json()["receipts"]
    assert (receipt["name"], receipt["state"]) == ("a.png", "refused")
    assert "RBIR_MAX_UPLOAD_BYTES" in receipt["message"]


def test_an_upload_of_nothing_is_refused(owner_client):
    response = owner_client.post("/upload/")
    assert response.status_code == 400
    assert "Choose at least one file" in response.text


def test_an_upload_needs_the_forms_token(owner_client):
    strict = Client(enforce_csrf_checks=True)
    strict.cookies = owner_client.cookies
    response = strict.post("/upload/", {"photos": png("a.png")})
    assert response.status_code == 403
    assert "That form has expired" in response.text
    assert not File.objects.exists()


@pytest.mark.parametrize(("size", "width"), [("small", previews.SIDES["small"]), ("large", 640)])
def test_previews_are_kept_by_the_browser_alone(owner_client, rocket, size, width):
    response = owner_client.get(preview_url(rocket, size))
    assert response["Content-Type"] == "image/jpeg"
    assert opened(response).width == width
    assert set(response["Cache-Control"].split(", ")) == {"private", "immutable", "max-age=31536000"}


def test_the_small_preview_stands_in_for_an_offline_original(owner_client, rocket, photos):
    shutil.rmtree(photos)
    response = owner_client.get(preview_url(rocket, "large"))
    assert opened(response).width == previews.SIDES["small"]
    assert "no-store" in response["Cache-Control"]

    previews.delete([rocket])
    assert owner_client.get(preview_url(rocket, "large")).status_code == 404


def test_a_preview_needs_the_right_content_a_known_size_and_a_visible_photo(owner_client, rocket):
    assert owner_client.get(f"/previews/{rocket.pk}/other/small.jpg").status_code == 404
    assert owner_client.get(preview_url(rocket, "huge")).status_code == 404
    Image.objects.update(file=None)
    response = owner_client.get(preview_url(rocket))
    assert response.status_code == 404
    assert "There is nothing here" in response.text


@pytest.mark.parametrize(
    ("width", "height", "shape"), [(640, 427, "3x2"), (480, 640, "3x4"), (1, 1, "1x1"), (20_000, 300, "5x2")]
)
def test_a_tile_takes_the_nearest_shape(width, height, shape):
    assert shape_class(Image(width=width, height=height)) == f"shape-{shape}"


def test_the_style_sheet_has_every_shape():
    css = (django_settings.STATICFILES_DIRS[0] / "css" / "photos.css").read_text()
    found = re.findall(r"\.shape-(\d+)x(\d+) \{ --ratio: calc\(\1 / \2\)", css)
    assert [(int(width), int(height)) for width, height in found] == SHAPES


@pytest.mark.parametrize(("name", "words"), [("403.html", "may not do that"), ("500.html", "went wrong")])
def test_error_pages_need_neither_a_request_nor_the_database(name, words):
    assert words in render_to_string(name)


def test_templates_have_no_inline_code_and_name_no_other_host():
    templates = list(django_settings.TEMPLATES[0]["DIRS"][0].rglob("*.html"))
    assert templates
    for template in templates:
        found = re.search(r"<style|\sstyle=|\son\w+=|<script(?![^>]*\ssrc=)|https?://", template.read_text())
        assert not found, template
