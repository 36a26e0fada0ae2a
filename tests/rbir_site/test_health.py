import re
import threading
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.test import Client

from catalog import heartbeat, media
from catalog.importing import folder_library, scan
from catalog.indexing import index_batch
from catalog.models import Counter, Worker
from rbir_site import health
from search.catch_up import catch_up
from search.shards import reports
from search.shards.layout import Shard
from search.shards.reports import Report, file_report
from tests.programs import redis_server

WELL = {"ok": True, "database": "ok", "media": "ok", "workers": "ok", "index": "ok"}


@pytest.fixture
def monitor(data_dir, monkeypatch):
    monkeypatch.setattr(health, "FRESH_SECONDS", 0)
    monkeypatch.setattr(health, "PATIENCE_SECONDS", 60)
    monkeypatch.setattr(heartbeat, "SILENCE", timedelta(hours=1))
    heartbeat.beat("here:1", Worker.Driver.LOCAL)
    return Client()


def unwell(client, path="/health"):
    response = client.get(path)
    parts = {name: state for name, state in response.json().items() if state not in ("ok", True, False)}
    assert (response.status_code, response.json()["ok"]) == ((503, False) if parts else (200, True))
    return parts


def test_it_answers_by_address_over_http_without_an_account(monitor, settings):
    settings.SECURE_SSL_REDIRECT = True
    for path in ("/health", "/health/"):
        response = monitor.get(path, headers={"host": "10.0.0.7:8000"})
        assert (response.status_code, response.json(), response["Cache-Control"]) == (200, WELL, "no-store")
    assert monitor.head("/health").status_code == 200
    assert monitor.post("/health").status_code == 405
    assert monitor.get("/healthy", headers={"host": "10.0.0.7:8000"}).status_code in (301, 400)


def test_lost_workers_concern_a_monitor_and_not_a_load_balancer(monitor, settings):
    Worker.objects.update(fault="The media store /srv/private cannot be used.")
    assert unwell(monitor) == {"workers": "refused"}
    Worker.objects.all().delete()
    assert unwell(monitor) == {"workers": "none"}
    assert unwell(monitor, "/health/serving") == {}
    settings.WORKERS = 0
    assert unwell(monitor) == {}


def test_an_unmounted_share_is_logged_once_with_its_cause(monitor, settings, tmp_path, caplog):
    settings.MEDIA_ROOT = tmp_path / "share"
    media.claim()
    settings.MEDIA_ROOT.rename(tmp_path / "away")
    assert [unwell(monitor, "/health/serving") for _ in range(3)] == [{"media": "down"}] * 3
    [line] = caplog.messages
    assert "not this installation's media store" in line


def test_a_database_that_refuses(monitor, monkeypatch):
    def refuse():
        raise OperationalError("password for db.internal")

    monkeypatch.setattr(Counter.objects, "exists", refuse)
    assert unwell(monitor, "/health/serving") == {"database": "down"}


def test_a_part_that_hangs_is_down_and_holds_one_thread(monitor, monkeypatch):
    looks, freed = [], threading.Event()
    monkeypatch.setattr(health, "PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(media, "check", lambda: looks.append(1) or freed.wait(60))
    assert [unwell(monitor, "/health/serving")["media"] for _ in range(3)] == ["down"] * 3
    assert looks == [1]
    freed.set()


def test_a_broker_that_stops(monitor, settings):
    with redis_server() as redis:
        settings.BROKER_URL = redis.url
        assert monitor.get("/health").json()["broker"] == "ok"
    assert unwell(monitor) == {"broker": "down"}


def test_an_index_is_behind_only_once_a_change_has_waited_too_long(monitor, photos, monkeypatch):
    scan(folder_library(photos / "trip", ["thesis"]))
    index_batch()
    assert unwell(monitor) == unwell(monitor) == {}
    monkeypatch.setattr(health, "LAG_SECONDS", 0)
    assert unwell(monitor)["index"] == "behind"
    catch_up()
    assert "index" not in unwell(monitor)


def test_a_shard_without_a_worker_is_named_on_the_status_page(monitor, owner_client, settings, monkeypatch):
    monkeypatch.setattr(reports, "SILENCE", timedelta(hours=1))
    settings.SHARDS = 2
    assert unwell(monitor) == {"shards": "down"}
    file_report(Shard(1, 2), Report("here:2", {}, ""))
    assert re.search(r"shard-2-of-2 .*Down", owner_client.get("/status/").text)
