import io
import json
import shutil

import numpy as np
import PIL.Image
import PIL.PngImagePlugin
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from catalog import jobs, removal, tags, uploads
from catalog.models import File, Image, RegionMap, Tag, Vectors
from catalog.templatetags.photos import preview_url
from search.answers import answer
from search.query import Query, QueryError
from tests.indexing import import_now, index_now

COLOURS = {"red": (220, 20, 20), "green": (20, 220, 20), "blue": (20, 20, 220), "grey": (128, 128, 128)}


def png(colour):
    pixels = np.full((48, 64, 3), COLOURS[colour], np.uint8)
    pixels[:8, :8] = 0
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def upload(colour):
    return uploads.receive(SimpleUploadedFile(f"sent-{colour}.png", png(colour)))


def named(name):
    return Image.objects.get(file__name=name)


def expire():
    Image.objects.exclude(removed_at=None).update(removed_at=timezone.now() - removal.GRACE)


@pytest.fixture
def folder(data_dir, tmp_path, settings):
    settings.PRESETS = ["thesis"]
    folder = tmp_path / "photos"
    folder.mkdir()
    for colour in ("grey", "red", "green"):
        (folder / f"{colour}.png").write_bytes(png(colour))
    import_now(folder, ["thesis"])
    return folder


@pytest.fixture
def query(folder):
    return {"references": [{"image": named("grey.png").pk}], "preset": "thesis"}


@pytest.fixture
def found(query, owner_client):
    """Searches, and gives each hit's name with the colour that its thumbnail really has."""

    def colour_of(image):
        with PIL.Image.open(io.BytesIO(owner_client.get(preview_url(image)).getvalue())) as thumbnail:
            pixel = np.array(thumbnail.getpixel((40, 30)))
        return min(COLOURS, key=lambda colour: abs(pixel - COLOURS[colour]).sum())

    def found():
        hits = owner_client.post("/api/search", query, content_type="application/json").json()["results"]
        images = [Image.objects.get(pk=hit["image"]) for hit in hits]
        return sorted((str(image), colour_of(image)) for image in images if str(image) != "grey.png")

    return found


GREEN, RED = ("green.png", "green"), ("red.png", "red")


def test_delete_add_re_add_and_overwrite_leave_no_stale_hit_or_wrong_thumbnail(folder, found):
    assert found() == [GREEN, RED]
    removal.remove([named("red.png").pk])
    assert found() == [GREEN]
    (folder / "blue.png").write_bytes(png("blue"))
    import_now(folder)
    assert found() == [("blue.png", "blue"), GREEN]
    assert upload("red").state == "restored"
    index_now()
    assert found() == [("blue.png", "blue"), GREEN, ("sent-red.png", "red")]
    (folder / "blue.png").unlink()
    import_now(folder)
    assert found() == [GREEN, ("sent-red.png", "red")]
    (folder / "green.png").write_bytes(png("blue"))
    import_now(folder)
    assert found() == [("green.png", "blue"), ("sent-red.png", "red")]


def test_a_removed_photo_is_nowhere_at_once_and_comes_back_as_it_was(query, found, owner_client):
    red = named("red.png")
    tags.add([red.pk], "warm")
    owner_client.post("/remove/", {"images": red.pk})
    for url in (preview_url(red), f"/images/{red.pk}/", f"/api/images/{red.pk}/preview"):
        assert owner_client.get(url).status_code == 404
    export = owner_client.get("/export/", {"q": json.dumps(query), "format": "csv"}).getvalue()
    assert b"green.png" in export
    assert b"red.png" not in export
    with pytest.raises(QueryError, match="removed"):
        answer(Query.model_validate(query | {"references": [{"image": red.pk}]}))
    assert ["1 photo moved" in owner_client.get("/").text for _ in range(2)] == [True, False]
    assert "30 days left" in owner_client.get("/removed/").text

    owner_client.post("/removed/restore/", {"images": red.pk})
    index_now()
    assert found() == [GREEN, RED]
    assert tags.of([red.pk]) == {red.pk: ["warm"]}


