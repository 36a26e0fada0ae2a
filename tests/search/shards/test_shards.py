"""The single index is the oracle: it is built in this process, from the same MetaDB."""

import io
import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import pytest
from django.core.management import CommandError, call_command
from django.test import override_settings
from filelock import FileLock
from redis import Redis

from benchmarks.replicas import COMMON_TAG, grow
from catalog import changes
from catalog.importing import folder_library, scan
from catalog.indexing import index_batch
from catalog.models import File, Image, Vectors
from rbir_site import health
from search import address, dispatch
from search.answers import answer
from search.builds import all_indexes
from search.catch_up import catch_up, catch_up_index
from search.index import DynRegFile
from search.models import Statistics
from search.query import Query
from search.shards import calls, handover
from search.shards.layout import RANGE_IDS, Shard
from search.shards.reports import last_change, shard_states
from search.upgrading import upgrade
from tests.programs import wait_for
from tests.search.test_upgrading import raise_feature

BOX, LEFT, RIGHT = ({"box": box} for box in ([0.2, 0.1, 0.8, 0.9], [0, 0.2, 0.4, 0.8], [0.6, 0.2, 1, 0.8]))
FACE = {"regions": [3]}
STATIC = {"name": "colour_histogram", "segmenter": "whole"}


@pytest.fixture(autouse=True)
def no_wake_ups(monkeypatch):
    monkeypatch.setattr("catalog.workers.wake", lambda: None)  # This process extracts.


def fill(photos, presets, files):
    scan(folder_library(photos, presets))
    while index_batch():
        pass
    grow(files, whole_rows=True)
    settle()
    return list(Image.objects.visible().order_by("pk").values_list("pk", flat=True))


def settle():
    for index in all_indexes():
        catch_up_index(index)


def one(image, *parts, **keys):
    return Query.model_validate({"references": [{"image": image, "parts": parts}], **keys})


def every_kind(ids):
    cat, other = ids[1], ids[2]
    both = [{"image": cat, "parts": [FACE]}, {"image": other, "parts": [{"regions": [1]}, {"regions": [5]}]}]
    related = {"image": cat, "parts": [LEFT, RIGHT], "relations": [{"parts": [0, 1], "is": "left_of"}]}
    marks = {"right": ids[7:80:19], "wrong": ids[9:80:23]}
    mixed = [{"name": "objects", "weight": 2, "metric": "l1", "gauss": True}, STATIC]
    several = [
        *({"references": both, "combine": combine} for combine in ("and", "or", "average")),
        *({"references": both, "grouping": grouping} for grouping in ("pseudo_image", "part")),
        {"references": both, "feedback": marks, "features": mixed},
        {"references": [related]},
        {
            "references": [{"image": cat, "parts": [BOX]}, {"image": other}],
            "preset": "jigsaw",
            "combine": "or",
        },
    ]
    return [
        *map(Query.model_validate, several),
        *(one(cat, FACE, method=method) for method in ("scan", "ssa", "noa")),
        one(cat, FACE, k=10_000),
        one(cat, features=[STATIC]),
        one(cat, FACE, {"regions": [5]}, features=mixed, matcher="irm_area"),
        one(cat, FACE | {"size": [0.02, 0.3], "outer": [0, 0, 0.9, 1]}, {"regions": [1], "role": "not"}),
        one(cat, FACE | {"role": "any"}, {"regions": [5], "role": "any", "weight": 2}),
        one(cat, FACE, filters={"tags": [COMMON_TAG]}),
        one(cat, FACE, filters={"newest": ids[50]}, exclude=ids[:30:2]),
        one(cat, FACE, only=[*ids[10:14], 2**62]),
        one(cat, FACE, only=[]),
        one(cat, FACE, range=[11, 45], only=ids[::2], k=50),
        one(cat, FACE, min_score=0.7, k=100),
        one(cat, FACE, collapse=True),
        one(cat, FACE, feedback=marks),
        one(cat, BOX, preset="jigsaw", candidates=40),
        one(cat, BOX, preset="jigsaw", candidates=200, range=[20, 60], exclude=ids[25:30]),
    ]


def essence(found):
    counts = {name: found.stats[name] for name in ("images", "unindexed", "outdated")}
    return found.model_dump(exclude={"stats"}) | counts


def assert_equal_to_single_index(queries):
    sharded = [essence(answer(query, skip)) for query in queries for skip in (0, 7)]
    with override_settings(SHARDS=0):
        catch_up()
        single = [essence(answer(query, skip)) for query in queries for skip in (0, 7)]
    for got, expected in zip(sharded, single, strict=True):
        assert got == expected
    assert sum(bool(found["results"]) for found in single) >= 0.9 * len(single)


