import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from catalog.models import File, Image, Library
from catalog.pages import browsing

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


@pytest.mark.parametrize("url", ["/", "/progress/", "/failures/", "/upload/", "/previews/1/00/small.jpg"])
def test_strangers_are_sent_to_sign_in(data_dir, client, url):
    response = client.get(url, follow=True)
    assert response.redirect_chain == [(f"/login/?next={url}", 302)]
    assert "prints a link" in response.text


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
        owner_client.post("/upload/", {"photos": SimpleUploadedFile(HOSTILE, b"no photo")}).text,
    ):
        assert "&lt;b&gt;" in html
        assert "<b>" not in html
        assert '"bold"' not in html
