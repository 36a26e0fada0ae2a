import errno
import io
from types import SimpleNamespace

import PIL.Image
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from catalog import uploads
from catalog.models import File

JSON = {"accept": "application/json"}


def photo(name, colour="red"):
    file = io.BytesIO()
    PIL.Image.new("RGB", (64, 48), colour).save(file, "JPEG")
    return SimpleUploadedFile(name, file.getvalue())


def states(response):
    return [receipt and receipt["state"] for receipt in response.json()["receipts"]]


def plan(client, offered):
    return client.post("/upload/plan/", offered, content_type="application/json")


def test_folders_are_kept_in_the_name_and_never_in_the_store(owner_client, settings):
    names = ["trip/day 1/a.jpg", "trip\\day 2\\a.jpg", "/../Cafe\u0301/a.jpg", "trip/day 1/a.jpg"]
    form = {"photos": [photo("a.jpg") for _ in names], "names": names}
    assert states(owner_client.post("/upload/", form, headers=JSON)) == ["added", "added", "added", "known"]
    kept = set(File.objects.values_list("name", flat=True))
    assert kept == {"trip/day 1/a.jpg", "trip/day 2/a.jpg", "Café/a.jpg"}
    assert sum(path.is_file() for path in settings.MEDIA_ROOT.rglob("*")) == 1


def test_names_must_match_the_files(owner_client):
    assert owner_client.post("/upload/", {"photos": photo("a.jpg"), "names": ["a", "b"]}).status_code == 400


@pytest.mark.parametrize("url", ["/upload/", "/api/images"])
def test_what_a_walk_skips_is_skipped(owner_client, url):
    names = ["IMG_1.DNG", "img_1.jpg", "._img_1.jpg", "img_1.xmp", "clip.mov"]
    response = owner_client.post(url, {"photos": list(map(photo, names))}, headers=JSON)
    assert states(response) == ["skipped", "added", "skipped", "skipped", "skipped"]
    assert "beside its JPEG" in response.json()["receipts"][0]["message"]
    assert File.objects.get().name == "img_1.jpg"


def test_a_broken_jpeg_does_not_stand_for_its_raw(data_dir):
    raw, jpeg = uploads.receive_all([photo("a.dng"), SimpleUploadedFile("a.jpg", b"\xff\xd8\xff\xe0 cut")])
    assert jpeg.state == "refused"
    assert "beside" not in raw.message


def test_the_plan_says_what_need_not_be_sent(owner_client, settings):
    offered = [[name, 10] for name in ("t/a.jpg", "t/a.cr2", "t/@eaDir/a.jpg", "t/a.mp4")]
    response = plan(owner_client, [*offered, ["t/huge.tif", settings.MAX_UPLOAD_BYTES + 1]])
    assert states(response) == [None, "skipped", "skipped", "skipped", "refused"]


@pytest.mark.parametrize("offered", ["{", {"a": 1}, [["a"]], [["a", -1]]])
def test_a_bad_plan_is_refused(owner_client, offered):
    assert plan(owner_client, offered).status_code == 400


def test_the_plan_tells_of_a_full_disk(owner_client, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1000))
    small, large = plan(owner_client, [["a.jpg", 10], ["b.jpg", 900]]).json()["receipts"]
    assert small is None
    assert "disk is too full" in large["message"]


@pytest.mark.parametrize("writer", ["catalog.spooling.TemporaryFile", "os.fsync"])
def test_a_full_disk_is_a_refusal_and_a_retry_works(owner_client, settings, monkeypatch, writer):
    def fail(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 0
    with monkeypatch.context() as patch:
        patch.setattr(writer, fail)
        [receipt] = owner_client.post("/upload/", {"photos": photo("a.jpg")}, headers=JSON).json()["receipts"]
    assert receipt["message"] == "The file could not be stored: No space left on device."
    assert not File.objects.exists()
    assert states(owner_client.post("/upload/", {"photos": photo("a.jpg")}, headers=JSON)) == ["added"]
