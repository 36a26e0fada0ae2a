"""Keywords and tags while the files under them change."""

import shutil
from datetime import UTC, datetime

import PIL.Image
import pytest

from catalog import folders, jobs, tags
from catalog.models import File, Image
from catalog.narrowing import narrow
from tests.indexing import import_now, index_now
from tests.segmentation.embedding import exif, xmp


def paint(path, colour, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.new("RGB", (48, 32), colour).save(path, **options)


def names(**filters):
    return sorted(narrow(**filters).values_list("file__name", flat=True))


@pytest.fixture
def folder(data_dir, tmp_path):
    """Two photos, of which 1.jpg is tagged."""
    folder = tmp_path / "library"
    paint(folder / "1.jpg", "red", xmp=xmp("poppy"))
    paint(folder / "2.jpg", "blue")
    import_now(folder, ["whole"])
    tags.add([Image.objects.get(file__name="1.jpg").pk], "best")
    return folder


def test_renames_and_copies_move_the_keywords_and_keep_the_tags(folder):
    (folder / "garden").mkdir()
    (folder / "1.jpg").rename(folder / "garden" / "flower.jpg")
    import_now(folder)
    assert names(keywords="garden flower poppy best", folder="garden") == ["garden/flower.jpg"]
    assert names(keywords="1") == []

    shutil.copytree(folder / "garden", folder / "prints")
    import_now(folder)
    assert names(keywords="prints", folder="prints") == ["garden/flower.jpg"]
    shutil.rmtree(folder / "garden")
    import_now(folder)
    assert (names(keywords="garden"), folders.subfolders("")) == ([], [("prints", 1)])

    jobs.reindex(File.objects.all())
    index_now()
    assert names(tags=["best"], keywords="poppy") == ["prints/flower.jpg"]


@pytest.mark.parametrize("colour", ["red", "pink"])
def test_an_overwritten_file_keeps_its_tags_and_gets_its_new_metadata(folder, colour):
    paint(folder / "1.jpg", colour, xmp=xmp("rose"), exif=exif("2021:06:05 23:30:00"))
    import_now(folder)
    assert names(tags=["best"], keywords="best rose") == ["1.jpg"]
    assert names(keywords="poppy") == []
    assert narrow(tags=["best"]).get().taken_at == datetime(2021, 6, 5, 23, 30, tzinfo=UTC)
    assert Image.objects.count() == 2


def test_editing_the_metadata_of_one_copy_leaves_both_tagged(folder):
    shutil.copy(folder / "1.jpg", folder / "copy.jpg")
    import_now(folder)
    paint(folder / "1.jpg", "red", xmp=xmp("rose"))
    import_now(folder)
    assert names(tags=["best"]) == ["1.jpg", "copy.jpg"]


def test_a_file_that_was_caught_half_written_keeps_its_tags(folder):
    (folder / "1.jpg").write_bytes(b"\xff\xd8\xff")
    assert import_now(folder)["failed"] == 1
    paint(folder / "1.jpg", "pink")
    import_now(folder)
    assert names(tags=["best"]) == ["1.jpg"]
    assert Image.objects.count() == 2


def test_renumbering_leaves_tags_with_the_photo_not_the_name(folder):
    (folder / "2.jpg").rename(folder / "3.jpg")
    (folder / "1.jpg").rename(folder / "2.jpg")
    paint(folder / "1.jpg", "green")
    import_now(folder)
    assert names(tags=["best"]) == ["2.jpg"]
