import re

import pytest
from django.contrib.auth.models import User

from rbir_site.accounts import owner_link
from tests.programs import ROOT

pytestmark = pytest.mark.usefixtures("data_dir")


def test_the_link_signs_the_owner_in(client):
    assert client.get("/").url.startswith("/login/")
    assert client.get(owner_link()).url == "/"
    assert client.get("/admin/").status_code == 200
    assert not User.objects.get().has_usable_password()


@pytest.mark.parametrize("ending", ["x", "é"])
def test_another_link_does_not(client, ending):
    assert client.get(owner_link() + ending).status_code == 403
    assert client.get("/").status_code == 302


def test_a_foreign_host_name_is_refused(client):
    # A page elsewhere could otherwise reach a loopback server by pointing its own name at it.
    assert client.get("/login/", headers={"host": "photos.example"}).status_code == 400


def test_every_setting_is_documented():
    pattern = re.compile(r"RBIR_[A-Z_]+")
    read = set(pattern.findall((ROOT / "rbir_site" / "settings.py").read_text()))
    assert read == set(pattern.findall((ROOT / "docs" / "settings.md").read_text()))
