import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError

from catalog import tags
from search import answers
from search.index import IndexDamaged
from segmentation.encoder import ModelUnavailable

JSON = "application/json"
DEEP = {"references": [{"image": 1}], "k": 10_000}
ONE = '{"references": [{"image": 1}]'


@pytest.mark.parametrize(
    ("method", "path", "body", "kind", "status", "cause"),
    [
        ("POST", "nothing", "", JSON, 404, "no such route"),
        ("GET", "images/", "", JSON, 404, "slash"),
        ("GET", "images/seven", "", JSON, 404, "no such route"),
        ("GET", "images/7", "", JSON, 404, "no image 7"),
        ("GET", "images/7/preview", "", JSON, 404, "no image 7"),
        ("GET", "images/7/regions", "", JSON, 404, "no image 7"),
        ("GET", f"images/{2**64}", "", JSON, 422, "image_id"),
        ("PUT", "images", "", JSON, 405, "GET, POST"),
        ("GET", "images?tag=pets", "", JSON, 422, "no parameter tag"),
        ("GET", "images?limit=1001", "", JSON, 422, "limit: Input should be less than or equal to 1000"),
        ("GET", "images?keywords=%00", "", JSON, 422, "keywords"),
        ("GET", "images?folder=a&folder=b", "", JSON, 422, "folder is given twice"),
        ("GET", "images?" + "tags=a&" * 1001, "", JSON, 413, "1,000 fields"),
        ("POST", "search?k=5", ONE + "}", JSON, 422, "no parameter k"),
        ("POST", "search", "", JSON, 422, "query"),
        ("POST", "search", "[]", JSON, 422, "dictionary"),
        ("POST", "search", ONE, JSON, 422, "Expected JSON"),
        ("POST", "search", "[" * 5000, JSON, 422, "Expected JSON"),
        ("POST", "search", b'"\xe9"', JSON, 422, "Expected JSON"),
        ("POST", "search", ONE + ', "\\ud800": 1}', JSON, 422, "Expected JSON"),
        ("POST", "search", ONE + ', "min_score": NaN}', JSON, 422, "min_score"),
        ("POST", "search", ONE + ', "kk": 1}', JSON, 422, "kk: Extra inputs"),
        ("POST", "search", ONE + "}", JSON, 422, "Nothing is indexed"),
        ("POST", "search/batch", json.dumps({"queries": [{}] * 101}), JSON, 413, "100 queries"),
        ("POST", "search/batch", json.dumps({"queries": [DEEP] * 11}), JSON, 413, "100,000"),
        ("POST", "images", "", JSON, 422, "photos"),
        ("POST", "images", "x", "multipart/form-data", 422, "multipart"),
        ("POST", "tags/add", '{"tag": " ", "images": [1]}', JSON, 422, "tag: A tag needs a name."),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_refusal_is_json_and_names_its_cause(editor, method, path, body, kind, status, cause):
    response = editor.generic(method, f"/api/{path}", body, kind)
    assert response.status_code == status
    assert cause in response.json()["error"]


def test_large_requests_are_refused(editor, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE, settings.DATA_UPLOAD_MAX_NUMBER_FILES = 1000, 2
    files = [SimpleUploadedFile("a.jpg", b" " * 1001) for _ in range(5)]
    responses = [
        editor.post("/api/search", " " * 1001, JSON),
        editor.post("/api/images", {"photos": files[:3]}),
        editor.post("/api/search/photo", {"photo": files[3], "query": files[4]}),
    ]
    assert [response.status_code for response in responses] == [413] * 3
    assert "1,000 bytes" in responses[0].json()["error"]
    assert "2 files" in responses[1].json()["error"]


@pytest.mark.parametrize(("fault", "status"), [(OperationalError, 503), (KeyError, 500)])
def test_a_fault_is_logged_and_not_told(editor, monkeypatch, caplog, fault, status):
    def fail():
        raise fault("/srv/secret")

    monkeypatch.setattr(tags, "counts", fail)
    response = editor.get("/api/tags")
    assert response.status_code == status
    assert "secret" not in response.json()["error"]
    assert "/srv/secret" in caplog.text


@pytest.mark.parametrize("trouble", [ModelUnavailable, IndexDamaged])
def test_a_search_does_not_tell_the_servers_folders(editor, monkeypatch, caplog, trouble):
    def fail(*_):
        raise trouble("/srv/secret")

    monkeypatch.setattr(answers, "_answer", fail)
    responses = [
        editor.post("/api/search", ONE + "}", JSON),
        editor.post("/api/search/photo", {"photo": SimpleUploadedFile("a.jpg", b"x")}),
        editor.post("/api/search/batch", '{"queries": [' + ONE + "}]}", JSON),
    ]
    assert [response.status_code for response in responses] == [503, 503, 200]
    assert all("error" in response.text and "secret" not in response.text for response in responses)
    assert "/srv/secret" in caplog.text
