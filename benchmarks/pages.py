"""Every page that answers GET, found from the URL resolver, and its cost. Django must be set up first."""

import html
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.models import Count
from django.http import QueryDict
from django.test import Client
from django.urls import URLPattern, URLResolver, get_resolver, reverse

from benchmarks.replicas import COMMON_TAG, TOP_FOLDER
from catalog import previews, removal
from catalog.models import File, Image, Library
from search import exports, visitors
from search.address import parse
from search.models import SavedSearch
from search.pages import panels

# Redirects to a model's own page, which ours do not have, and the owner's link, which is a secret.
_NO_PAGES = {"admin:view_on_site", "admin:autocomplete", "welcome"}
_SCOPES: list[dict[str, Any]] = [
    {"keywords": "img"},
    {"keywords": "photos img jpg"},
    {"keywords": "beach"},
    {"keywords": "東"},
    {"folder": TOP_FOLDER},
    {"folder": f"{TOP_FOLDER}/2005"},
    {"tag": COMMON_TAG},
    {"keywords": "img jpg", "folder": TOP_FOLDER, "tag": COMMON_TAG},
]
_FILTERS: list[dict[str, Any]] = [
    {"keywords": "jpg"},
    {"folder": TOP_FOLDER},
    {"tags": [COMMON_TAG]},
    {"taken_from": "2005-01-01", "min_side": 10},
    {"keywords": "img jpg", "folder": TOP_FOLDER, "taken_from": "2005-01-01"},
]


@dataclass(frozen=True)
class Visit:
    status: int
    ms: float
    cpu_ms: float
    queries: list[tuple[float, str, Any]]  # Each one's ms, SQL and parameters.
    body: bytes


