import re
import shutil

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from catalog import changes, jobs, removal, samples
from catalog.importing import folder_library, scan
from catalog.indexing import index_batch
from catalog.models import File, Image, Space
from search import builds, catch_up
from search.answers import answer
from search.query import Query, QueryError
from tests.indexing import import_now, index_now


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


def fitted_mean():
    return builds.Index(objects_space()).current_build().normalisation.mean.tolist()


def fit_from_nothing():
    objects_space().statistics.all().delete()
    catch_up.catch_up_index(builds.Index(objects_space()))
    return fitted_mean()


def test_a_small_collection_has_the_statistics_of_its_content(data_dir, photos):
    for name in ("brick.png", "coins.png", "grass.png", "gravel.png", "moon.png"):
        shutil.copy(samples.FOLDER / name, photos)
    import_now(photos, ["objects"])
    whole = fitted_mean()
    coffee = File.objects.get(name="coffee.png").pk
    changes.set_missing([coffee], True)  # Less than a tenth.
    catch_up.catch_up()
    assert whole != fitted_mean() == fit_from_nothing()
    changes.set_missing([coffee], False)
    catch_up.catch_up()
    assert fitted_mean() == whole


def test_no_fit_from_mid_import_outlives_it_and_one_more_photo_rebuilds_nothing(
    data_dir, photos, monkeypatch
):
    monkeypatch.setattr("catalog.jobs.BATCH_SIZE", 1)
    monkeypatch.setattr("search.refit.SETTLED_IMAGES", 3)
    scan(folder_library(photos, ["objects"]))
    while index_batch():
        catch_up.catch_up()
    assert objects_space().statistics.get().images == 6
    assert fitted_mean() == fit_from_nothing()

    build = builds.Index(objects_space()).current_build()
    shutil.copy(samples.FOLDER / "coins.png", photos)
    import_now(photos)
    assert builds.Index(objects_space()).current_build() is build
    assert len(build.index) == 7


def test_reindexing_to_the_same_vectors_keeps_the_build(collection):
    build = builds.Index(objects_space()).current_build()
    jobs.reindex(File.objects.all())
    index_now()
    assert builds.Index(objects_space()).current_build() is build


def test_idle_polls_and_repeated_answers_read_no_whole_table(collection):
    ranking(collection["chelsea.png"])
    with CaptureQueriesContext(connection) as polling:
        catch_up.catch_up()
    assert not [query for query in polling if re.search("catalog_(change|vectors|image)", query["sql"])]
    with CaptureQueriesContext(connection) as answering:
        ranking(collection["chelsea.png"])
    assert not [query for query in answering if "COUNT(" in query["sql"]]


def test_a_removed_photo_is_neither_a_reference_nor_a_mark(collection):
    cat, coffee = collection["chelsea.png"], collection["coffee.png"]
    removal.remove([coffee.pk])
    with pytest.raises(QueryError, match="has been removed"):
        ranking(coffee)
    marked = answer(Query(references=[{"image": cat.pk}], feedback={"right": [coffee.pk]}))
    assert [result.distance for result in marked.results] == [distance for _, distance in ranking(cat)]
