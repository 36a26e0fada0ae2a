import errno
from datetime import timedelta
from functools import partial

import PIL.Image
import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from catalog import heartbeat, indexing, jobs, previews
from catalog.importing import folder_library, scan
from catalog.models import File, Image, Job, Vectors, Worker
from catalog.spaces import spaces_of
from catalog.workers import Workers
from search.management.waiting import _wait
from tests.indexing import index_now


@pytest.fixture
def queued(data_dir, tmp_path):
    folder = tmp_path / "library"
    folder.mkdir()
    for number in range(3):
        PIL.Image.new("L", (20, 20), 100 * number).save(folder / f"{number}.png")
    scan(folder_library(folder, None))
    return folder


def names(batch):
    return [job.file.name for job in batch]


def test_a_leased_job_is_given_to_nobody_else_until_the_lease_ends(queued):
    assert names(jobs.claim("first")) == ["0.png", "1.png", "2.png"]
    assert jobs.claim("second") == []
    Job.objects.update(free_at=timezone.now())
    assert names(jobs.claim("second")) == ["0.png"]


def die_on_a_batch():
    batch = names(jobs.claim("doomed"))
    jobs.expire(Job.objects.filter(holder="doomed"))
    return batch


def test_workers_that_keep_dying_do_not_all_die_on_one_file(queued):
    assert [die_on_a_batch() for _ in range(4)] == [
        ["0.png", "1.png", "2.png"],
        ["0.png"],
        ["1.png"],
        ["2.png"],
    ]
    index_now()
    assert (Image.objects.count(), jobs.progress().failed) == (3, 0)


def test_a_worker_that_slept_past_its_lease_takes_its_attempt_back(queued, monkeypatch):
    def sleep(*arguments):
        Job.objects.update(free_at=timezone.now())
        jobs.release(Job.objects.filter(pk__in=[job.pk for job in jobs.claim("awake")]))
        Job.objects.update(holder="")
        return extract(*arguments)

    extract = indexing.extract
    monkeypatch.setattr(indexing, "extract", sleep)
    indexing.index_batch()
    assert list(Job.objects.values_list("attempts", flat=True)) == [0, 0, 0]


def test_the_jobs_of_a_dead_worker_of_the_same_name_are_not_taken_for_done(queued, monkeypatch):
    monkeypatch.setattr(jobs, "BATCH_SIZE", 1)
    jobs.claim(heartbeat.holder_name())  # A restarted container gives out the same process ids.
    index_now()
    assert Job.objects.get().file.name == "0.png"


def test_a_metadb_that_refuses_writes_for_a_while_counts_no_attempt(queued, monkeypatch):
    def refuse(execute, sql, *rest):
        if refusals and not sql.startswith("SELECT"):
            raise OperationalError(refusals.pop())
        return execute(sql, *rest)

    def fill_disk(*arguments):
        refusals[:] = ["database or disk is full"] * 5
        return extract(*arguments)

    refusals, extract = [], indexing.extract
    monkeypatch.setattr(indexing, "extract", fill_disk)
    monkeypatch.setattr(indexing, "RETRY_SECONDS", 0)
    with connection.execute_wrapper(refuse):
        indexing.index_batch()
    assert set(Job.objects.values_list("attempts", "holder")) == {(0, "")}
    assert "disk is full" in jobs.progress().pause


def test_a_worker_that_lost_its_lease_commits_nothing(queued, monkeypatch):
    def lose_lease(*arguments):
        Job.objects.update(holder="another")
        return extract(*arguments)

    extract = indexing.extract
    monkeypatch.setattr(indexing, "extract", lose_lease)
    indexing.index_batch()
    assert (Image.objects.count(), Job.objects.count()) == (0, 3)


def test_uploads_go_first(queued):
    jobs.enqueue([File.objects.get(name="2.png").pk], Job.Priority.UPLOAD)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "BATCH_SIZE", 1)
        assert names(jobs.claim("worker")) == ["2.png"]


