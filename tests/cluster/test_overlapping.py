"""What only a database with concurrent writers and a clock of its own can get wrong."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from itertools import count

import PIL.Image
import pytest
from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from catalog import changes, heartbeat, jobs
from catalog.models import Change, Counter, File, Image, Job, Space, Worker
from catalog.outages import is_outage
from search.builds import Index
from search.catch_up import catch_up
from tests.indexing import import_now
from tests.programs import wait_for

pytestmark = pytest.mark.skipif(connection.vendor != "postgresql", reason="for scripts/test --postgresql")


@pytest.fixture
def files(data_dir, tmp_path):
    """The ids of files that are indexed. Work waits, or each change would start a new build."""
    (tmp_path / "library").mkdir()
    for shade in range(24):
        PIL.Image.new("L", (20, 20), 10 * shade).save(tmp_path / "library" / f"{shade}.png")
    import_now(tmp_path / "library", ["whole"])
    file_ids = sorted(File.objects.values_list("pk", flat=True))
    jobs.enqueue(file_ids, Job.Priority.IMPORT)
    return file_ids


@pytest.fixture
def elsewhere(data_dir):
    """Starts a function on a connection of its own, and gives its future."""

    def run(function, *arguments):
        try:
            return function(*arguments)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        yield lambda *call: pool.submit(run, *call)


def missed():
    """The images about which the index is wrong once it has caught up."""
    catch_up()
    indexed = {entry.oid for entry in Index(Space.objects.get()).current_build().index}
    return indexed ^ set(Image.objects.visible().values_list("pk", flat=True))


def someone_waits():
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
        return cursor.rowcount


def overtake(files, elsewhere):
    """One writer logs a change and is slow to commit. Another tries to pass it, and the index looks."""
    logged, may_commit = threading.Event(), threading.Event()

    @transaction.atomic
    def slow():
        changes.set_missing(files[:1], True)
        logged.set()
        may_commit.wait(60)

    first = elsewhere(slow)
    assert logged.wait(60)
    second = elsewhere(changes.set_missing, files[1:2], True)
    wait_for(lambda: second.done() or someone_waits())
    catch_up()
    may_commit.set()
    first.result(), second.result()
    assert Image.objects.visible().count() == len(files) - 2


def test_a_change_that_is_logged_first_and_committed_late_is_not_missed(files, elsewhere):
    overtake(files, elsewhere)
    assert missed() == set()


def test_it_would_be_missed_if_numbers_came_from_a_sequence(files, elsewhere, monkeypatch):
    @contextmanager
    def changing():
        with transaction.atomic():
            yield (changed := set())
            for space, image in changed:
                Change.objects.filter(space=space, image_id=image).update(number=next(sequence))

    sequence, late = count(Counter.row().number + 1), Image.objects.get(file=files[0])
    Counter.objects.update(number=10**6)
    monkeypatch.setattr(changes, "changing", changing)
    overtake(files, elsewhere)
    assert missed() == {late.pk}


def test_transactions_that_commit_in_the_reverse_of_their_order_are_all_followed(files, elsewhere):
    @transaction.atomic
    def write(file_id, begun, may_go_on):
        File.objects.filter(pk=file_id).update(missing=True)
        begun.set()
        may_go_on.wait(60)
        changes.set_missing([file_id], True)

    writers = []
    for file_id in files[:4]:
        begun, may_go_on = threading.Event(), threading.Event()
        writers.append((may_go_on, elsewhere(write, file_id, begun, may_go_on)))
        assert begun.wait(60)
    for hidden, (may_go_on, writer) in enumerate(reversed(writers), 1):
        may_go_on.set()
        writer.result()
        assert (missed(), Image.objects.visible().count()) == (set(), len(files) - hidden)


def test_writers_of_every_kind_never_deadlock_and_the_index_misses_none(files, elsewhere):
    def write(seed):
        rng, holder = random.Random(seed), f"host:{seed}"
        held = Job.objects.filter(holder=holder)
        for _ in range(6):
            jobs.claim(holder)
            jobs.renew(held)
            changes.set_missing(rng.sample(files, 3), rng.random() < 0.5)
            jobs.pause(Job.objects.all(), holder, "A share is away.")
            jobs.set_paused(False)
            jobs.enqueue(rng.sample(files, 12), Job.Priority.IMPORT)

    writers = [elsewhere(write, seed) for seed in range(6)]
    while not all(writer.done() for writer in writers):
        catch_up()
    for writer in writers:
        writer.result()
    assert missed() == set()


def test_a_host_that_freezes_in_a_transaction_holds_up_the_others_only_for_a_while(
    files, elsewhere, monkeypatch
):
    def freeze():
        with changes.changing():
            Job.objects.all().delete()
            frozen.set()
            thawed.wait(60)

    frozen, thawed = threading.Event(), threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(changes, "SILENCE_MS", 1000)
        sleeper = elsewhere(freeze)
        assert frozen.wait(60)
    assert jobs.claim("awake:1")
    thawed.set()
    assert is_outage(sleeper.exception())


def test_a_refused_statement_is_no_outage(data_dir):
    with pytest.raises(DatabaseError) as refusal:
        connection.cursor().execute("SET statement_timeout = 1; SELECT pg_sleep(10)")
    assert not is_outage(refusal.value)


def test_workers_that_ask_at_once_get_different_jobs(files, elsewhere):
    claims = [elsewhere(jobs.claim, f"host:{number}") for number in range(8)]
    assert sorted(job.pk for claim in claims for job in claim.result()) == files


@pytest.mark.parametrize("hours", [-1, 1])
def test_a_host_whose_clock_is_wrong_keeps_its_leases_and_takes_no_others(files, monkeypatch, hours):
    heartbeat.beat("right:1", Worker.Driver.CELERY)
    first, wrong_time = jobs.claim("right:1"), timezone.now() + timedelta(hours=hours)
    with monkeypatch.context() as patch:
        patch.setattr(timezone, "now", lambda: wrong_time)
        heartbeat.beat("wrong:1", Worker.Driver.CELERY)
        second = jobs.claim("wrong:1")
    third = jobs.claim("right:2")
    assert [job.pk for job in first + second + third] == files
    assert (jobs.claim("right:3"), heartbeat.live_workers().count()) == ([], 2)
