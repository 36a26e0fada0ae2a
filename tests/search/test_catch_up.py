import shutil

import pytest

from catalog import changes, samples
from catalog.importing import folder_library, scan
from catalog.indexing import index_batch
from catalog.models import File, Image, Space
from search import builds, catch_up
from search.answers import answer
from search.query import Query
from tests.indexing import import_now


def objects_space():
    return Space.objects.get(feature="objects")


def ranking(image):
    return [(r.path, r.distance) for r in answer(Query(references=[{"image": image.pk}])).results]


def indexed_ids():
    return {entry.oid for entry in builds.Index(objects_space()).current_build().index}


def test_photos_are_searchable_while_the_import_goes_on(data_dir, photos, monkeypatch):
    monkeypatch.setattr("catalog.jobs.BATCH_SIZE", 1)
    scan(folder_library(photos, None))
    fits = []
    for count in range(1, 7):
        index_batch()
        catch_up.catch_up()
        assert len(ranking(Image.objects.first())) == count
        fits.append(objects_space().statistics.get().images)
    # Fitted at each doubling, and once more when the import ends.
    assert fits == [1, 2, 2, 4, 4, 6]
    assert sum(path.is_dir() for path in builds.Index(objects_space()).folder.iterdir()) == 1


def test_the_index_follows_deletes_returns_and_overwrites(collection, photos, monkeypatch):
    monkeypatch.setattr(catch_up, "STEP_IMAGES", 2)

    def assert_in_step():
        catch_up.catch_up()
        assert indexed_ids() == set(Image.objects.visible().values_list("pk", flat=True))

    changes.forget_files(File.objects.filter(name="coffee.png"))
    assert_in_step()
    changes.set_missing([collection["rocket.jpg"].file_id], True)
    assert_in_step()
    assert len(indexed_ids()) == 4
    shutil.copy(samples.FOLDER / "coins.png", photos / "astronaut.png")
    import_now(photos)
    assert_in_step()
    assert len(indexed_ids()) == 6


@pytest.mark.parametrize("damage", ["truncated", "foreign", "deleted", "pointer"])
def test_a_damaged_index_is_rebuilt_from_the_metadb(collection, damage):
    before = ranking(collection["chelsea.png"])
    folder = builds.Index(objects_space()).current_build().index.folder
    builds._open_builds.clear()  # As after a restart.
    largest = max(folder.iterdir(), key=lambda path: path.stat().st_size)
    content = largest.read_bytes()
    largest.unlink()
    if damage in ("truncated", "foreign"):
        largest.write_bytes(content[:-1] if damage == "truncated" else content[::-1])
    if damage == "pointer":
        (folder.parent / "current").write_bytes(b"\xff\0junk")

    catch_up.catch_up()
    assert ranking(collection["chelsea.png"]) == before


def test_interrupted_rebuilds_do_not_pile_up(collection):
    index = builds.Index(objects_space())
    for _ in range(3):
        index.start_build(index.statistics.last())
    assert sum(path.is_dir() for path in index.folder.iterdir()) == 2
    assert len(ranking(collection["chelsea.png"])) == 6
