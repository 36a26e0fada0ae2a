import io
from dataclasses import replace
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db.models import F
from django.test import Client

from catalog.access import Role, role_of
from rbir_site.accounts import greeting, owner_link

pytestmark = pytest.mark.usefixtures("data_dir")
PASSWORD = "seven purple herons"


@pytest.fixture
def add_account(monkeypatch):
    def add_account(*arguments, typed=PASSWORD + "\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        call_command("add_account", *arguments)
        return User.objects.latest("pk")

    return add_account


def sign_in(name, password=PASSWORD, address="192.0.2.1", page="/login/"):
    return Client(REMOTE_ADDR=address).post(page, {"username": name, "password": password}).status_code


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


def test_a_shared_server_has_no_link(client, settings, add_account):
    link = owner_link()
    assert link in greeting(8000)
    settings.NETWORK = replace(settings.NETWORK, origin="http://nas:8000")
    assert client.get(link).url == "/login/"
    assert client.get("/").status_code == 302
    assert "add_account" in greeting(8000)
    add_account("first", "--role", "admin")
    assert greeting(8000) == "Sign in at http://nas:8000/\n"


def test_the_command_adds_an_account_that_can_sign_in(add_account):
    assert role_of(add_account("first")) == Role.VIEWER
    assert role_of(add_account("second", "--role", "editor", typed=f"\ufeff{PASSWORD}\r\n")) == Role.EDITOR
    assert [sign_in("second"), sign_in("second", "wrong")] == [302, 200]


@pytest.mark.parametrize(
    ("name", "typed", "cause"),
    [
        ("FIRST", PASSWORD, "exists"),
        ("a b", PASSWORD, "valid"),
        ("b", "short", "too short"),
        ("b", "", "empty"),
    ],
)
def test_the_command_names_what_is_wrong(add_account, name, typed, cause):
    add_account("first")
    with pytest.raises(CommandError, match=cause):
        add_account(name, typed=typed)
    assert User.objects.count() == 1


def test_wrong_passwords_pause_one_address_for_a_while(add_account):
    add_account("first")
    add_account("second")
    assert [sign_in(f"guess{n}", "wrong") for n in range(9)] == [200] * 9
    assert sign_in("second") == 302  # It buys no more tries.
    assert sign_in("first", "wrong") == 429
    assert sign_in("first") == 429
    assert sign_in("first", address="192.0.2.2") == 302
    assert "wrong" not in str(list(AccessAttempt.objects.values()))
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=15))
    assert sign_in("first") == 302


def test_an_ipv6_network_counts_as_one_address(add_account):
    add_account("first")
    assert [sign_in("first", "wrong", f"2001:db8::{n}") for n in range(10)][-2:] == [200, 429]
    assert sign_in("first", address="2001:db8:0:1::1") == 302


def test_the_admin_has_no_sign_in_form_of_its_own_to_guess_at(add_account):
    add_account("first", "--role", "admin")
    client = Client()
    assert client.post("/admin/login/", {"username": "first", "password": PASSWORD}).url == "/login/"
    assert client.get("/admin/").url == "/login/?next=/admin/"


def test_a_new_password_needs_the_old_one_and_signs_other_browsers_out(client):
    other, new = Client(), {"new_password1": PASSWORD, "new_password2": PASSWORD}
    client.get(owner_link())
    other.get(owner_link())
    assert "is changed" in client.post("/password/", new, follow=True).text
    assert [client.get("/").status_code, other.get("/").status_code, sign_in("owner")] == [200, 302, 302]
    assert "old_password" in client.post("/password/", new).context["form"].errors


def test_an_admin_adds_changes_and_deletes_an_account(client_as):
    admin = client_as("admin")
    form = {"username": "new", "password1": PASSWORD, "password2": PASSWORD}
    assert "role" in admin.post("/admin/auth/user/add/", form).context["adminform"].form.errors
    admin.post("/admin/auth/user/add/", form | {"role": "editor"})
    new = User.objects.get(username="new")
    assert (role_of(new), sign_in("new")) == (Role.EDITOR, 302)

    page = f"/admin/auth/user/{new.pk}/"
    assert admin.get(page + "change/").context["adminform"].form["role"].value() == "editor"
    admin.post(page + "change/", {"username": "new", "role": "viewer", "is_active": "on"})
    assert role_of(new) == Role.VIEWER
    its_client = client_as("viewer", "new")
    assert its_client.post("/tokens/", {"name": "script"}).status_code < 400
    admin.post(page + "delete/", {"post": "yes"})
    assert not User.objects.filter(username="new").exists()


def test_a_demoted_owner_is_no_superuser(client_as):
    owner_link()
    page = f"/admin/auth/user/{User.objects.get().pk}/change/"
    client_as("admin").post(page, {"username": "owner", "role": "viewer", "is_active": "on"})
    assert role_of(User.objects.get(username="owner")) == Role.VIEWER


def test_admins_cannot_shut_themselves_out(client_as):
    admin = client_as("admin")
    page = f"/admin/auth/user/{admin.user.pk}/"
    assert admin.post(page + "change/", {"username": "renamed", "role": "viewer"}).status_code == 302
    assert admin.post(page + "delete/", {"post": "yes"}).status_code == 403
    admin.post(
        "/admin/auth/user/", {"action": "delete_selected", "_selected_action": admin.user.pk, "post": "yes"}
    )
    assert role_of(User.objects.get(username="renamed")) == Role.ADMIN
