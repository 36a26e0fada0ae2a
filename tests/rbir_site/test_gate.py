import io
import re

import PIL.Image
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.files.storage import default_storage
from django.http import HttpResponse
from django.test import Client
from django.urls import include, path

from catalog.access import Role, needs
from rbir_site import gate
from search import visitors
from search.pages.common import explains_refusals
from segmentation.encoder import ModelUnavailable

pytestmark = pytest.mark.usefixtures("data_dir")


@needs(Role.PUBLIC)
@explains_refusals
def without_model(request):
    raise ModelUnavailable("/srv/models lacks it")


urlpatterns = [
    path("forgotten/", lambda request: HttpResponse("secret")),
    path("without-model/", without_model),
    path("", include("rbir_site.urls")),
]


def photo(padding=0):
    file = io.BytesIO()
    PIL.Image.new("RGB", (40, 30), "red").save(file, "PNG")
    file.write(bytes(padding))
    file.seek(0)
    return file


@pytest.mark.urls(__name__)
def test_a_view_that_names_no_role_is_refused_even_to_an_admin(client_as):
    with pytest.raises(ImproperlyConfigured, match="@needs"):
        client_as("admin").get("/forgotten/")


@pytest.mark.urls(__name__)
def test_only_an_admin_is_told_where_a_model_is_missing(client_as):
    assert "/srv/models" in client_as("admin").get("/without-model/").text
    assert "/srv/models" not in client_as("editor").get("/without-model/").text


def test_a_long_address_survives_signing_in(client):
    address = "/?words=" + "a" * 15_000
    assert client.get(client.get(address).url).context["next"] == address


@pytest.mark.parametrize(
    ("role", "links"),
    [
        (None, set()),
        ("viewer", {"Photos", "Saved", "API tokens", "Password"}),
        (
            "editor",
            {"Photos", "Saved", "API tokens", "Password", "Upload", "Import keywords", "Removed photos"},
        ),
    ],
)
def test_the_navigation_offers_what_the_role_can_open(client_as, role, links):
    navigation = re.search(r'<nav aria-label="Main">.*?</nav>', client_as(role).get("/").text, re.S)[0]
    assert set(re.findall(r">([^<>]+)</a>", navigation)) == links


def test_a_large_body_needs_an_account(client_as, settings, monkeypatch):
    settings.PUBLIC = True
    monkeypatch.setattr(gate, "MAX_ANONYMOUS_BYTES", 5000)
    # Not 403: the CSRF check, which would read the body, has not run.
    assert Client(enforce_csrf_checks=True).post("/dropped/", {"photo": photo(5000)}).status_code == 413
    assert "64 MiB" in Client().post("/api/search/photo", {"photo": photo(5000)}).json()["error"]
    with_bad_token = Client(headers={"authorization": "Bearer none"})
    assert with_bad_token.post("/api/search/photo", {"photo": photo(5000)}).status_code == 401
    assert Client().post("/dropped/", {"photo": photo()}).url.startswith("/dropped/")
    assert client_as("viewer").post("/dropped/", {"photo": photo(5000)}).url.startswith("/dropped/")


def test_the_oldest_dropped_photos_make_room(client, settings, monkeypatch):
    settings.PUBLIC = True
    monkeypatch.setattr(visitors, "MAX_PHOTOS", 2)
    pages = [client.post("/dropped/", {"photo": photo()}).url for _ in range(4)]
    assert [client.get(f"{page}preview.jpg").status_code for page in pages] == [404, 404, 200, 200]
    assert len(default_storage.listdir("visitors")[1]) == 2