class Tour:
    """An administrator, who has a saved search, an upload and a dropped photo, and goes to every page."""

    def __init__(self) -> None:
        user, _ = User.objects.get_or_create(username="tourist", is_staff=True, is_superuser=True)
        self.client = Client(SERVER_NAME="localhost", raise_request_exception=False)
        self.client.force_login(user)
        self.image = Image.objects.visible().order_by("pk")[0]
        self.query = {"references": [{"image": self.image.pk, "parts": [{"regions": [0]}]}]}
        boxed = {"references": [{"image": self.image.pk, "parts": [{"box": [0.1, 0.1, 0.6, 0.6]}]}]}
        saved, _ = SavedSearch.objects.get_or_create(owner=user, name="Saved", defaults={"query": boxed})
        with previews.open_preview(self.image, "small") as file:
            token = visitors.admit(SimpleUploadedFile("dropped.jpg", file.read()))
        self.arguments = {
            "image_id": self.image.pk,
            "stamp": self.image.content_hash[:12],
            "size": "small",
            "token": token,
            "search_id": saved.pk,
            "library_id": Library.objects.annotate(Count("files")).latest("files__count").pk,
            "upload_id": self._upload().pk,
            "app_label": "catalog",
            "id": user.pk,
        }

    def _upload(self) -> File:
        """Of a photo that is there already, so that no job waits."""
        library, _ = Library.objects.get_or_create(kind=Library.Kind.UPLOADS, root="uploads")
        held: dict[str, Any] = {"content_hash": self.image.content_hash, "status": File.Status.DUPLICATE}
        return library.files.get_or_create(path="upload", name="upload", size=1, mtime_ns=1, **held)[0]

    def visit(self, address: str) -> Visit:
        queries = []

        def note(execute: Any, sql: str, parameters: Any, *rest: Any) -> Any:
            begun = time.perf_counter()
            try:
                return execute(sql, parameters, *rest)
            finally:
                queries.append((1000 * (time.perf_counter() - begun), sql, parameters))

        started, cpu = time.perf_counter(), time.process_time()
        with connection.execute_wrapper(note):
            response = self.client.get(address)
            body = response.getvalue()
        ms, cpu_ms = 1000 * (time.perf_counter() - started), 1000 * (time.process_time() - cpu)
        return Visit(response.status_code, ms, cpu_ms, queries, body)

    def addresses(self) -> dict[str, str]:
        """By a label that is the same at any size of the catalogue. Routes that refuse GET are left out."""
        found = {}
        for name, parameters in _routes(get_resolver().url_patterns):
            if name in _NO_PAGES or (path := self._path(name, parameters)) is None:
                continue
            for variant, fields in self._variants(name).items():
                address = f"{path}?{urlencode(fields, doseq=True)}".rstrip("?")
                if (visit := self.visit(address)).status != 405:
                    label = f"{name} {variant}".strip()
                    found[label] = address
                    found |= {
                        f"{label} > {way}": path + link for way, link in _own_links(visit, address).items()
                    }
        return found

    def _path(self, name: str, parameters: list[str]) -> str | None:
        """None for the page of a row, in a table that has none."""
        arguments = dict(self.arguments)
        if name == "removed_preview":
            arguments["image_id"] = removal.removed().earliest("pk").pk
        if "object_id" in parameters:
            [model] = (m for m in admin.site._registry if name.rpartition("_")[0] == _admin_name(m))
            # The replicas' library and the common tag are the dearest of their kinds.
            rows = model._default_manager.order_by("pk")
            row = rows.get(pk=arguments["library_id"]) if model is Library else rows.first()
            if row is None:
                return None
            arguments["object_id"] = row.pk
        # Other parameters are ids of rows that only a POST acts on.
        return reverse(name, kwargs={key: arguments.get(key, 1) for key in parameters})

    def _variants(self, name: str) -> dict[str, dict[str, Any]]:
        """The parameters to ask a page with, by what they stand for."""
        plain: dict[str, Any] = {"q": json.dumps(self.query)}
        if name in ("browse", "progress", "folders"):
            return {"": {}} | {json.dumps(scope, ensure_ascii=False): scope for scope in _SCOPES}
        if name == "api:list_images":
            pages: list[dict[str, Any]] = [
                {"before": 2},
                {"keywords": "photos img jpg"},
                {"taken_from": "2100-01-01"},
                *_FILTERS,
            ]
            return {"": {}} | {json.dumps(each): each for each in pages}
        if name == "removed":
            return {"": {}, "left out": {"left-out": ""}}
        if name == "results":
            return {
                "": plain,
                "box": {"image": self.image.pk, "box": "0.1,0.1,0.6,0.6"},
                "late page": plain | {"page": 6},
            } | {json.dumps(each): {"q": json.dumps(self.query | {"filters": each})} for each in _FILTERS}
        if name == "export":
            return {
                kind: {"q": json.dumps(self.query | {"k": 24}), "format": kind} for kind in exports.FORMATS
            }
        if name == "tune_results":
            form = panels.advanced(parse(QueryDict(urlencode(plain))))
            return {"": plain | {field.html_name: field.value() for field in form if field.value()}}
        if name in ("compare", "core", "narrow_results"):
            return {"": plain}
        if any(
            name == f"{_admin_name(m)}_changelist" and a.search_fields
            for m, a in admin.site._registry.items()
        ):
            return {"": {}, "common word": {"q": "img"}, "rare word": {"q": "000015"}}
        return {"": {}}


def _admin_name(model: Any) -> str:
    return f"admin:{model._meta.app_label}_{model._meta.model_name}"


def _routes(patterns: list[URLPattern | URLResolver], space: str = "") -> Iterator[tuple[str, list[str]]]:
    """The name and the parameters of each."""
    for entry in patterns:
        if isinstance(entry, URLResolver):
            yield from _routes(entry.url_patterns, f"{space}{entry.namespace}:" if entry.namespace else space)
        elif entry.name:
            yield space + entry.name, list(entry.pattern.regex.groupindex)


def _own_links(visit: Visit, address: str) -> dict[str, str]:
    """A page's links to itself: its last page, and its filters and orders if it has no parameters yet."""
    pages: dict[int, str] = {}
    others: dict[str, str] = {}
    for link in map(html.unescape, re.findall(r'href="(\?[^"]+)"', visit.body.decode(errors="replace"))):
        if page := re.search(r"[?&]p(?:age)?=(\d+)", link):
            pages[int(page[1])] = link
        elif "?" not in address:
            others[link] = link
    return ({"last page": pages[max(pages)]} if pages else {}) | others
