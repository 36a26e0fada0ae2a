import os
import shutil

import PIL.Image
import pytest

from catalog import extraction, previews, samples
from catalog.jobs import failed_files, reindex
from catalog.models import File, Image, Library, Vectors
from tests.indexing import import_now, index_now

NOTHING = dict.fromkeys(["indexed", "unchanged", "duplicate", "skipped", "failed"], 0)


def counts(**outcomes):
    return {"found": sum(outcomes.values())} | NOTHING | outcomes


def flat(path, colour, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.new("RGB", (48, 32), colour).save(path, **options)


def shown():
    return sorted(Image.objects.visible().values_list("file__name", flat=True))


@pytest.fixture
def folder(data_dir, tmp_path):
    flat(tmp_path / "library" / "red.png", "red")
    flat(tmp_path / "library" / "trip" / "blue.png", "blue")
    return tmp_path / "library"


def test_every_file_has_one_outcome(folder):
    shutil.copy(folder / "red.png", folder / "trip" / "copy.png")
    (folder / "film.mp4").write_bytes(b"\0" * 100)
    (folder / "._red.png").write_bytes(b"resource fork")
    (folder / "README").write_text("no type in the name, and no image inside")
    (folder / "notes.jpg").write_text("text under an image's name")
    (folder / "empty.png").touch()

    assert import_now(folder) == counts(indexed=2, duplicate=1, skipped=3, failed=2)
    assert shown() == ["red.png", "trip/blue.png"]
    causes = dict(failed_files().values_list("name", "cause"))
    assert "empty" in causes["empty.png"]
    assert "not a JPEG" in causes["notes.jpg"]


def test_a_rescan_of_an_unchanged_tree_opens_no_file(folder, monkeypatch):
    (folder / "notes.jpg").write_text("text")
    import_now(folder)
    opened = []
    monkeypatch.setattr(File, "open", opened.append)

    assert import_now(folder) == counts(unchanged=2, failed=1)
    assert opened == []


def test_originals_are_left_as_they_were(folder):
    def state():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}

    before = state()
    import_now(folder)
    assert state() == before


def test_a_touched_file_is_unchanged(folder):
    import_now(folder)
    os.utime(folder / "red.png", ns=(1, 1))
    assert import_now(folder) == counts(unchanged=2)


def test_a_renamed_folder_is_not_extracted_again(folder, monkeypatch):
    import_now(folder)
    ids = set(Image.objects.values_list("pk", flat=True))
    (folder / "trip").rename(folder / "holiday")
    monkeypatch.delattr(extraction, "decode")

    assert import_now(folder) == counts(unchanged=1, duplicate=1)
    assert shown() == ["holiday/blue.png", "red.png"]
    assert set(Image.objects.values_list("pk", flat=True)) == ids


def test_an_overwritten_file_loses_its_old_image(folder, data_dir):
    import_now(folder)
    old = Image.objects.get(file__name="red.png")
    flat(folder / "red.png", "lime")

    assert import_now(folder) == counts(indexed=1, unchanged=1)
    new = Image.objects.get(file__name="red.png")
    assert new.pk > old.pk
    assert previews.working_copy(new)[0, 0].argmax() == 1
    assert Vectors.objects.filter(image=old.pk).count() == 0
    assert not list(data_dir.rglob(f"{old.content_hash}*"))


def test_a_missing_file_is_hidden_until_it_returns(folder, tmp_path):
    import_now(folder)
    (folder / "red.png").rename(tmp_path / "red.png")
    import_now(folder)
    assert shown() == ["trip/blue.png"]

    (tmp_path / "red.png").rename(folder / "red.png")
    assert import_now(folder) == counts(unchanged=2)
    assert shown() == ["red.png", "trip/blue.png"]


def test_an_unmounted_share_hides_nothing(folder, tmp_path):
    import_now(folder)
    folder.rename(tmp_path / "elsewhere")
    folder.mkdir()
    assert import_now(folder) == counts()
    assert shown() == ["red.png", "trip/blue.png"]