def test_an_unmounted_share_pauses_work_and_counts_no_attempt(queued, tmp_path):
    queued.rename(tmp_path / "away")
    index_now()
    assert list(Job.objects.values_list("attempts", flat=True)) == [0, 0, 0]
    assert "mounted" in jobs.progress().pause

    (tmp_path / "away").rename(queued)
    Job.objects.update(free_at=timezone.now())
    index_now()
    assert jobs.progress() == jobs.Progress(images=3, waiting=0, failed=0, pause="", no_worker=False)


def test_a_host_without_the_share_leaves_the_library_to_the_others(queued, tmp_path):
    for name in (heartbeat.holder_name(), "other:1"):
        heartbeat.beat(name, Worker.Driver.CELERY)
    queued.rename(tmp_path / "away")
    index_now()
    assert not jobs.has_work()
    assert list(Job.objects.values_list("attempts", "holder", "pause")) == [(0, "", "")] * 3

    jobs.decline(Job.objects.all(), File.objects.first().library, "other:1", "Nor can I.")
    assert jobs.progress().pause == "Nor can I."


def test_a_full_disk_pauses_work_and_blames_no_file(queued, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(previews, "save", full)
    index_now()
    progress = jobs.progress()
    assert (progress.waiting, progress.failed) == (3, 0)
    assert "No space left" in progress.pause


def test_a_file_deleted_before_its_turn_is_no_failure(queued):
    (queued / "1.png").unlink()
    index_now()
    assert (Image.objects.count(), jobs.progress().failed) == (2, 0)


def test_work_that_nobody_takes_is_noticed(queued):
    assert not jobs.progress().no_worker
    long_ago = timezone.now() - timedelta(minutes=1)
    Job.objects.update(free_at=long_ago)
    assert jobs.progress().no_worker
    heartbeat.beat("elsewhere:1", Worker.Driver.CELERY)
    assert not jobs.progress().no_worker
    Worker.objects.update(seen_at=long_ago)
    assert jobs.progress().no_worker


def test_a_paused_library_holds_up_no_other(queued, tmp_path, photos, monkeypatch):
    monkeypatch.setattr(jobs, "BATCH_SIZE", 1)
    queued.rename(tmp_path / "away")
    indexing.index_batch()
    assert jobs.claim("worker") == []

    result = scan(folder_library(photos / "trip", None))
    index_now()
    assert result.counts()["indexed"] == 1
    assert _wait(set(result.queued), Workers(0)) == ""
    assert "mounted" in _wait(set(Job.objects.values_list("pk", flat=True)), Workers(0))


def test_a_large_reindex_makes_its_jobs_as_work_goes_on(queued, monkeypatch):
    index_now()
    monkeypatch.setattr(jobs, "chunks", partial(jobs.chunks, size=1))
    before = set(Vectors.objects.values_list("pk", flat=True))
    assert len(jobs.reindex(File.objects.all())[0]) == 3
    assert (Job.objects.count(), jobs.progress().waiting) == (1, 3)
    index_now()
    assert not jobs.pending()
    assert Vectors.objects.exclude(pk__in=before).count() == len(before)


def test_queuing_a_file_again_loses_nothing_of_what_was_asked(queued):
    def asked():
        return Job.objects.values_list("priority", "force", "preset").get(pk=file.pk)

    file = File.objects.first()
    jobs.enqueue([file.pk, 10**9], Job.Priority.REINDEX, force=True, preset="same")
    assert asked() == (Job.Priority.IMPORT, True, "same")
    jobs.enqueue([file.pk], Job.Priority.UPLOAD)
    assert asked() == (Job.Priority.UPLOAD, True, "same")
    jobs.enqueue([file.pk], Job.Priority.REINDEX, force=True, preset="objects")
    assert asked() == (Job.Priority.UPLOAD, True, "")


def test_reindexing_a_preset_leaves_other_segmenters_alone_unless_the_file_changed(queued):
    def rows(preset):
        return set(Vectors.objects.filter(space__in=spaces_of([preset])).values_list("pk", flat=True))

    scan(folder_library(queued, ["static"]))
    index_now()
    objects, static = rows("objects"), rows("static")
    PIL.Image.new("L", (20, 20), 7).save(queued / "0.png")
    jobs.reindex(File.objects.all(), "static")
    index_now()
    assert (len(rows("static")), rows("static") & static) == (len(static), set())
    assert (len(rows("objects")), len(rows("objects") & objects)) == (3, 2)
