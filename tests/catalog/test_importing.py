import errno
import hashlib
import os
import shutil
import time
from pathlib import Path
from random import Random

import PIL.Image
import pytest

from catalog import extraction, indexing, jobs, previews, removal, samples, tags
from catalog.importing import folder_library, scan
from catalog.jobs import failed_files
from catalog.models import File, Image, Job, Library, Vectors
from catalog.scans import relocation, survey, walk
from segmentation.decode import DecodeError
from tests.catalog.trees import counts, flat, red_and_blue, shown, tagged
from tests.indexing import import_now, index_now


@pytest.fixture
def folder(data_dir, tmp_path, settings):
    settings.PRESETS = ["whole"]
    return red_and_blue(tmp_path / "library")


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

    assert import_now(folder) == counts(unchanged=2)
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


def test_samples_get_every_preset_that_needs_no_further_download(data_dir, settings):
    settings.PRESETS = ["thesis"]
    samples.add()
    assert {"thesis", "netra", "whole"} <= set(Library.objects.get().presets)
    assert not {"objects", "same"} & set(Library.objects.get().presets)

    settings.PRESETS = ["objects"]
    samples.add()
    assert "same" in Library.objects.get().presets


def tag(name):
    tags.add([Image.objects.get(file__name=name).pk], "best")


def overwrite_keeping_size_and_mtime(path, colour):
    before = path.stat()
    time.sleep(0.02)  # The kernel's clock for timestamps ticks slowly.
    flat(path, colour)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_skipped_files_are_counted_by_type(folder):
    for name in ("a.MP4", "b.mp4", "red.xmp", "scan.pdf", "._red.png"):
        (folder / name).write_text("x")
    os.mkfifo(folder / "pipe.jpg")
    assert import_now(folder) == counts(indexed=2, skipped=6)
    by_type = {".mp4": 2, ".xmp": 1, ".pdf": 1, walk.HIDDEN: 1, walk.NO_FILE: 1}
    assert dict(Library.objects.get().scan_report["skipped"]) == by_type


def test_odd_names_are_text_in_pages(folder, owner_client):
    names = ["caf\u00e9.png", "cafe\u0301.png", "<b>x.png", '"q".png', "=1+1.png"]
    for number, name in enumerate(names):
        flat(folder / name, (number, 99, 99))
    assert import_now(folder) == counts(indexed=7)
    assert set(names) < set(shown())
    assert import_now(folder) == counts(unchanged=7)
    page = owner_client.get("/").text
    assert "&lt;b&gt;x.png" in page
    assert "<b>x" not in page


def test_an_unreadable_folder_hides_nothing_and_the_scan_goes_on(folder, monkeypatch):
    import_now(folder)
    flat(folder / "zoo" / "lime.png", "lime")
    real = os.open

    def refusing(path, *arguments, **options):  # No permission bit stops root.
        if str(path).endswith("trip"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, *arguments, **options)

    monkeypatch.setattr(os, "open", refusing)
    assert import_now(folder) == counts(indexed=1, unchanged=1)
    assert shown() == ["red.png", "trip/blue.png", "zoo/lime.png"]
    assert Library.objects.get().scan_report["unreadable"] == [["trip", "Permission denied"]]


@pytest.mark.parametrize("is_share", [True, False])
def test_an_emptied_subfolder_hides_its_photos_unless_it_was_a_share(folder, monkeypatch, is_share):
    share = (folder / "trip").stat().st_ino
    with monkeypatch.context() as patch:
        patch.setattr(walk, "_device", lambda descriptor: is_share and os.fstat(descriptor).st_ino == share)
        import_now(folder)
    (folder / "trip" / "blue.png").unlink()
    for _ in range(2):
        import_now(folder)
        assert shown() == ["red.png"] + ["trip/blue.png"] * is_share
    (folder / "trip").rmdir()
    import_now(folder)
    assert shown() == ["red.png"]


def test_an_overwrite_that_keeps_size_and_mtime_is_noticed(folder):
    flat(folder / "a.bmp", "black")
    import_now(folder)
    overwrite_keeping_size_and_mtime(folder / "a.bmp", "lime")
    assert import_now(folder) == counts(indexed=1, unchanged=2)
    assert previews.working_copy(Image.objects.get(file__name="a.bmp"))[0, 0, 1] > 200