def test_the_first_hits_of_all_shards_are_checked_as_the_single_indexs_are(shards, photos):
    ids = fill(photos, ["same"], 20)
    queries = [one(ids[1], BOX), one(ids[1], LEFT, RIGHT, only=ids[1:], exclude=ids[2:4])]
    assert answer(queries[0]).results[1].matches[0].transform
    assert_equal_to_single_index(queries)


def shard_of(image):
    return image // RANGE_IDS % 3 + 1


def states():
    return [state.state for state in shard_states()]


@contextmanager
def stopped(process):
    with changes.changing():  # Or it might stop with SQLite's write lock in hand.
        os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process.pid, signal.SIGCONT)


def test_answers_equal_the_single_indexs(shards, photos, data_dir, settings, monkeypatch):
    ids = fill(photos, ["objects", "whole:colour_histogram", "jigsaw"], 90)
    assert not (data_dir / "index").exists()
    assert not (data_dir / "shards").exists()
    sizes = [state.images for state in shard_states()]
    assert sizes == [sum(shard_of(image) == number for image in ids) for number in (1, 2, 3)]

    # Equal vectors on every shard, so that ids must break the ties.
    twins = [image for image in ids if _regions(image) == _regions(ids[1])][::2]
    with changes.changing() as changed:
        for row in Vectors.objects.filter(image=ids[1]):
            Vectors.objects.filter(space=row.space, image__in=twins).update(data=row.data)
            changed |= {(row.space_id, image) for image in twins}
    settle()
    results = answer(one(ids[1], FACE)).results
    assert results[0].distance < 1e-3  # Not always 0: a product of one row may round unlike that of many.
    tied = [result.image for result in results if result.distance == results[0].distance]
    assert {shard_of(image) for image in tied} == {1, 2, 3}
    assert tied == sorted(tied)
    assert_equal_to_single_index(every_kind(ids))

    # Adds and deletes under the same statistics. A deleted photo goes from the answers at once.
    monkeypatch.setattr("search.refit.SETTLED_IMAGES", 1)
    fits = set(Statistics.objects.values_list("key"))
    key = all_indexes()[0].statistics.get().key.hex
    with FileLock(shards.folder / "one/data/shards/shard-1-of-3" / key / "lock"):  # The first falls behind.
        grow(140, whole_rows=True)
        changes.set_missing(Image.objects.filter(pk__in=tied[1:]).values_list("file", flat=True), True)
        found = answer(one(ids[1], FACE))
        assert (len(found.results), found.partial) == (20, False)
        assert found.stats["unindexed"]
        assert states()[0] == "behind"
    changes.forget_files(File.objects.filter(missing=True))
    settle()
    assert set(Statistics.objects.values_list("key")) == fits
    assert_equal_to_single_index(every_kind(ids))

    # A fourth shard, and a replica of the second, which shares its folder.
    queues = [f"shard-{number}-of-4" for number in range(1, 5)]
    with shards.worker("more", "shard-2-of-3", *queues, folder="two") as process:
        wait_for(lambda: states() == ["ready"] * 7)
        assert shard_states()[1].workers == 2
        assert_equal_to_single_index(every_kind(ids))
        settings.SHARDS = 4
        assert_equal_to_single_index(every_kind(ids))
        process.terminate()
        process.wait(30)
    settings.SHARDS = 3
    assert [state.workers for state in shard_states()] == [1, 1, 1]


def _regions(image):
    return bytes(Image.objects.get(pk=image).region_maps.get(segmenter="tree").spans)


def test_a_refit_and_an_upgrade_leave_no_gap(shards, photos, monkeypatch):
    ids = fill(photos, ["objects"], 60)
    query, [index] = one(ids[1], FACE, k=100), all_indexes()
    old, before = index.statistics.get(), essence(answer(query))

    # The third shard cannot build, as a file is in the way of its folder.
    with stopped(shards.workers["three"]):
        Statistics.objects.update(provisional=True, source="")
        monkeypatch.setattr("search.refit.SAMPLE_IMAGES", 20)
        catch_up()
        new = index.statistics.last()
        obstacle = shards.folder / "three/data/shards/shard-3-of-3" / new.key.hex
        obstacle.touch()
    wait_for(lambda: len(handover.Reports().holdings(new.key.hex)) == 2 and shard_states()[2].trouble)
    catch_up()
    assert list(index.statistics) == [old, new]
    assert essence(answer(query)) == before
    obstacle.unlink()
    during = []
    wait_for(lambda: during.append(essence(answer(query))) or catch_up() or index.statistics.count() == 1)
    after = essence(answer(query))
    assert after != before
    assert all(found in (before, after) for found in during)
    assert_equal_to_single_index([query])
    wait_for(lambda: not list(shards.folder.glob(f"*/data/shards/*-of-3/{old.key.hex}")))

    # Replicas have no originals, so only the six photos get the new version.
    raise_feature(monkeypatch, "objects")
    upgrade()
    while index_batch():
        pass
    settle()
    assert answer(query).stats["outdated"] == len(ids) - 6
    outside = {"references": [{"file": str(photos / "coffee.png"), "parts": [BOX]}]}
    assert_equal_to_single_index([query, one(ids[30], FACE, range=[3, 40]), Query.model_validate(outside)])


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    call_command(*arguments, stdout=out, stderr=err)
    return out.getvalue(), err.getvalue()