@pytest.mark.parametrize("is_purged", [False, True])
def test_no_rescan_reindex_or_move_brings_it_back(folder, found, tmp_path, is_purged):
    red = named("red.png")
    removal.remove([red.pk])
    if is_purged:
        removal.purge([red.pk])
    assert (folder / "red.png").read_bytes() == png("red")
    steps = [
        lambda: None,
        lambda: jobs.reindex(File.objects.all()),
        lambda: (folder / "red.png").rename(folder / "renamed.png"),
        lambda: (folder / "renamed.png").rename(tmp_path / "away.png"),
        lambda: shutil.copy(tmp_path / "away.png", folder / "back.png"),
    ]
    for step in steps:
        step()
        import_now(folder)
        assert found() == [GREEN]
        assert Vectors.objects.filter(image=red).exists() != is_purged

    assert upload("red").state == "restored"
    index_now()
    assert found() == [GREEN, ("sent-red.png", "red")]


@pytest.mark.parametrize("is_purged", [False, True])
def test_an_edit_of_its_metadata_does_not_bring_it_back(folder, found, is_purged):
    red = named("red.png")
    removal.remove([red.pk])
    if is_purged:
        removal.purge([red.pk])
    metadata = PIL.PngImagePlugin.PngInfo()
    metadata.add_text("Rating", "5")
    PIL.Image.open(io.BytesIO(png("red"))).save(folder / "red.png", pnginfo=metadata)
    import_now(folder)
    assert File.objects.get(name="red.png").content_hash != red.content_hash
    assert found() == [GREEN]


def test_a_purge_waits_30_days_and_then_deletes_all_that_we_hold(folder, found, settings):
    upload("blue")
    index_now()
    images = [named("sent-blue.png"), named("red.png")]
    ids = [image.pk for image in images]

    def held():
        return [len(list(settings.MEDIA_ROOT.rglob(f"{image.content_hash}*"))) for image in images]

    tags.add(ids, "private")
    removal.remove(ids)
    removal.purge_expired()
    assert held() == [2, 1]
    expire()
    removal.purge_expired()
    assert held() == [0, 0]
    assert not any(model.objects.filter(image__in=ids).exists() for model in (Vectors, RegionMap))
    assert not Tag.objects.exists()
    assert list(removal.left_out()) == images[1:]

    assert upload("blue").state == "added"
    removal.restore(ids)
    index_now()
    assert found() == [GREEN, RED, ("sent-blue.png", "blue")]


@pytest.mark.parametrize(("colour", "state"), [("blue", "added"), ("red", "restored")])
def test_an_upload_between_expiry_and_purge_is_kept(found, colour, state):
    upload(colour)
    index_now()
    removal.remove([named(f"sent-{colour}.png").pk])
    expire()
    receipt = upload(colour)
    removal.purge_expired()
    index_now()
    assert receipt.state == state
    with File.objects.get(pk=receipt.file).open() as original:
        assert original.read() == png(colour)
    assert (f"sent-{colour}.png", colour) in found()


def test_deleting_now_asks_first_and_spares_what_is_not_removed(folder, owner_client):
    red, green = named("red.png"), named("green.png")
    removal.remove([red.pk])
    form = {"images": f"{red.pk},{green.pk}"}
    assert "Delete for good" in owner_client.post("/removed/purge/", form).text
    assert not Image.objects.filter(purged=True).exists()
    owner_client.post("/removed/purge/", form | {"confirmed": "1"})
    assert list(Image.objects.filter(purged=True)) == [red]
    assert "red.png" in owner_client.get("/removed/?left-out").text


def test_a_purged_page_that_is_restored_while_its_file_is_away_returns_with_it(folder, tmp_path):
    first, second = (PIL.Image.open(io.BytesIO(png(colour))) for colour in ("blue", "red"))
    first.save(folder / "scan.tif", save_all=True, append_images=[second])
    import_now(folder)
    page = [Image.objects.get(page=1).pk]
    removal.remove(page)
    removal.purge(page)
    (folder / "scan.tif").rename(tmp_path / "scan.tif")
    import_now(folder)

    removal.restore(page)
    (tmp_path / "scan.tif").rename(folder / "scan.tif")
    import_now(folder)

    assert sorted(Image.objects.filter(file__name="scan.tif").values_list("page", flat=True)) == [0, 1]