@pytest.mark.parametrize("edited", [False, True])
def test_new_ctimes_on_the_whole_tree_cost_a_sample_unless_it_shows_edits(folder, monkeypatch, edited):
    monkeypatch.setattr(survey, "MANY_FILES", 3)
    monkeypatch.setattr(relocation, "SAMPLE_FILES", 2)
    for number in range(6):
        flat(folder / f"{number}.bmp", (number, 0, 0))
    import_now(folder)
    time.sleep(0.02)
    for number in range(6):
        (folder / f"{number}.bmp").chmod(0o600)
        if edited:
            overwrite_keeping_size_and_mtime(folder / f"{number}.bmp", (number, 99, 0))
    assert len(scan(folder_library(folder, None)).queued) == 6 * edited
    index_now()
    monkeypatch.delattr(survey, "holds")
    assert scan(folder_library(folder, None)).queued == []


def test_moved_files_stay_searchable_and_keep_their_tags(folder):
    import_now(folder)
    tag("trip/blue.png")
    tag("red.png")
    (folder / "trip").rename(folder / "holiday")
    scan(folder_library(folder, None))
    assert tagged() == ["holiday/blue.png", "red.png"]  # No worker has run yet.

    (folder / "red.png").rename(folder / "holiday" / "poppy.png")
    import_now(folder)
    assert tagged() == ["holiday/blue.png", "holiday/poppy.png"]
    import_now(folder)
    assert File.objects.count() == 2


def test_a_rescan_leaves_queued_and_running_jobs_alone(folder, monkeypatch):
    import_now(folder)
    jobs.reindex(File.objects.all())
    monkeypatch.setattr(jobs, "BATCH_SIZE", 1)
    jobs.claim("a worker")
    before = list(Job.objects.order_by("pk").values())
    assert len(scan(folder_library(folder, None)).queued) == 2
    assert list(Job.objects.order_by("pk").values()) == before


def test_a_changed_file_that_kills_its_workers_is_not_queued_at_every_scan(folder):
    import_now(folder)
    flat(folder / "red.png", "lime")
    scan(folder_library(folder, None))
    while jobs.claim("a worker"):
        jobs.expire(Job.objects.all())
    assert scan(folder_library(folder, None)).counts() == counts(unchanged=1, failed=1)


@pytest.mark.parametrize("scanned", ["", "trip"])
def test_nested_libraries_give_one_hit_and_follow_each_other(folder, scanned):
    flat(folder / "trip" / "black.png", "black")
    import_now(folder / "trip")
    assert import_now(folder) == counts(indexed=1, duplicate=2)
    assert len(shown()) == 3

    flat(folder / "trip" / "blue.png", "lime")
    (folder / "trip" / "black.png").unlink()
    assert import_now(folder / scanned)["found"] == (1 if scanned else 2)
    colours = [previews.working_copy(image)[0, 0].argmax() for image in Image.objects.visible()]
    assert sorted(colours) == [0, 1]


class TestRawBesideJpeg:
    @pytest.fixture
    def shot(self, folder, monkeypatch):
        """Files are read by content, so a PNG can play the RAW."""
        monkeypatch.setattr(walk, "IMAGE_SUFFIXES", walk.IMAGE_SUFFIXES | walk.RAW_SUFFIXES)
        flat(folder / "shot" / "DSC_1.NEF", "green", format="PNG")
        return folder / "shot"

    def test_they_are_one_hit(self, shot):
        flat(shot / "dsc_1.jpg", "lime")
        flat(shot / "other" / "DSC_1.NEF", "black", format="PNG")
        assert import_now(shot) == counts(indexed=2, skipped=1)
        assert shown() == ["dsc_1.jpg", "other/DSC_1.NEF"]

    def test_tags_pass_between_them_as_the_jpeg_comes_and_goes(self, shot, tmp_path):
        import_now(shot)
        tag("DSC_1.NEF")
        flat(shot / "DSC_1.jpg", "lime")
        assert import_now(shot) == counts(indexed=1, skipped=1)
        assert shown() == tagged() == ["DSC_1.jpg"]
        assert File.objects.count() == Image.objects.count() == 1

        (shot / "DSC_1.jpg").rename(tmp_path / "away")
        import_now(shot)
        assert shown() == tagged() == ["DSC_1.NEF"]
        (tmp_path / "away").rename(shot / "DSC_1.jpg")
        import_now(shot)
        assert shown() == tagged() == ["DSC_1.jpg"]

    def test_a_broken_jpeg_does_not_stand_for_the_raw(self, shot):
        import_now(shot)
        tag("DSC_1.NEF")
        (shot / "DSC_1.jpg").write_bytes(b"\xff\xd8\xff")
        import_now(shot)
        import_now(shot)
        assert shown() == tagged() == ["DSC_1.NEF"]
        flat(shot / "DSC_1.jpg", "lime")
        import_now(shot)
        assert shown() == tagged() == ["DSC_1.jpg"]

    def test_the_rules_on_names_alone_agree_with_the_walk(self, shot, tmp_path):
        for name in (
            "DSC_1.JPG",
            "b.nef",
            "b.xmp",
            ".c.jpg",
            "@eaDir/d.jpg",
            "e",
            "e.cr2",
            "f 1.2",
            "g/b.png",
        ):
            flat(shot / name, "red", format="PNG")
        paths = {str(path.relative_to(shot)) for path in shot.rglob("*") if path.is_file()}
        taken = {item.path for item in walk.Walk(shot, tmp_path)}
        assert taken == {"DSC_1.JPG", "b.nef", "e", "e.cr2", "f 1.2", "g/b.png"}
        assert set(walk.skip_causes(paths)) == paths - taken


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_the_catalogue_shows_what_the_folder_holds(folder, seed):
    random = Random(seed)
    places = [folder / sub / f"{number}.png" for sub in ("trip", "trip/day", "zoo") for number in range(3)]
    import_now(folder / "trip")
    for _ in range(8):
        for _ in range(random.randint(1, 4)):
            source, target = random.sample(places, 2)
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.exists():
                random.choice([os.replace, shutil.copy2, lambda path, _: path.unlink()])(source, target)
            else:
                flat(source, (random.randrange(6) * 40, 0, 99))
        import_now(folder / "trip")
        on_disk = {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.rglob("*.png")}
        assert import_now(folder)["found"] == len(on_disk)
        visible = Image.objects.visible()
        assert sorted(image.content_hash for image in visible) == sorted(set(on_disk.values()))
        for image in visible:
            assert on_disk[Path(image.file.library.root, image.file.path)] == image.content_hash