def test_missing_shards_are_named_everywhere(shards, photos, owner_client, monkeypatch):
    ids = fill(photos, ["objects"], 60)
    query = one(ids[1], FACE, k=100, second_pass=False)  # It would learn from other hits.
    whole = answer(query)
    assert not whole.partial
    assert b"partial" not in owner_client.get(address.results_url(query)).content
    others = [result.image for result in whole.results if shard_of(result.image) != 2]

    assert health._shards() == "ok"

    with stopped(shards.workers["two"]):
        found = answer(query)
        assert (found.partial, found.missing_shards) == (True, [2])
        suspected = dict(calls._suspected_until)
        assert answer(query).partial
        assert health._shards() == "partial"
        assert calls._suspected_until == suspected  # Or a shard that is merely slow would never be cleared.
        assert [result.image for result in found.results] == others
        assert found.stats["unindexed"] == len(ids) - len(others)
        assert list(calls._suspected_until) == [(2, 3)]
        assert not answer(one(ids[1], FACE, only=others, second_pass=False)).partial

        wait_for(lambda: states() == ["ready", "down", "ready"])
        with Redis.from_url(shards.redis.url) as redis:
            queued = redis.llen("shard-2-of-3")
            notice = "This answer is partial. Shard 2 did not answer"
            assert notice in owner_client.get(address.results_url(query)).text
            export = owner_client.get("/export/", {"q": address.dump(query), "format": "csv"})
            assert "PARTIAL-without-shard-2-matches.csv" in export["Content-Disposition"]
            posted = owner_client.post("/api/search", address.dump(query), "application/json").json()
            assert (posted["partial"], posted["missing_shards"]) == (True, [2])
            out, err = command("search", str(ids[1]), "--json")
            assert notice in err
            assert json.loads(out)["missing_shards"] == [2]
            assert redis.llen("shard-2-of-3") == queued
        [index] = all_indexes()
        assert dispatch.log_position(index) == 0
        with monkeypatch.context() as patch:
            patch.setattr(handover, "GRACE_SECONDS", 0)
            with pytest.raises(CommandError, match="shard-2-of-3 has no worker"):
                settle()
    wait_for(lambda: essence(answer(query)) == essence(whole))

    shards.redis.stop()
    try:
        found = answer(query)
        assert (found.results, found.missing_shards) == ([], [1, 2, 3])
    finally:
        shards.redis.start()
    wait_for(lambda: essence(answer(query)) == essence(whole))


def test_a_replica_covers_for_one_that_hangs_dies_or_loses_its_files(shards, photos):
    with shards.worker("replica", "shard-1-of-3") as replica:
        ids = fill(photos, ["objects"], 60)
        query, [index] = one(ids[1], FACE), all_indexes()
        whole, key = essence(answer(query)), index.statistics.get().key.hex
        first = Shard(1, 3)

        def both_ready():
            holders = handover.Reports().holders(first, [key])
            return [one.holdings[key].log_position for one in holders] == [last_change(index.space)] * 2

        def assert_whole():
            assert [essence(answer(query)) for _ in range(4)] == [whole] * 4

        wait_for(both_ready)
        assert command("check_index")[0].count("sound") == 4
        folder = shards.folder / "replica/data/shards/shard-1-of-3" / key
        segment = max(folder.glob("*/*"), key=lambda path: path.stat().st_size)
        with segment.open("r+b") as file:
            file.seek(segment.stat().st_size // 2)
            file.write(b"damage")
        with pytest.raises(CommandError, match="indexes: 1"):
            command("check_index")
        assert command("check_index", "--repair")[0].count("rebuilt") == 1

        shutil.rmtree(folder)
        assert_whole()
        # Its own files are asked too, since its last report may still be of those that were deleted.
        wait_for(lambda: (folder / "current").exists())
        rebuilt = DynRegFile.open(folder / (folder / "current").read_text())
        wait_for(lambda: rebuilt.log_position == last_change(index.space) and both_ready())
        with stopped(replica):
            assert_whole()

        # It dies in the middle of a call. A check is one that can be held up, by the index's lock.
        def is_held_up():
            call = calls.Call("check", [key], handover.Reports())
            made = pool.submit(call.make, {first: {"key": key, "repair": False}})
            return wait([made], 1).not_done and (call, made)

        with ThreadPoolExecutor(1) as pool, FileLock(folder / "lock"):
            call, made = wait_for(is_held_up)
            replica.kill()
            assert_whole()
            made.result()
        assert (list(call.answers), call.missing) == ([first], {})
