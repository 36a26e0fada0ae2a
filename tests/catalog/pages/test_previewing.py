import io
import shutil

import PIL.Image
import pytest

from catalog import previews
from catalog.models import Image
from catalog.templatetags.photos import preview_url
from tests.indexing import import_now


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
