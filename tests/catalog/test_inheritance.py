"""Keywords and tags while the files under them change."""

import shutil
from datetime import UTC, datetime, timedelta

import PIL.Image
import pytest
from django.utils import timezone

from catalog import indexing, inheritance, jobs, removal, tags
from catalog.importing import folder_library, scan
from catalog.lookups import folders
from catalog.lookups.narrowing import narrow
from catalog.models import File, Image, Job
from tests.catalog.trees import shown, tagged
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


def image_of(path):
    return Image.objects.get(content_hash=File.objects.get(path=path).content_hash).pk


def put_off_elsewhere(folder):
    shutil.copytree(folder, folder.parent / "other")
    library = folder_library(folder.parent / "other", ["whole"])
    scan(library)
    Job.objects.update(pause="Not mounted.", free_at=timezone.now() + timedelta(days=1))


def test_another_photo_under_a_missing_files_name_gets_nothing_of_it(folder, tmp_path):
    (folder / "1.jpg").rename(tmp_path / "away")
    import_now(folder)
    paint(folder / "1.jpg", "green")
    scan(folder_library(folder, None))
    assert shown() == ["2.jpg"]
    for _ in range(2):
        import_now(folder)
        assert (shown(), tagged()) == (["1.jpg", "2.jpg"], [])
    (tmp_path / "away").rename(folder / "back.jpg")
    for _ in range(2):
        import_now(folder)
        assert tagged() == ["back.jpg"]
    assert File.objects.count() == 3


@pytest.mark.parametrize("place", ["1.jpg", "2020/1.jpg"])
@pytest.mark.parametrize("is_missed", [False, True])
def test_a_photo_is_known_by_name_and_look_after_a_metadata_edit(folder, place, is_missed):
    (folder / "1.jpg").unlink()
    if is_missed:
        import_now(folder)
    paint(folder / place, "red", xmp=xmp("rose"))
    paint(folder / "other" / "1.jpg", "green")
    import_now(folder)
    assert tagged() == names(keywords="best rose") == [place]

    Image.objects.get(file__name=place).taggings.all().delete()
    shutil.copy(folder / place, folder / "copy.jpg")
    paint(folder / "copies" / "1.jpg", "red", xmp=xmp("rose"))
    import_now(folder)
    assert tagged() == []


def test_cropping_one_copy_leaves_both_tagged(folder):
    shutil.copy(folder / "1.jpg", folder / "copy.jpg")
    import_now(folder)
    paint(folder / "1.jpg", "pink")
    import_now(folder)
    assert tagged() == ["1.jpg", "copy.jpg"]


def test_work_that_is_put_off_elsewhere_holds_up_no_tags(folder):
    put_off_elsewhere(folder)
    paint(folder / "1.jpg", "pink")
    scan(folder_library(folder, None))
    index_now()
    assert Job.objects.count() == 2
    assert names(keywords="best") == ["1.jpg"]


@pytest.mark.parametrize("is_renumbered", [False, True])
def test_tags_wait_only_for_files_that_may_hold_the_old_content(folder, monkeypatch, is_renumbered):
    monkeypatch.setattr(jobs, "BATCH_SIZE", 1)
    paint(folder / "3.png", "black")
    if is_renumbered:
        (folder / "1.jpg").rename(folder / "4.jpg")
    paint(folder / "1.jpg", "pink")
    scan(folder_library(folder, None))
    indexing.index_batch()
    assert tagged() == ["1.jpg"] * (not is_renumbered)
    index_now()
    assert tagged() == ["4.jpg" if is_renumbered else "1.jpg"]


@pytest.mark.parametrize("colour", ["red", "pink"])
@pytest.mark.parametrize("is_busy", [False, True])
def test_removal_follows_a_photo_through_an_edit_and_its_undoing(folder, colour, is_busy):
    if is_busy:  # Old images are then kept.
        put_off_elsewhere(folder)
    original, library = (folder / "1.jpg").read_bytes(), folder_library(folder, None)

    def rescan():
        scan(library)
        index_now()
        return Image.objects.get(content_hash=library.files.get(path="1.jpg").content_hash).pk

    removal.remove([rescan()])
    paint(folder / "1.jpg", colour, xmp=xmp("rose"))
    edited = rescan()
    assert shown() == ["2.jpg"]
    assert removal.restore([edited]) == [edited]
    (folder / "1.jpg").write_bytes(original)
    rescan()
    assert (shown(), tagged()) == (["1.jpg", "2.jpg"], ["1.jpg"])


def test_an_edited_removed_photo_is_not_shown_while_the_decision_waits(folder, monkeypatch):
    removal.remove([image_of("1.jpg")])
    paint(folder / "1.jpg", "pink")
    monkeypatch.setattr(inheritance, "decidable", File.objects.none)
    import_now(folder)
    assert shown() == ["2.jpg"]


@pytest.mark.parametrize("order", ["123", "321"])
def test_closing_the_gap_of_a_removed_photo_neither_hides_nor_tags_the_next(folder, order):
    paint(folder / "3.jpg", "green")
    import_now(folder)
    first, second, third = (f"{digit}.jpg" for digit in order)
    Image.objects.get(file__name="1.jpg").taggings.all().delete()
    tags.add([image_of(first)], "bad")
    removal.remove([image_of(first)])
    (folder / second).replace(folder / first)
    (folder / third).replace(folder / second)
    for _ in range(2):
        import_now(folder)
        assert (shown(), tagged()) == (sorted([first, second]), [])
