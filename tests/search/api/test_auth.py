import re
import sys
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from catalog.access import Role
from search.models import Token
from tests.programs import MANAGE, ROOT, Installation

ROLES = {None: Role.NOBODY, "viewer": Role.VIEWER, "editor": Role.EDITOR, "admin": Role.ADMIN}


def documented_routes():
    rows = re.findall(r"^\| `(\w+) (/api/\S+)` \| (\w+)(\*?) \|", (ROOT / "docs/api.md").read_text(), re.M)
    return {(method, path): Role.PUBLIC if star else ROLES[role] for method, path, role, star in rows}


def test_the_manual_lists_every_route(editor):
    paths = editor.get("/api/openapi.json").json()["paths"]
    served = {(method.upper(), re.sub(r"{\w+}", "ID", path)) for path in paths for method in paths[path]}
    assert served == documented_routes().keys()


@pytest.mark.parametrize("public", [False, True])
def test_every_route_needs_its_documented_role(caller, client, client_as, settings, public):
    settings.PUBLIC = public
    anyone = Role.PUBLIC if public else Role.NOBODY
    callers = [(client, anyone, 401)]
    callers += [(make(name), max(ROLES[name], anyone), 403) for name in ROLES for make in (caller, client_as)]
    for (method, path), needed in (documented_routes() | {("GET", "/api/openapi.json"): Role.PUBLIC}).items():
        for who, role, refused in callers:
            response = who.generic(method, path.replace("ID", "7"))
            assert response.status_code in ((200, 404, 422) if role >= needed else (refused,)), (path, role)
            assert response.status_code == 200 or response.json()["error"]


def test_a_token_follows_its_account(editor, account, settings):
    settings.PUBLIC = True
    assert editor.get("/api/uploads/1").status_code == 404
    user = account("viewer", "editor")
    assert editor.get("/api/uploads/1").json() == {"error": "This needs the role editor."}
    user.is_active = False
    user.save()
    response = editor.get("/api/images")
    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize("header", ["Bearer", "Bearer rbir_0", "Bearer é"])
def test_a_session_does_not_cover_for_a_bad_token(client_as, header):
    assert client_as("admin").get("/api/images", headers={"Authorization": header}).status_code == 401


def test_a_session_needs_the_csrf_token_and_the_public_does_not(account, settings):
    settings.PUBLIC = True
    client = Client(enforce_csrf_checks=True)
    assert client.post("/api/search", {}, "application/json").status_code == 422
    client.force_login(account("editor"))
    assert client.get("/api/").status_code == 200
    assert "X-CSRFToken" in client.delete("/api/images/7").json()["error"]
    headers = {"X-CSRFToken": client.cookies[settings.CSRF_COOKIE_NAME].value}
    assert client.delete("/api/images/7", headers=headers).status_code == 404


def test_use_is_noted_now_and_then(editor):
    editor.get("/api/tags")
    assert Token.objects.get().used_at
    with CaptureQueriesContext(connection) as queries:
        editor.get("/api/tags")
    assert all(query["sql"].startswith("SELECT") for query in queries)
    Token.objects.update(used_at=timezone.now() - timedelta(hours=1))
    editor.get("/api/tags")
    assert Token.objects.get().used_at > timezone.now() - timedelta(minutes=1)


def test_commands_do_not_import_ninja(tmp_path):
    program = Installation(tmp_path, [sys.executable, "-X", "importtime", MANAGE[1]])
    imports = program.run("make_token", "nobody", "x").stderr
    assert "There is no account nobody." in imports
    assert not re.search(r"\| +ninja$", imports, re.M)
