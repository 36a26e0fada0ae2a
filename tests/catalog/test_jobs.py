import errno
from datetime import timedelta

import PIL.Image
import pytest
from django.utils import timezone

from catalog import indexing, jobs, previews
from catalog.importing import folder_library, scan
from catalog.models import Counter, File, Image, Job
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


def test_a_file_that_kills_its_worker_is_set_aside_and_its_batch_mates_finish(queued):
    for _ in range(jobs.MAX_ATTEMPTS):
        assert "0.png" in names(jobs.claim("doomed"))
        jobs.expire("doomed")
    index_now()

    assert dict(File.objects.values_list("name", "status")) == {
        "0.png": "failed",
        "1.png": "indexed",
        "2.png": "indexed",
    }
    assert "3 times" in jobs.failed_files().get().cause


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
    Counter.objects.update_or_create(pk=1, defaults={"worked_at": long_ago})
    assert jobs.progress().no_worker
    jobs.claim("worker")
    assert not jobs.progress().no_worker


def test_a_paused_library_holds_up_no_other(queued, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "BATCH_SIZE", 1)
    queued.rename(tmp_path / "moved")
    indexing.index_batch()
    assert jobs.claim("worker") == []

    result = scan(folder_library(tmp_path / "moved", None))
    index_now()
    assert result.counts()["indexed"] == 3
    assert _wait(set(result.queued), Workers(0)) == ""
    assert "mounted" in _wait(set(Job.objects.values_list("pk", flat=True)), Workers(0))
