import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from catalog import changes, importing, tags
from catalog.importing import folder_library, scan
from catalog.models import File, Image, Job, Library
from catalog.scans import applying, leases, schedule
from tests.catalog.trees import counts, flat, red_and_blue, shown, tagged
from tests.indexing import import_now, index_now


@pytest.fixture
def folder(data_dir, tmp_path, settings):
    settings.PRESETS = ["whole"]
    import_now(red_and_blue(tmp_path / "library"))
    flat(tmp_path / "library" / "new.png", "lime")
    return tmp_path / "library"


def is_picked_up():
    schedule.scan_due()
    return File.objects.filter(name="new.png").exists()


def let_leases_run_out():
    Library.objects.update(scan_free_at=timezone.now())


@pytest.mark.parametrize(("minutes", "ago", "expected"), [(60, 59, False), (60, 61, True), (0, 9999, False)])
def test_the_schedule(folder, settings, minutes, ago, expected):
    settings.RESCAN_MINUTES = minutes
    Library.objects.update(scanned_at=timezone.now() - timedelta(minutes=ago))
    assert is_picked_up() == expected


def test_a_request_gives_one_scan(folder):
    schedule.ask(Library.objects.get())
    assert is_picked_up()
    scanned_at = Library.objects.get().scanned_at
    schedule.scan_due()
    assert Library.objects.get().scanned_at == scanned_at


def test_a_scan_is_judged_by_the_clock_that_wrote_its_lease(folder, monkeypatch):
    behind = timezone.now() - timedelta(hours=1)
    monkeypatch.setattr("catalog.clock.now", lambda: behind)
    leases.claim(Library.objects.all())
    assert Library.objects.get().is_scanning


def test_a_request_during_a_scan_waits_for_it_and_is_not_lost(folder):
    library = Library.objects.get()
    with leases.holding(library, leases.claim(Library.objects.all())):
        schedule.ask(library)
        assert not is_picked_up()
    assert is_picked_up()


def test_of_several_servers_one_scans(folder, monkeypatch):
    scans, start = [], threading.Barrier(4)
    monkeypatch.setattr(schedule, "scan", lambda library, holder: scans.append(holder))
    schedule.ask(Library.objects.get())

    def server():
        start.wait()
        schedule.scan_due()
        connection.close()

    threads = [threading.Thread(target=server) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert scans == [Library.objects.get().scan_holder]


def test_two_scans_at_once_queue_each_file_once(folder):
    (folder / "trip").rename(folder / "holiday")
    library = Library.objects.get()
    # The second runs from start to end between the first one's walk and its writes.
    first = scan(library, say=lambda _: scan(Library.objects.get()))
    assert Job.objects.count() == 2
    index_now()
    assert first.counts() == counts(indexed=1, unchanged=2)
    assert shown() == ["holiday/blue.png", "new.png", "red.png"]


def test_an_interrupted_scan_resumes_unasked_and_tags_wait_for_it(folder, settings, monkeypatch):
    settings.RESCAN_MINUTES = 0
    tags.add([Image.objects.get(file__name="red.png").pk], "best")
    (folder / "red.png").rename(folder / "poppy.png")
    flat(folder / "red.png", "black")

    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(applying, "_queue_new", interrupted)
        with pytest.raises(KeyboardInterrupt):
            scan(folder_library(folder, None))
    index_now()
    changes.delete_orphans()
    assert not is_picked_up()
    let_leases_run_out()
    assert is_picked_up()
    index_now()
    assert tagged() == ["poppy.png"]


def test_a_scan_that_breaks_says_why_and_is_not_repeated_at_once(folder, monkeypatch):
    schedule.ask(Library.objects.get())
    with monkeypatch.context() as patch:
        patch.setattr(importing, "survey", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            schedule.scan_due()
    assert Library.objects.get().scan_report["problem"] == "division by zero"
    assert not is_picked_up()
