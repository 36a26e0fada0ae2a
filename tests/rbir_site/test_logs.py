import logging
import re
import sys
import urllib.request

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rbir_site import logs
from tests.programs import Installation


def written(message, exc_info=None, name="catalog"):
    return logs.Formatter().format(logging.LogRecord(name, logging.ERROR, "", 0, "%s", (message,), exc_info))


def raised(text):
    try:
        raise ValueError(text)
    except ValueError:
        return sys.exc_info()


@settings(derandomize=True)
@given(st.text(st.sampled_from("a é\n\r\x1b\x85\u2028\u202e\udc80")))
def test_no_text_can_start_a_line_or_steer_a_terminal(text):
    assert written(text).isprintable()
    first, *traceback = written(text, raised(text)).splitlines()
    assert all(line.startswith("    ") and line.isprintable() for line in traceback)
    assert traceback
    assert first.count("é") == text.count("é")


def test_a_refused_request_takes_one_line():
    assert written("Invalid host", raised("x"), "django.security.DisallowedHost").isprintable()


@pytest.mark.parametrize(
    "line",
    ["redis://:{}@host/0", "postgresql://me:a@{}@host/x", "GET /welcome/{}", "/dropped/{}/", "rbir_{0}{0}"],
)
def test_secrets_are_left_out(line):
    secret = "5ec2e7" * 5 + "ab"
    assert secret not in written(line.format(secret), raised(line.format(secret)))


def test_the_first_line_has_no_password(settings, caplog):
    caplog.set_level("INFO", "rbir_site")
    settings.BROKER_URL = "redis://:se/cr@et@broker:6379/0?password=secret"
    logs.announce("worker")
    assert " broker=broker:6379/0 " in caplog.text


@pytest.mark.parametrize("level", ["", "debug"])
def test_a_server_is_quiet_unless_asked(tmp_path, capfd, level):
    (tmp_path / "photos").mkdir()
    rbir = Installation(tmp_path, RBIR_LOG_LEVEL=level, RBIR_WORKERS="0", RBIR_PRESETS="thesis")
    with rbir.serving(tmp_path / "photos") as (_, link):
        urllib.request.build_opener(urllib.request.HTTPCookieProcessor).open(f"{link}?q=private").close()
    log = capfd.readouterr().err
    if level:
        assert re.search(r"INFO rbir_site.logs: Started serve: python=3.* presets=thesis", log)
        assert re.search(r"127.0.0.1 GET /welcome/\*\*\* 302 \d+ ms", log)
        assert link.rpartition("/")[2] not in log
        assert "private" not in log
    else:
        assert log == ""
