import os
import shutil

import pytest

from catalog import extraction
from catalog.importing import folder_library, scan
from catalog.models import File, Image, Library
from tests.catalog.trees import counts, flat, red_and_blue, shown
from tests.indexing import import_now


@pytest.fixture
def folder(data_dir, tmp_path, settings):
    settings.PRESETS = ["whole"]
    return red_and_blue(tmp_path / "library")


def roots():
    return sorted(Library.objects.values_list("root", flat=True))


@pytest.mark.parametrize("how", ["renamed", "copied without its times"])
def test_a_library_is_followed_to_its_new_place(folder, tmp_path, monkeypatch, how):
    import_now(folder, ["static"])
    import_now(folder / "trip", ["static"])
    ids = set(Image.objects.values_list("pk", flat=True))
    if how == "renamed":
        folder.rename(tmp_path / "moved")
    else:
        shutil.copytree(folder, tmp_path / "moved", copy_function=shutil.copy)
        shutil.rmtree(folder)
    monkeypatch.delattr(extraction, "decode")

    assert import_now(tmp_path / "moved") == counts(unchanged=2)
    assert roots() == [str(tmp_path / "moved"), str(tmp_path / "moved" / "trip")]
    assert set(Image.objects.visible().values_list("pk", flat=True)) == ids


def test_an_import_that_has_not_begun_is_followed_too(folder, tmp_path):
    scan(folder_library(folder, None))
    folder.rename(tmp_path / "moved")
    assert import_now(tmp_path / "moved") == counts(indexed=2)
    assert roots() == [str(tmp_path / "moved")]


def test_other_photos_under_the_same_names_are_another_library(folder, tmp_path):
    import_now(folder)
    shutil.rmtree(folder)
    flat(tmp_path / "other" / "red.png", "black")
    flat(tmp_path / "other" / "trip" / "blue.png", "white")
    assert import_now(tmp_path / "other") == counts(indexed=2)
    assert len(roots()) == 2
    assert len(shown()) == 4


def test_an_offline_library_yields_to_its_copy(folder, tmp_path):
    import_now(folder)
    shutil.copytree(folder, tmp_path / "copy")
    (tmp_path / "copy" / "red.png").unlink()
    assert import_now(tmp_path / "copy") == counts(duplicate=1)
    folder.rename(tmp_path / "unplugged")
    import_now(folder)
    assert shown() == ["red.png", "trip/blue.png"]

    flat(tmp_path / "copy" / "trip" / "blue.png", "lime")
    import_now(tmp_path / "copy")
    assert shown() == ["red.png", "trip/blue.png"]  # The old blue is no hit beside the new one.

    (tmp_path / "unplugged").rename(folder)
    assert import_now(folder) == counts(unchanged=2)
    assert not File.objects.filter(missing=True)


@pytest.mark.parametrize("is_copy", [False, True])
def test_with_a_file_lacking_only_the_very_same_folder_is_followed(folder, tmp_path, is_copy):
    flat(folder / "lime.png", "lime")
    for path in folder.rglob("*.png"):
        os.utime(path, (0, 0))
    import_now(folder)
    if is_copy:
        shutil.copytree(folder, tmp_path / "usb")
    folder.rename(tmp_path / ("unmounted" if is_copy else "usb"))
    folder.mkdir()
    (tmp_path / "usb" / "lime.png").unlink()
    import_now(tmp_path / "usb")
    assert roots() == [str(folder)] * is_copy + [str(tmp_path / "usb")]
    assert shown() == ["lime.png"] * is_copy + ["red.png", "trip/blue.png"]
