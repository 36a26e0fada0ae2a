import shutil
from types import SimpleNamespace

import pytest
from django.core.management import CommandError, call_command
from django.db.models import Sum
from django.db.models.functions import Length

from catalog.estimate import TYPICAL_MAPS, estimate
from catalog.importing import folder_library, scan
from catalog.models import File, Job, Library, RegionMap, Vectors
from catalog.scans import schedule
from catalog.scans.survey import survey
from catalog.scans.walk import Walk
from catalog.spaces import spaces_of
from segmentation.segmenters import SEGMENTERS
from tests.catalog.trees import counts, flat, red_and_blue
from tests.indexing import import_now


@pytest.fixture
def folder(data_dir, tmp_path, settings):
    settings.PRESETS = ["whole"]
    return red_and_blue(tmp_path / "library")


@pytest.fixture
def fill_disk(monkeypatch):
    return lambda: monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))


def planned(folder, presets):
    library = folder_library(folder, presets)
    return estimate(presets, survey(library, spaces_of(presets), Walk(folder, folder / "none")))


def test_every_segmenter_has_figures():
    assert set(TYPICAL_MAPS) == set(SEGMENTERS)


@pytest.mark.parametrize("presets", [["objects", "same"], ["jigsaw"]])
def test_it_is_near_what_an_import_takes(data_dir, photos, presets):
    def on_disk(name):
        return sum(path.stat().st_size for path in (data_dir / name).rglob("*") if path.is_file())

    expected = planned(photos, presets)
    import_now(photos, presets)
    blobs = [(Vectors, "data"), (RegionMap, "ree")]
    stored = sum(model.objects.aggregate(total=Sum(Length(name)))["total"] or 0 for model, name in blobs)
    assert expected.files == 6
    assert expected.metadb == pytest.approx(stored, rel=0.4)
    assert expected.index == pytest.approx(on_disk("index"), rel=0.4)
    assert expected.previews == pytest.approx(on_disk("media"), rel=0.4)


def test_known_photos_cost_only_what_they_lack(folder, tmp_path):
    import_now(folder)
    (folder / "red.png").rename(folder / "poppy.png")
    shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copy2)
    for place in (folder, tmp_path / "copy"):
        assert planned(place, ["whole"]).needed() == 0
        more = planned(place, ["whole", "static"])
        assert (more.files, more.previews) == (2, 0)


def test_the_command_says_the_estimate_first(folder):
    said = []
    scan(folder_library(folder, None), lambda text: said.append((text, Job.objects.count())))
    ((text, jobs_then),) = said
    assert text.startswith("2 files to index will take about")
    assert jobs_then == 0


def test_an_import_that_will_not_fit_leaves_nothing_behind(folder, fill_disk):
    fill_disk()
    with pytest.raises(CommandError, match=r"2 files .* KB .* 1000 bytes free.*RBIR_DATA_DIR"):
        call_command("import_images", folder)
    assert not Library.objects.exists()


def test_a_refused_preset_does_not_hold_up_later_scans(folder, fill_disk):
    import_now(folder)
    fill_disk()
    with pytest.raises(CommandError, match="Nothing was queued"):
        call_command("import_images", folder, "--presets", "static")
    assert Library.objects.get().presets == ["whole"]
    assert import_now(folder) == counts(unchanged=2)


def test_a_background_scan_shows_its_refusal_on_the_page(folder, fill_disk, owner_client):
    import_now(folder)
    flat(folder / "new.png", "lime")
    fill_disk()
    schedule.ask(Library.objects.get())
    schedule.scan_due()
    assert File.objects.count() == 2
    assert "1000 bytes free" in owner_client.get("/libraries/").text