def test_a_purged_photo_that_was_restored_while_missing_is_indexed_when_it_returns(folder, tmp_path):
    import_now(folder)
    ids = [Image.objects.get(file__name="trip/blue.png").pk]
    removal.remove(ids)
    removal.purge(ids)
    (folder / "trip").rename(tmp_path / "away")
    import_now(folder)
    removal.restore(ids)
    (tmp_path / "away").rename(folder / "trip")
    assert import_now(folder) == counts(indexed=1, unchanged=1)
    assert shown() == ["red.png", "trip/blue.png"]


def test_times_that_no_database_holds_are_clamped(folder):
    year_1601, year_2286 = -11_644_473_600 * 10**9, 10**19
    assert walk.Found("a", 1, year_1601, year_2286).stored() == ("a", 1, -(2**63), 2**63 - 1)
    os.utime(folder / "red.png", ns=(0, year_2286))
    assert import_now(folder) == counts(indexed=2)
    assert scan(folder_library(folder, None)).queued == []


@pytest.mark.parametrize("batch_size", [1, 2])
def test_a_reindex_puts_off_the_files_of_an_unmounted_share_and_does_the_others(
    folder, tmp_path, monkeypatch, batch_size
):
    monkeypatch.setattr(jobs, "BATCH_SIZE", batch_size)
    for name, colour in [("trip/lime.png", "lime"), ("trip/pink.png", "pink"), ("trips/grey.png", "grey")]:
        flat(folder / name, colour)
    import_now(folder)
    Library.objects.update(mounts=["trip"])
    (folder / "trip").rename(tmp_path / "away")
    (folder / "trip").mkdir()
    jobs.reindex(File.objects.all())
    for _ in range(5):
        indexing.index_batch()
    assert not jobs.has_work()
    assert len(shown()) == 5
    waiting = sorted(Job.objects.values_list("file__name", "attempts"))
    assert waiting == [(f"trip/{name}.png", 0) for name in ("blue", "lime", "pink")]
    assert "mounted" in jobs.progress().pause

    (tmp_path / "away").replace(folder / "trip")
    assert import_now(folder) == counts(indexed=3, unchanged=2)


@pytest.mark.parametrize("step", ["count_pages", "decode"])
@pytest.mark.parametrize("error", [DecodeError("Too large."), MemoryError()])
def test_a_failed_reindex_keeps_the_photo(folder, monkeypatch, step, error):
    def fail(*_, **__):
        raise error

    import_now(folder)
    tag("red.png")
    monkeypatch.setattr(extraction, step, fail)
    jobs.reindex(File.objects.all())
    index_now()
    assert (shown(), tagged(), failed_files().count()) == (["red.png", "trip/blue.png"], ["red.png"], 2)
