import shutil

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from catalog.models import File, Image, Job, Library
from catalog.scans import schedule, walk
from catalog.spaces import presets_of
from tests.catalog.trees import flat, red_and_blue
from tests.indexing import import_now, index_now


@pytest.fixture
def folder(data_dir, tmp_path, settings):
    settings.PRESETS = ["whole"]
    import_now(red_and_blue(tmp_path / "<b>photos"))
    return tmp_path / "<b>photos"


def press(client, button, **data):
    return client.post(f"/libraries/{Library.objects.get().pk}/{button}/", data, follow=True).text


def test_a_rescan_runs_after_the_request_and_shows_its_outcome(folder, owner_client, monkeypatch):
    monkeypatch.setattr(walk, "IMAGE_SUFFIXES", walk.IMAGE_SUFFIXES - walk.RAW_SUFFIXES)
    flat(folder / "new.png", "lime")
    (folder / "red.png").unlink()
    for name in ("a.pdf", "b.pdf", "c.nef", "bad.jpg"):
        (folder / name).write_text("text")
    assert "Waiting for a scan" in press(owner_client, "rescan")
    assert File.objects.count() == 2

    schedule.scan_due()
    index_now()
    response = owner_client.get("/libraries/")
    assert response.context["cards"][0].counts == {"indexed": 2, "failed": 1, "missing": 1}
    for text in ("&lt;b&gt;photos", "6 files: 2 new", "1 gone", "2&nbsp;.pdf", "rawpy"):
        assert text in response.text


def test_an_offline_library_says_so_and_is_not_reindexed(folder, owner_client):
    shutil.rmtree(folder)
    press(owner_client, "rescan")
    schedule.scan_due()
    page = press(owner_client, "reindex")
    assert "Offline" in page
    assert "left out" in page
    assert not Job.objects.exists()


def test_reindexing(folder, owner_client):
    assert "reindexing: 2" in press(owner_client, "reindex")
    assert Job.objects.filter(force=True).count() == 2


@pytest.mark.parametrize("kind", [Library.Kind.FOLDER, Library.Kind.SAMPLES])
def test_turning_a_preset_on(folder, owner_client, kind):
    Library.objects.update(kind=kind)
    assert "Choose a preset" in press(owner_client, "presets", preset="nonesuch")
    assert "the next scan adds static" in press(owner_client, "presets", preset="static")
    schedule.scan_due()
    index_now()
    assert [set(presets_of(image)) for image in Image.objects.all()] == [{"whole", "static"}] * 2
    assert Library.objects.get().asked_presets == []


def test_more_libraries_take_no_more_queries(folder, owner_client):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert owner_client.get("/libraries/").status_code == 200
        return len(captured)

    before = queries()
    import_now(folder / "trip")
    assert queries() == before
