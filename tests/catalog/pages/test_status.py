import shutil
from dataclasses import astuple
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.html import escape

from catalog import heartbeat, indexing, jobs
from catalog.changes import set_missing
from catalog.importing import folder_library, scan
from catalog.models import Batch, File, Job, Library, Worker
from catalog.status import overview
from tests.catalog.rows import catalogue
from tests.indexing import import_now, index_now


def queue_rows(count):
    catalogue(*(f"{number}.jpg" for number in range(count)))
    jobs.enqueue(File.objects.values_list("pk", flat=True), Job.Priority.IMPORT)


def test_each_preset_is_counted_against_its_own_libraries(data_dir, photos, tmp_path):
    def counts():
        return set(map(astuple, overview().presets))

    (photos / "trip").rename(tmp_path / "trip")
    import_now(tmp_path / "trip", ["whole", "static"])
    scan(folder_library(photos, ["whole"]))
    assert counts() == {("whole", 1, 6), ("static", 1, 1)}
    index_now()
    set_missing([File.objects.get(name="coffee.png").pk], True)
    assert counts() == {("whole", 5, 5), ("static", 1, 1)}


def test_the_rate_is_that_of_all_workers_together(owner_client):
    queue_rows(300)
    now = timezone.now()
    for start, end in [(1000, 990), (10, 2), (9, 0)]:  # The first is too long ago.
        times = {"started_at": now - timedelta(seconds=start), "finished_at": now - timedelta(seconds=end)}
        Batch.objects.create(files=8, **times)
    assert (overview().files_per_second, overview().seconds_left) == (1.6, 188)
    assert "3\xa0minutes" in owner_client.get("/status/").text


def test_batches_give_a_rate_until_the_queue_is_empty(data_dir, photos, monkeypatch):
    monkeypatch.setattr(jobs, "BATCH_SIZE", 4)
    scan(folder_library(photos, ["whole"]))
    indexing.index_batch()
    assert overview().files_per_second > 0
    indexing.index_batch()
    assert (overview().files_per_second, Batch.objects.count()) == (None, 0)


def test_idle_and_busy_workers_are_listed_and_silent_ones_are_not(owner_client):
    assert "No worker is alive" in owner_client.get("/status/").text
    queue_rows(2)
    for name in ("here:1", "there:2", "gone:3"):
        heartbeat.beat(name, Worker.Driver.CELERY)
    Worker.objects.filter(name="gone:3").update(seen_at=timezone.now() - heartbeat.SILENCE)
    jobs.claim("there:2")
    assert list(map(astuple, overview().workers)) == [
        ("here:1", "celery", 0, ""),
        ("there:2", "celery", 2, ""),
    ]
    assert "there:2" in owner_client.get("/status/").text


def test_pause_stops_new_batches_until_resume(owner_client):
    queue_rows(2)
    assert "Indexing is paused" in owner_client.post("/status/pause/", follow=True).text
    assert jobs.claim("worker") == []
    assert "Indexing is paused" not in owner_client.post("/status/resume/", follow=True).text
    assert len(jobs.claim("worker")) == 2


def test_the_browse_page_tells_working_from_paused_from_abandoned(owner_client, client_as):
    def activity(client=owner_client):
        return client.get("/progress/").json()["activity"]

    queue_rows(2)
    assert "<strong>Indexing</strong>" in activity()
    assert "2 waiting" in activity()

    Job.objects.update(free_at=timezone.now() - timedelta(hours=1))
    assert "No worker is running" in activity()
    assert "No worker is running" in owner_client.get("/status/").text

    jobs.pause(Job.objects.all(), "worker", "The folder /mnt/nas is not there.")
    assert "/mnt/nas" in activity()
    assert "paused" in activity(client_as("viewer"))
    assert "/mnt/nas" not in activity(client_as("viewer"))


def test_failures_are_listed_with_their_causes_and_retried_singly_or_all(
    owner_client, client_as, tmp_path, photos
):
    editor = client_as("editor")
    assert "No unreadable files" in editor.get("/failures/").text
    (tmp_path / "bad").mkdir()
    for name in ("a.jpg", "b.jpg", "c.jpg"):
        (tmp_path / "bad" / name).write_bytes((photos / "rocket.jpg").read_bytes()[:20_000])
    import_now(tmp_path / "bad", ["whole"])
    file = File.objects.get(name="a.jpg")
    assert file.cause
    assert "3 unreadable" in editor.get("/").text
    assert escape(file.cause) in editor.get("/failures/").text
    assert escape(file.cause) in owner_client.get("/status/").text
    assert str(tmp_path) not in editor.get("/failures/").text

    shutil.copy(photos / "rocket.jpg", tmp_path / "bad" / "a.jpg")
    assert "Queued 1 file." in editor.post("/failures/retry/", {"file": file.pk}, follow=True).text
    index_now()
    assert File.objects.get(name="a.jpg").status == "indexed"
    assert "Queued 2 files." in editor.post("/failures/retry/", follow=True).text


def test_a_library_or_a_preset_is_reindexed(owner_client, photos, tmp_path):
    def queued(**choice):
        Job.objects.all().delete()
        assert owner_client.post("/status/reindex/", choice, follow=True).status_code == 200
        return Job.objects.filter(force=True, preset=choice.get("preset", "")).count()

    (photos / "trip").rename(tmp_path / "trip")
    scan(folder_library(tmp_path / "trip", ["whole", "static"]))
    scan(folder_library(photos, ["whole"]))
    larger = Library.objects.last().pk
    assert [queued(), queued(library=larger), queued(preset="static")] == [6, 5, 1]
    assert queued(library=larger, preset="static") == 0


@pytest.mark.parametrize(
    ("url", "data"),
    [
        ("/status/reindex/", {"library": 9}),
        ("/status/reindex/", {"preset": "x"}),
        ("/failures/retry/", {"file": "x"}),
    ],
)
def test_a_choice_that_does_not_exist_queues_nothing(owner_client, url, data):
    assert owner_client.post(url, data).status_code == 400


def test_the_number_of_queries_does_not_grow(owner_client):
    counts = []
    for rows in (2, 2, 250):
        queue_rows(rows)
        Library.objects.update(presets=["objects", "same"])
        File.objects.update(status=File.Status.FAILED)
        heartbeat.beat(f"host:{rows}", Worker.Driver.LOCAL)
        with CaptureQueriesContext(connection) as queries:
            assert owner_client.get("/status/").status_code == 200
        counts.append(len(queries))
    assert counts[1] == counts[2]  # The first made the spaces.
