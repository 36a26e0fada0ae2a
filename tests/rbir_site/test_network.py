import http.client
import os
import subprocess
import sys
import threading

import pytest
import waitress
from django.core.exceptions import ImproperlyConfigured

from rbir_site import environment
from tests.programs import ROOT

DEPLOYED = """
import django, django.test
from django.core.management import call_command
django.setup()
call_command("check", deploy=True, fail_level="WARNING")
client = django.test.Client(headers={"host": "photos.example.org"})
print(client.get("/login/").url)
page = client.get("/login/", secure=True)
print(page["Strict-Transport-Security"], page.cookies["rbir_csrf"]["secure"])
"""


@pytest.fixture
def network(monkeypatch):
    def network(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"TEST_{name}", value)
        return environment.network("TEST_URL", "TEST_LISTEN", "TEST_PROXY")

    return network


def test_one_setting_makes_the_deployment_check_clean(tmp_path):
    variables = {
        "DJANGO_SETTINGS_MODULE": "rbir_site.settings",
        "RBIR_DATA_DIR": str(tmp_path),
        "RBIR_URL": "https://photos.example.org",
    }
    done = subprocess.run(
        [sys.executable, "-c", DEPLOYED], cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == [
        "System check identified no issues (0 silenced).",
        "https://photos.example.org/login/",
        "max-age=2592000; includeSubDomains; preload True",
    ], done.stderr


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        (" HTTPS://Photos.Example.org/ ", "https://photos.example.org"),
        ("https://photos.example.org:443", "https://photos.example.org"),
        ("https://photos.example.org:8443", "https://photos.example.org:8443"),
        ("http://[fd00::1]:8000", "http://[fd00::1]:8000"),
    ],
)
def test_the_url_is_read_as_browsers_send_it(network, typed, origin):
    assert network(URL=typed).origin == origin


@pytest.mark.parametrize(
    ("variables", "fix"),
    [
        ({"URL": "photos.example.org"}, "must look like https://"),
        ({"URL": "https://example.org/photos"}, "no path"),
        ({"URL": "https://*.example.org"}, "must look like"),
        ({"LISTEN": "0.0.0.0:8000"}, "no port"),
        ({"LISTEN": "0.0.0.0"}, "set TEST_URL"),
        ({"LISTEN": "192.0.2.1", "URL": "https://example.org"}, "set TEST_PROXY"),
        ({"PROXY": "*"}, "TEST_PROXY must be an IP address"),
    ],
)
def test_a_bad_address_is_refused_with_the_fix(network, variables, fix):
    with pytest.raises(ImproperlyConfigured, match=fix):
        network(**variables)


@pytest.mark.parametrize(
    "variables", [{"URL": "http://nas"}, {"LISTEN": "192.0.2.1"}, {"PROXY": "127.0.0.1"}], ids=str
)
def test_any_way_in_from_elsewhere_makes_a_server_shared(network, variables):
    assert not network().is_shared
    assert network(**variables).is_shared


@pytest.mark.parametrize(
    ("variables", "seen"),
    [
        ({}, b"http 127.0.0.1"),
        ({"URL": "https://example.org"}, b"https 203.0.113.7"),
        ({"URL": "https://example.org", "PROXY": "192.0.2.1"}, b"http 127.0.0.1"),
    ],
)
def test_forwarded_headers_are_believed_from_the_proxy_alone(network, variables, seen):
    def echo(request, start_response):
        start_response("200 OK", [])
        return [f"{request['wsgi.url_scheme']} {request['REMOTE_ADDR']}".encode()]

    server = waitress.create_server(echo, host="127.0.0.1", port=0, **network(**variables).waitress_options)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    browser = http.client.HTTPConnection("127.0.0.1", server.effective_port, timeout=20)
    # The client made up the first address, and the proxy added the last.
    headers = {"X-Forwarded-For": "198.51.100.1, 203.0.113.7", "X-Forwarded-Proto": "https"}
    browser.request("GET", "/", headers=headers)
    answer = browser.getresponse().read()
    browser.close()
    server.task_dispatcher.shutdown()
    server.trigger.pull_trigger(server.close)
    thread.join(20)
    assert answer == seen


def test_yes_or_no_refuses_other_words(monkeypatch):
    for word, meaning in {
        "": False,
        "False": False,
        "off": False,
        "0": False,
        " YES ": True,
        "1": True,
    }.items():
        monkeypatch.setenv("TEST_PUBLIC", word)
        assert environment.yes_or_no("TEST_PUBLIC") is meaning
    monkeypatch.setenv("TEST_PUBLIC", "never")
    with pytest.raises(ImproperlyConfigured, match="yes or no"):
        environment.yes_or_no("TEST_PUBLIC")


def test_servers_can_share_a_secret_key_but_not_a_weak_one(monkeypatch, tmp_path):
    assert environment.secret_key("TEST_KEY", tmp_path / "a") != environment.secret_key(
        "TEST_KEY", tmp_path / "b"
    )
    monkeypatch.setenv("TEST_KEY", "0123456789" * 5)
    assert environment.secret_key("TEST_KEY", tmp_path / "a") == "0123456789" * 5
    monkeypatch.setenv("TEST_KEY", "secret")
    with pytest.raises(ImproperlyConfigured, match="50 or more"):
        environment.secret_key("TEST_KEY", tmp_path / "a")
