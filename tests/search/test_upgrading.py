"""Releases that raise a version. The new code's vectors have the old width, and mean something else."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from catalog import changes, samples
from catalog.indexing import index_batch
from catalog.models import Change, File, Image, Job, RegionMap, Space
from search import upgrading
from search.answers import answer
from search.builds import all_indexes
from search.catch_up import catch_up
from search.checking import verify
from search.models import SavedSearch, Statistics
from search.query import Query, QueryError
from search.upgrading import upgrade
from segmentation.features import FEATURES
from segmentation.jigsaw import blocks
from segmentation.segmenters import SEGMENTERS, tree
from tests.indexing import import_now, index_now
from tests.search.pages.reading import FACE, hits, names, url_of

CAT, PASTED = "chelsea.png", "trip/cat_pasted.jpg"


@pytest.fixture(autouse=True)
def one_at_a_time(monkeypatch):
    monkeypatch.setattr("catalog.jobs.BATCH_SIZE", 1)


def raise_feature(monkeypatch, name):
    """Reversed vectors are as good among themselves, and useless beside the old ones."""
    old = FEATURES[name]
    new = replace(
        old,
        version=old.version + 1,
        pool=lambda *given: old.pool(*given)[::-1].copy(),
        pool_regions=lambda *given: old.pool_regions(*given)[:, ::-1].copy(),
        pool_closely=old.pool_closely and (lambda *given: old.pool_closely(*given)[::-1].copy()),
    )
    monkeypatch.setitem(FEATURES, name, new)


def raise_tree(monkeypatch):
    segment = tree.segment
    monkeypatch.setattr(tree, "segment", lambda scene, _, sight: segment(scene, 9, sight))
    monkeypatch.setitem(SEGMENTERS, "tree", replace(SEGMENTERS["tree"], version=2))


def raise_jigsaw(monkeypatch):
    resampled = blocks.resampled_map
    for module in ("blocks", "query"):
        monkeypatch.setattr(f"segmentation.jigsaw.{module}.resampled_map", lambda *a: 500 - resampled(*a))
    for module in ("catalog.spaces", "segmentation.jigsaw.settings"):
        monkeypatch.setattr(f"{module}.MAP_VERSION", 2)


def image_named(name):
    return Image.objects.get(file__name=name)


def ask(photo, *parts, **keys):
    named = {"image": image_named(photo).pk} if isinstance(photo, str) else {"file": str(photo)}
    return answer(Query.model_validate({"references": [named | {"parts": parts}], **keys}))


def paths(found):
    return [result.path for result in found.results]


def coverage(found):
    return len(found.results), found.stats["outdated"], found.stats["unindexed"]


def extract_again(*file_names):
    Job.objects.filter(file__name__in=file_names).update(priority=Job.Priority.UPLOAD)
    for _ in file_names:
        index_batch()
    catch_up()


def finish():
    index_now()
    upgrade()


@pytest.mark.parametrize("raised", ["feature", "segmenter"])
def test_every_photo_stays_findable_until_the_new_index_takes_over(collection, data_dir, monkeypatch, raised):
    before = [ask(CAT, {"regions": chosen}).results for chosen in ([3], [0, 5])]
    raise_feature(monkeypatch, "objects") if raised == "feature" else raise_tree(monkeypatch)
    for chosen, expected in zip(([3], [0, 5]), before, strict=True):
        found = ask(CAT, {"regions": chosen})
        assert paths(found) == [result.path for result in expected]
        assert [r.distance for r in found.results] == pytest.approx([r.distance for r in expected])

    upgrade()
    assert Job.objects.count() == 6
    for outdated in range(6, -1, -1):
        found = ask(CAT, {"box": FACE})
        assert coverage(found) == (6, outdated, 0)
        assert set(paths(found)[:2]) == {CAT, PASTED}
        upgrade()
        assert Job.objects.count() == outdated
        index_batch()
        catch_up()

    assert Space.objects.count() == Statistics.objects.count() == len(list(data_dir.glob("index/*"))) == 2
    assert RegionMap.objects.count() == 6
    assert Change.objects.count() == 12
    assert [verify(index) for index in all_indexes()] == [6, 6]


def test_new_photos_and_outside_files_cross_a_bridge(collection, photos, tmp_path, monkeypatch):
    raise_feature(monkeypatch, "objects")
    raise_tree(monkeypatch)
    with pytest.raises(QueryError, match="earlier version"):
        ask(photos / CAT, {"box": FACE})

    (tmp_path / "later").mkdir()
    shutil.copy(samples.FOLDER / "coins.png", tmp_path / "later")
    import_now(tmp_path / "later")
    assert coverage(ask(CAT)) == (7, 6, 0)
    assert coverage(ask("coins.png")) == (1, 0, 6)  # No photo is in both versions yet.

    upgrade()
    extract_again(CAT, "rocket.jpg")
    found = ask(photos / CAT, {"box": FACE})
    assert coverage(found) == (7, 4, 0)
    assert set(paths(found)[:2]) == {CAT, PASTED}
    # What merely resembles a poor stand-in must not look like a good hit.
    found = ask("coins.png")
    assert coverage(found) == (7, 4, 0)
    assert found.results[1].score < 0.65


def test_the_old_index_follows_deletions_and_returns(collection, monkeypatch):
    raise_feature(monkeypatch, "objects")
    changes.forget_files(File.objects.filter(name="coffee.png"))
    for missing, count in ((True, 4), (False, 5)):
        changes.set_missing([collection["rocket.jpg"].file_id], missing)
        catch_up()
        assert coverage(ask(CAT)) == (count, count, 0)
        assert [verify(index) for index in all_indexes()] == [count, count]


def test_what_cannot_be_extracted_again_keeps_its_old_vectors(data_dir, photos, tmp_path, monkeypatch):
    share = (photos / "trip").rename(tmp_path / "share")
    import_now(photos, ["objects"])
    import_now(share, ["objects"])
    old, rocket = Space.objects.get(), image_named("rocket.jpg")
    changes.set_missing([rocket.file_id], True)
    share.rename(tmp_path / "unmounted")
    raise_tree(monkeypatch)
    monkeypatch.setattr(upgrading, "BRIDGE_IMAGES", 2)

    upgrade()
    assert Job.objects.count() == 4
    finish()
    assert old.vectors.count() == RegionMap.objects.filter(version=1).count() == 4
    assert coverage(ask(CAT, {"box": FACE})) == (5, 1, 0)

    (tmp_path / "unmounted").rename(share)
    upgrade()
    finish()
    assert old.vectors.get().image == RegionMap.objects.get(version=1).image == rocket
    changes.set_missing([rocket.file_id], False)
    upgrade()
    finish()
    assert coverage(ask(CAT)) == (6, 0, 0)
    assert Space.objects.get() != old


def test_an_earlier_release_deletes_nothing_of_a_later_one(data_dir, photos, monkeypatch):
    import_now(photos, ["whole"])
    with monkeypatch.context() as later_release:
        raise_feature(later_release, "colour_histogram")
        upgrade()
        index_now()
    upgrade()
    assert [space.vectors.count() for space in Space.objects.all()] == [6, 6]


def test_one_of_several_features_and_static_ones_can_be_raised(data_dir, photos, monkeypatch):
    import_now(photos, ["windsurf", "static"])
    raise_feature(monkeypatch, "lab_moments")
    upgrade()
    extract_again("coffee.png", "rocket.jpg", CAT)
    for preset in ("windsurf", "static"):
        for photo in (CAT, "astronaut.png", photos / CAT):
            found = ask(photo, preset=preset)
            assert coverage(found) == (6, 3, 0)
            assert found.results[0].path == getattr(photo, "name", photo)
            assert coverage(ask(photo, {"box": FACE}, preset=preset)) == (6, 3, 0)


def test_jigsaw_goes_on_with_its_stored_maps(data_dir, photos, monkeypatch):
    import_now(photos, ["jigsaw"])
    keys, cat = {"preset": "jigsaw", "candidates": 100_000}, {"box": [0.2, 0.05, 0.85, 0.95]}
    before = ask(CAT, cat, **keys)
    assert paths(before)[:2] == [CAT, PASTED]
    raise_jigsaw(monkeypatch)
    found = ask(CAT, cat, **keys)
    assert coverage(found) == (6, 6, 0)
    assert paths(found)[:2] == [CAT, PASTED]
    assert found.results[1].matches[0].box == pytest.approx(before.results[1].matches[0].box, abs=0.05)

    upgrade()
    extract_again(CAT, "coffee.png")
    for photo in (CAT, photos / CAT):
        found = ask(photo, cat, **keys)
        assert coverage(found) == (6, 4, 0)
        assert paths(found)[:2] == [CAT, PASTED]
        assert found.results[1].score > before.results[1].score - 0.15
    finish()
    assert paths(ask(CAT, cat, **keys)) == paths(before)
    assert set(Space.objects.values_list("feature_version", flat=True)) == {2}
    assert len(list(data_dir.glob("index/*"))) == 1


def test_pages_work_on_photos_with_only_old_regions(collection, owner_client, monkeypatch):
    cat, pasted = collection[CAT], collection[PASTED]
    reference = {"image": cat.pk, "parts": [{"regions": [29]}]}  # The new trees have only 17 regions.
    owner_client.post("/saved/new/", {"name": "Cat", "q": json.dumps({"references": [reference]})})
    saved = f"/saved/{SavedSearch.objects.get().pk}/"
    raise_tree(monkeypatch)
    upgrade()
    extract_again("coffee.png")

    page = owner_client.get(f"/images/{cat.pk}/")
    assert len(page.context["data"]["maps"]["tree"]["spans"]) == 31
    assert list(page.context["meanings"]) == ["objects", "same"]
    page = owner_client.get(url_of(reference))
    assert len(hits(page)) == 5
    assert "5 photos were indexed by an earlier version" in page.text
    assert owner_client.get(url_of(reference, path=f"/search/compare/{pasted.pk}/")).context["rows"]
    assert names(owner_client.get(saved, follow=True)) == names(page)

    # Extracted again, and the index does not know yet: outlines are still those of the old regions.
    while index_batch():
        pass
    page = owner_client.get(saved, follow=True)
    assert len(hits(page)) == 5
    for hit in page.context["hits"]:
        [match], [part] = hit.result.matches, hit.again.references[0].parts
        assert np.allclose(hit.region_map.geometry()[match.region, :4], match.box)
        assert bool(part.regions) == (hit.result.path == "coffee.png")
