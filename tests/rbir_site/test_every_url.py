"""Every route, with every method, as every kind of caller. A new route fails here until it is listed."""

import io
import json
import re
from collections import namedtuple
from functools import cache
from urllib.parse import urlencode

import PIL.Image
import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import get_resolver, is_valid_path

from catalog import jobs, removal, tags, uploads
from catalog.models import File, Image, Job
from search import tokens, visitors
from search.models import SavedSearch, Token
from tests.indexing import import_now
from tests.search.pages.reading import form_values

ANYONE, PUBLIC, VIEWER, EDITOR, ADMIN, NEVER = range(6)
ROLE_NAMES = {PUBLIC: "viewer", VIEWER: "viewer", EDITOR: "editor", ADMIN: "admin"}
METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
# A token's last use is noted even when its request is refused.
WRITE = re.compile('INSERT|DELETE|UPDATE (?!"search_token" SET "used_at")')

Caller = namedtuple("Caller", "name group is_public level")
CALLERS = [
    Caller("anonymous", None, False, ANYONE),
    Caller("anonymous", None, True, PUBLIC),
    Caller("groupless", None, False, ANYONE),
    Caller("groupless", None, True, PUBLIC),
    Caller("inactive", "admin", False, ANYONE),
    Caller("a-viewer", "viewer", False, VIEWER),
    Caller("an-editor", "editor", False, EDITOR),
    Caller("an-admin", "admin", False, ADMIN),
]
# `body` is a form, or JSON if it is a string. A caller of `level` or above gets `status`.
Request = namedtuple("Request", "level method url body status", defaults=[None, 200])


def png(colour):
    file = io.BytesIO()
    PIL.Image.new("RGB", (64, 48), colour).save(file, "PNG")
    return SimpleUploadedFile(f"{colour}.png", file.getvalue())


class World:
    """One real row of everything that an address can name."""

    def __init__(self, folder, viewer):
        folder.mkdir()
        for colour in ("red", "green", "blue"):
            (folder / f"{colour}.png").write_bytes(png(colour).read())
        (folder / "broken.jpg").write_bytes(b"\xff\xd8\xff\xe0 not a photo")
        import_now(folder, ["thesis"])
        self.image, self.other, self.removed = Image.objects.order_by("pk")
        self.cause = File.objects.get(name="broken.jpg").cause
        self.library = self.image.file.library
        removal.remove([self.removed.pk])
        tags.add([self.image.pk], "kept")
        self.upload = uploads.accept(png("pink")).file
        Job.objects.update(pause=f"{folder} is not mounted")
        assert jobs.progress().waiting
        self.dropped = visitors.admit(png("black"))
        self.query = {"references": [{"image": self.image.pk}], "preset": "thesis"}
        self.bystander = User.objects.create(username="bystander")
        page = viewer.get("/search/", {"q": json.dumps(self.query)})
        self.advanced = form_values(page, "/search/advanced/")

    def give_belongings(self, user):
        self.saved = SavedSearch.objects.create(owner=user, name="mine", query=self.query).pk
        self.secret = tokens.make(user, "script")
        self.token = Token.objects.latest("pk").pk


def looking(w):
    image, stamp, q = w.image.pk, w.image.content_hash[:12], urlencode({"q": json.dumps(w.query)})
    pages = [
        *("/", "/folders/", "/tags/", "/progress/", "/api/", f"/images/{image}/"),
        *(f"/previews/{image}/{stamp}/small.jpg", f"/images/{image}/{stamp}/full.jpg"),
        *(f"/dropped/{w.dropped}/", f"/dropped/{w.dropped}/preview.jpg"),
        *(f"/core/?{q}", f"/search/?{q}", f"/search/compare/{w.other.pk}/?{q}"),
        *(f"/export/?{q}&format={name}" for name in ("csv", "coco", "crops")),
    ]
    return [
        *(Request(PUBLIC, "GET", url) for url in pages),
        Request(PUBLIC, "GET", f"/search/narrowing/?{q}", None, 302),
        Request(PUBLIC, "GET", "/search/advanced/", w.advanced, 302),
        Request(PUBLIC, "POST", "/export/", {"q": json.dumps(w.query), "format": "csv"}),
        Request(PUBLIC, "POST", "/dropped/", {"photo": png("white")}, 302),
    ]


