import io
import re

import PIL.Image
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from catalog.models import File
from tests.indexing import index_now


def png(name, colour="red"):
    data = io.BytesIO()
    PIL.Image.new("RGB", (96, 64), colour).save(data, "PNG")
    return SimpleUploadedFile(name, data.getvalue())


def test_strangers_cannot_upload(data_dir, client):
    assert client.post("/upload/", {"photos": png("a.png")}).status_code == 302
    assert not File.objects.exists()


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
    assert owner_client.get("/").text.count('data-image="') == 2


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
