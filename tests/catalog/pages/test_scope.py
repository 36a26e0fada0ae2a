"""Browsing by keywords, folders and tags, and the tag address."""

import re
from html import unescape

import pytest
from django.db import connection
from django.template.loader import render_to_string
from django.test import Client
from django.test.utils import CaptureQueriesContext

from catalog import tags
from catalog.models import Image
from catalog.pages import browsing
from tests.catalog.rows import catalogue

HOSTILE = '<b>"bold" & #1?'


def tiles(html):
    return [int(pk) for pk in re.findall(r'data-image="(\d+)"', html)]


def chips(html):
    found = re.findall(r'href="([^"]+)"><svg.*?"name">([^<]+)</span> <span class="count">(\d+)', html, re.S)
    return {unescape(name): (unescape(url), int(count)) for url, name, count in found}


def test_folders_and_tags_lead_to_their_photos_and_their_names_stay_text(owner_client):
    top, deep, other = catalogue(f"{HOSTILE}/a.jpg", f"{HOSTILE}/day/b.jpg", "c.jpg")
    tags.add([other], HOSTILE + "!")
    first = owner_client.get("/").text
    (folder_url, in_folder), (tag_url, tagged) = chips(first).values()
    assert (in_folder, tagged) == (2, 1)
    folder, tag = owner_client.get(folder_url).text, owner_client.get(tag_url).text
    day = owner_client.get(chips(folder)["day"][0]).text
    found = owner_client.get(folder_url + "&keywords=<b>a").text
    assert list(map(tiles, (folder, tag, day, found))) == [[deep, top], [other], [deep], [top]]

    partial = render_to_string("catalog/_tags.html", {"image": Image(pk=other), "tags": [HOSTILE]})
    shelves = [owner_client.get(url).text for url in ("/folders/", "/tags/")]
    for html in (first, folder, tag, day, found, partial, *shelves):
        assert "&lt;b&gt;" in html
        assert "<b>" not in html
        assert '"bold"' not in html


def test_paging_and_progress_keep_to_the_scope(owner_client, monkeypatch):
    monkeypatch.setattr(browsing, "PAGE_SIZE", 2)
    oldest, *_ = catalogue("cat1", "dog1", "cat2", "dog2", "cat3")
    html = owner_client.get("/?keywords=cat").text
    _, new = catalogue("dog4", "cat4")
    [link] = re.findall(r'rel="next" href="([^"]+)"', html)
    assert tiles(owner_client.get("/" + unescape(link)).text) == [oldest]
    url, newest = re.search(r'data-progress-url="([^"]+)" data-newest="(\d+)"', html).groups()
    news = owner_client.get(f"{url}&newest={newest}&room=2").json()
    assert (tiles(news["tiles"]), news["summary"].strip()) == ([new], "4 photos")


def test_folders_beyond_the_first_are_on_a_page_of_their_own(owner_client):
    catalogue(*(f"all/{number:02}/a.jpg" for number in range(20)))
    html = owner_client.get("/?folder=all").text
    assert len(chips(html)) == browsing.CHIPS
    [url] = re.findall(r'href="([^"]+)">All 20 folders', html)
    assert chips(owner_client.get(url).text)["19"] == ("/?folder=all%2F19", 1)


@pytest.mark.parametrize("url", ["/", "/?keywords=a+jpg", "/?folder=all", "/?tag=all", "/folders/", "/tags/"])
def test_the_number_of_queries_does_not_grow(owner_client, url):
    counts = []
    for rows in (2, 30):
        images = catalogue(*(f"all/{number}/a.jpg" for number in range(rows)))
        tags.add(images, "all")
        for image in images:
            tags.add([image], str(image))
        with CaptureQueriesContext(connection) as queries:
            assert owner_client.get(url).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("/?keywords=%00", "No photo has these words"),
        ("/?folder=a&keywords=x", "Search all photos"),
        ("/?folder=../%00", "No photos in this folder"),
        ("/?tag=%00", "No photo has this tag"),
        ("/tags/", "No tags here"),
        ("/?keywords=" + "x" * 201, "made no sense"),
    ],
)
def test_a_page_with_nothing_says_why(owner_client, url, words):
    catalogue("a/b.jpg")
    assert words in owner_client.get(url).text


def test_tagging_returns_to_the_page(owner_client):
    one, two, three = catalogue("1", "2", "3")
    form = {"images": [f"{one},{two}", three], "tag": "best", "next": "/search/?q=%7B%7D"}
    assert owner_client.post("/tag/", form).url == "/search/?q=%7B%7D"
    form |= {"images": [one, two], "remove": "1"}
    response = owner_client.post("/tag/", form, headers={"Accept": "application/json"})
    assert response.json() == {"tags": {str(one): [], str(two): []}}
    assert tags.counts() == [("best", 1)]


@pytest.mark.parametrize(
    "back", ["https://a.invalid/", "//a.invalid", "/\\a.invalid", "javascript:x", "/\n/a", "x"]
)
def test_next_stays_on_this_site(owner_client, back):
    form = {"images": catalogue("a"), "tag": "best", "next": back}
    assert owner_client.post("/tag/", form).url == "/"
    assert 'href="/">Go back' in owner_client.post("/tag/", form | {"tag": ""}).text


@pytest.mark.parametrize("images", [[], ["x"], ["9" * 30], ["-1"]])
def test_tagging_needs_photos(owner_client, images):
    response = owner_client.post("/tag/", {"images": images, "tag": "best"})
    assert response.status_code == 400
    assert "Choose at least one photo" in response.text


def test_tagging_needs_an_account_and_the_forms_token(owner_client):
    form = {"images": catalogue("a"), "tag": "best"}
    assert Client().post("/tag/", form).url.startswith("/login/")
    strict = Client(enforce_csrf_checks=True)
    strict.cookies = owner_client.cookies
    assert strict.post("/tag/", form).status_code == 403
    assert tags.names() == []


def test_folders_are_in_order_of_name_so_no_page_of_them_is_older(owner_client, monkeypatch):
    monkeypatch.setattr(browsing, "SHELF_SIZE", 1)
    catalogue("a/1.jpg", "b/2.jpg", "c/3.jpg")
    html = owner_client.get("/folders/?page=2").text
    assert re.findall(r"<span>(Previous|Next|Newer|Older)</span>", html) == ["Previous", "Next"]