def keeping(w):
    return [
        *(Request(VIEWER, "GET", url) for url in ("/saved/", "/tokens/", "/password/")),
        Request(VIEWER, "GET", f"/saved/{w.saved}/", None, 302),
        Request(VIEWER, "POST", "/saved/new/", {"q": json.dumps(w.query), "name": "new"}, 302),
        Request(VIEWER, "POST", f"/saved/{w.saved}/change/", {"delete": "1"}, 302),
        Request(VIEWER, "POST", "/tokens/", {"name": "new"}),
        Request(VIEWER, "POST", f"/tokens/{w.token}/revoke/", {}, 302),
        Request(
            VIEWER, "POST", "/password/", {"new_password1": "blue heron", "new_password2": "blue heron"}, 302
        ),
    ]


def editing(w):
    sheet = SimpleUploadedFile("keywords.csv", f"file,keywords\n{w.image},warm\n".encode())
    return [
        *(Request(EDITOR, "GET", url) for url in ("/upload/", "/failures/", "/removed/", "/keywords/")),
        Request(EDITOR, "POST", "/upload/", {"photos": png("orange")}),
        Request(EDITOR, "POST", "/upload/plan/", '[["trip/a.jpg", 100]]'),
        Request(EDITOR, "POST", "/tag/", {"images": w.image.pk, "tag": "new"}, 302),
        Request(EDITOR, "POST", "/failures/retry/", {}, 302),
        Request(EDITOR, "GET", f"/removed/{w.removed.pk}.jpg"),
        Request(EDITOR, "POST", "/remove/", {"images": w.image.pk}, 302),
        Request(EDITOR, "POST", "/removed/restore/", {"images": w.removed.pk}, 302),
        Request(EDITOR, "POST", "/removed/purge/", {"images": w.removed.pk, "confirmed": "1"}, 302),
        Request(EDITOR, "POST", "/keywords/", {"sheet": sheet}),
    ]


def managing(w):
    return [
        *(Request(ADMIN, "GET", url) for url in ("/status/", "/libraries/")),
        *(Request(ADMIN, "POST", f"/status/{verb}/", {}, 302) for verb in ("pause", "resume", "reindex")),
        *(
            Request(ADMIN, "POST", f"/libraries/{w.library.pk}/{verb}/", {"preset": "whole"}, 302)
            for verb in ("rescan", "reindex", "presets")
        ),
    ]


def signing_in(w):
    return [
        Request(ANYONE, "GET", "/login/"),
        Request(ANYONE, "GET", "/favicon.ico", None, 302),
        Request(ANYONE, "GET", "/welcome/wrong", None, (302, 403)),
        Request(ANYONE, "POST", "/login/", {}),
        Request(ANYONE, "POST", "/logout/", {}, 302),
    ]


def api(w):
    image, tagging = f"/api/images/{w.image.pk}", json.dumps({"images": [w.image.pk], "tag": "kept"})
    readable = [
        "/api/openapi.json",
        "/api/images",
        "/api/tags",
        image,
        f"{image}/preview",
        f"{image}/regions",
    ]
    return [
        *(Request(PUBLIC, "GET", url) for url in readable),
        Request(PUBLIC, "POST", "/api/search", json.dumps(w.query)),
        Request(PUBLIC, "POST", "/api/search/batch", json.dumps({"queries": [w.query]})),
        Request(PUBLIC, "POST", "/api/search/photo", {"photo": png("white")}),
        Request(VIEWER, "GET", "/api/status"),
        Request(EDITOR, "GET", f"/api/uploads/{w.upload.pk}"),
        Request(EDITOR, "POST", "/api/images", {"photos": png("orange")}),
        Request(EDITOR, "POST", "/api/tags/add", tagging),
        Request(EDITOR, "POST", "/api/tags/remove", tagging),
        Request(EDITOR, "DELETE", image),
        Request(EDITOR, "POST", f"/api/images/{w.removed.pk}/restore", {}),
        Request(ADMIN, "GET", "/api/status/details"),
        Request(ANYONE, "GET", "/api/nothing", None, 404),
    ]