def test_a_file_that_was_still_being_written_is_tried_again(folder):
    whole = (samples.FOLDER / "rocket.jpg").read_bytes()
    (folder / "rocket.jpg").write_bytes(whole[: len(whole) // 2])
    assert import_now(folder)["failed"] == 1
    (folder / "rocket.jpg").write_bytes(whole)
    assert import_now(folder) == counts(indexed=1, unchanged=2)
    assert not failed_files()


def test_names_need_not_be_utf8_or_give_a_type(folder):
    flat(folder / os.fsdecode(b"caf\xe9.jpg"), "white")
    flat(folder / "scan 1.2", "black", format="PNG")
    flat(folder / "SHOUT.JPG", "yellow", format="PNG")
    assert import_now(folder) == counts(indexed=5)
    assert "caf\\xe9.jpg" in shown()
    assert import_now(folder) == counts(unchanged=5)


def test_each_page_of_a_tiff_is_an_image(folder):
    flat(folder / "book.tif", "white", save_all=True, append_images=[PIL.Image.new("RGB", (20, 30), "black")])
    assert import_now(folder) == counts(indexed=3)
    pages = Image.objects.filter(file__name="book.tif").order_by("page")
    assert [(image.page, image.width) for image in pages] == [(0, 48), (1, 20)]


def test_the_scan_stays_inside_the_library(folder, tmp_path, settings):
    flat(tmp_path / "private" / "secret.png", "black")
    (folder / "out").symlink_to(tmp_path / "private")
    (folder / "out.png").symlink_to(tmp_path / "private" / "secret.png")
    (folder / "loop").symlink_to(folder)
    (folder / "self.png").symlink_to(folder / "self.png")
    (folder / "dangling.png").symlink_to(folder / "gone.png")
    settings.DATA_DIR = folder / "rbir"
    for hidden in ("@eaDir", ".git", "#recycle", "$RECYCLE.BIN", "rbir"):
        flat(folder / hidden / "thumbnail.png", "white")

    assert import_now(folder) == counts(indexed=2, skipped=5)


def test_samples_go_at_the_first_real_import_and_stay_away(folder, tmp_path, monkeypatch):
    assert all((samples.FOLDER / name).is_file() for name in samples.NAMES)
    monkeypatch.setattr(samples, "NAMES", {"chelsea.png"})
    samples.add()
    index_now()
    (tmp_path / "no photos").mkdir()
    import_now(tmp_path / "no photos")
    assert shown() == ["chelsea.png"]

    import_now(folder)
    samples.add()
    assert shown() == ["red.png", "trip/blue.png"]
    assert not Library.objects.filter(kind=Library.Kind.SAMPLES)
    assert (samples.FOLDER / "chelsea.png").is_file()


def test_renumbered_files_keep_their_images(folder, monkeypatch):
    import_now(folder)
    ids = dict(Image.objects.values_list("content_hash", "pk"))
    red, blue = folder / "red.png", folder / "trip" / "blue.png"
    contents = red.read_bytes(), blue.read_bytes()
    blue.write_bytes(contents[0])
    red.write_bytes(contents[1])
    monkeypatch.setattr("catalog.jobs.BATCH_SIZE", 1)  # So that for a while no file holds one content.

    import_now(folder)
    assert dict(Image.objects.visible().values_list("content_hash", "pk")) == ids


def test_a_library_that_has_moved_is_read_from_its_new_place(folder, tmp_path):
    import_now(folder)
    folder.rename(tmp_path / "moved")
    assert import_now(tmp_path / "moved") == counts(duplicate=2)
    assert {image.file.library.root for image in Image.objects.all()} == {str(tmp_path / "moved")}

    queued, left_out = reindex(File.objects.all())
    assert len(queued) == 2
    assert str(folder) in left_out


def test_samples_get_every_preset_that_needs_no_further_download(data_dir, settings):
    settings.PRESETS = ["thesis"]
    samples.add()
    assert {"thesis", "netra", "whole"} <= set(Library.objects.get().presets)
    assert not {"objects", "same"} & set(Library.objects.get().presets)

    settings.PRESETS = ["objects"]
    samples.add()
    assert "same" in Library.objects.get().presets
