import hashlib
import re

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from search import tokens
from search.models import Token


def status_with(secret):
    return Client().get("/api/status", headers={"Authorization": f"Bearer {secret}"}).status_code


def test_a_token_is_shown_once_and_stored_as_a_digest(client_as):
    viewer = client_as("viewer")
    response = viewer.post("/tokens/", {"name": "<b>scanner</b>"})
    [secret] = re.findall(r"rbir_[0-9a-f]{64}", response.text)
    assert "no-store" in response["Cache-Control"]
    assert status_with(secret) == 200
    [row] = Token.objects.values()
    assert secret[5:] not in str(row)
    assert row["digest"] == hashlib.sha256(secret.encode()).hexdigest()
    page = viewer.get("/tokens/").text
    assert secret not in page
    assert "&lt;b&gt;scanner" in page
    # As a reload does.
    assert "already a token" in viewer.post("/tokens/", {"name": "<b>scanner</b>"}).text
    for name in ("", " ", "a\0", "a" * 101):
        assert viewer.post("/tokens/", {"name": name}).status_code == 400
    assert Token.objects.count() == 1


@pytest.mark.parametrize(("role", "may"), [("viewer", True), ("editor", False), ("admin", True)])
def test_only_its_owner_and_admins_see_and_revoke_a_token(account, client_as, role, may):
    secret = tokens.make(account("viewer"), "scanner")
    client = client_as(role)
    assert ("scanner" in client.get("/tokens/").text) == may
    assert client.post(f"/tokens/{Token.objects.get().pk}/revoke/").status_code == (302 if may else 404)
    assert status_with(secret) == (401 if may else 200)


def test_the_command_makes_no_token_that_could_not_work(account):
    with pytest.raises(CommandError, match="has no role"):
        call_command("make_token", account(None).username, "scanner")
    with pytest.raises(CommandError, match="needs a name"):
        call_command("make_token", account("viewer").username, "caf\udce9")