def django_admin(w):
    user = f"/admin/auth/user/{w.bystander.pk}"
    pages = ["", "auth/", "jsi18n/", "password_change/", "password_change/done/"]
    requests = [
        *(Request(ADMIN, "GET", f"/admin/{page}") for page in pages),
        Request(ADMIN, "GET", "/admin/login/", None, 302),
        Request(ADMIN, "GET", "/admin/nothing/at/all/", None, 404),
        Request(ADMIN, "GET", "/admin/r/0/0/", None, 404),
        Request(NEVER, "GET", "/admin/autocomplete/"),
        Request(ADMIN, "GET", f"{user}/password/"),
        Request(ADMIN, "POST", "/admin/logout/", {}, 302),
        Request(ADMIN, "POST", f"{user}/change/", {"username": "bystander", "role": "admin"}, 302),
        Request(ADMIN, "POST", f"{user}/delete/", {"post": "yes"}, 302),
    ]
    catalog = ["library", "file", "image", "tag", "regionmap", "space", "vectors", "job"]
    for label in ["auth.user", "search.statistics", *(f"catalog.{name}" for name in catalog)]:
        listing = f"/admin/{label.replace('.', '/')}/"
        row = f"{listing}{apps.get_model(label).objects.earliest('pk').pk}/"
        can_delete = label in ("auth.user", "catalog.library", "catalog.tag")
        requests += [
            *(Request(ADMIN, "GET", url) for url in (listing, f"{row}change/", f"{row}history/")),
            Request(ADMIN, "GET", row, None, 302),
            Request(ADMIN if label == "auth.user" else NEVER, "GET", f"{listing}add/"),
            Request(ADMIN if can_delete else NEVER, "GET", f"{row}delete/"),
        ]
    return requests


def listed_requests(world):
    areas = looking, keeping, editing, managing, signing_in, api, django_admin
    return [request for area in areas for request in area(world)]


def routes(patterns, above=""):
    for pattern in patterns:
        route = above + str(pattern.pattern).removeprefix("^")
        yield from routes(pattern.url_patterns, route) if hasattr(pattern, "url_patterns") else [route]


@cache
def route_of(url):
    match = is_valid_path(url.partition("?")[0])
    return match.route if match else url


def easiest_by_route(world):
    return {
        route_of(request.url): request for request in sorted(listed_requests(world), key=lambda r: -r.level)
    }


class Walker:
    """Sends each request to the same world, and notes what it wrote."""

    def __init__(self, world, caller, user, media):
        self.world, self.caller, self.media, self.client = world, caller, media, Client()
        if caller.name != "anonymous":
            self.client.force_login(user)
        User.objects.filter(username="inactive").update(is_active=False)
        self.levels = {route: request.level for route, request in easiest_by_route(world).items()}
        self.cookies = self.client.cookies.output(attrs=[], header="", sep=";")

    def send(self, method, url, body, by_token=False):
        headers = {"authorization": f"Bearer {self.world.secret}"} if by_token else {"cookie": self.cookies}
        options = {"content_type": "application/json"} if isinstance(body, str) else {}
        for file in body.values() if isinstance(body, dict) else []:
            if hasattr(file, "seek"):
                file.seek(0)
        self.client.cookies.clear()
        files = set(self.media.rglob("*"))
        with transaction.atomic():
            with CaptureQueriesContext(connection) as queries:
                send = getattr(self.client, method.lower())
                response = send(url, **({"data": body} if body else {}), headers=headers, **options)
                response.body = response.getvalue().decode(errors="replace")
            transaction.set_rollback(True)
        response.writes = [q["sql"] for q in queries if WRITE.match(q["sql"])]
        response.new_files = set(self.media.rglob("*")) ^ files
        return response

    def check_refusal(self, request, response):
        is_signed_in = self.caller.name not in ("anonymous", "inactive")
        if request.url.startswith("/api/") and request.url != "/api/":
            assert (response.status_code, set(response.json())) == (403 if is_signed_in else 401, {"error"})
        elif not is_signed_in:
            assert (response.status_code, _to_login(response)) == (302, True)
        else:
            assert response.status_code == 403
            assert request.level == NEVER or f"needs the {ROLE_NAMES[request.level]} role" in response.body
        assert (response.writes, response.new_files) == ([], set())

    def check_listed(self, request, by_token):
        response = self.send(request.method, request.url, request.body, by_token)
        assert "default-src 'self'" in response["Content-Security-Policy"]
        if self.caller.level < request.level:
            self.check_refusal(request, response)
            return
        assert response.status_code in (request.status if type(request.status) is tuple else [request.status])
        assert request.level == ANYONE or not response.get("Location", "").startswith("/login/?")
        changes_nothing = request.method == "GET" or request.url in ("/api/tags/add", "/upload/plan/")
        if request.level >= VIEWER and not changes_nothing:
            assert response.writes, "It was let in, and did nothing."
        if self.caller.level == PUBLIC and request.level == PUBLIC:
            assert not response.writes
        if self.caller.level < ADMIN:
            secrets = [str(self.media.parent.parent), "bystander"]
            for secret in secrets + [self.world.cause] * (self.caller.level < EDITOR):
                assert secret not in response.body
            offered = re.findall(r'(?:href|action|src)="(/[^"]+)"', response.body)
            assert not {url for url in offered if self.levels.get(route_of(url), ANYONE) > self.caller.level}

    def check_unlisted(self, method, url, level):
        """Whatever a route makes of another method, it gives no more than with its own."""
        response = self.send(method, url, None)
        assert response.status_code < 500
        assert self.caller.level >= level or response.status_code in (401, 403, 405) or _to_login(response)
        assert (response.writes, response.new_files) == ([], set())


def _to_login(response):
    return response.get("Location", "").startswith("/login/")


@pytest.fixture
def world(client_as, tmp_path, settings):
    settings.PRESETS = ["thesis"]
    return World(tmp_path / "photos", client_as("viewer"))


def test_every_route_is_listed(world):
    world.give_belongings(world.bystander)
    assert {route_of(request.url) for request in listed_requests(world)} == set(
        routes(get_resolver().url_patterns)
    )


@pytest.mark.parametrize("caller", CALLERS, ids=lambda caller: caller.name + "-in-public" * caller.is_public)
def test_every_request_is_answered_by_role(world, account, settings, caller):
    settings.PUBLIC = caller.is_public
    user = account(caller.group, caller.name)
    user.set_unusable_password()
    user.save()
    world.give_belongings(user)
    walker, requests = Walker(world, caller, user, settings.MEDIA_ROOT), listed_requests(world)
    checks = [(walker.check_listed, request, False) for request in requests]
    if caller.name != "anonymous":
        checks += [(walker.check_listed, request, True) for request in api(world)]
    listed = {(request.method, route_of(request.url)) for request in requests}
    for route, request in easiest_by_route(world).items():
        # The admin's many routes share their views, so they are spared the rarer methods.
        for method in ["GET", "POST"] if route.startswith("admin/") else METHODS:
            if (method, route) not in listed:
                checks.append((walker.check_unlisted, method, request.url, request.level))
    faults = []
    for check, *arguments in checks:
        try:
            check(*arguments)
        except AssertionError as fault:
            faults.append(f"{str(arguments)[:120]}: {fault}"[:400])
    assert not faults, "\n".join(faults)
