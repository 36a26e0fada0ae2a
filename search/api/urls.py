"""The API's routes and its OpenAPI page."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import URLPattern, include, path, re_path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from catalog.access import Role, needs
from search.api import curating, images, searching, status  # noqa: F401  Importing adds their routes.
from search.api.errors import refusal
from search.api.routing import api, route

_description = cache(api.get_openapi_schema)


@route("GET", "/openapi.json", Role.PUBLIC, include_in_schema=False)
def schema(request: HttpRequest) -> HttpResponse:
    """The OpenAPI description."""
    return JsonResponse(_description())


@needs(Role.PUBLIC)
@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "search/api.html")


@needs(Role.NOBODY)
@csrf_exempt
def unknown(request: HttpRequest) -> HttpResponse:
    return refusal(404, "There is no such route. /api/ lists them, and none ends in a slash.")


def _with_json_405(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Ninja answers a wrong method in plain text, and has no hook for it."""

    @wraps(view)
    def wrapper(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        response = view(request, **arguments)
        if response.status_code != 405:
            return response
        allowed = ", ".join(sorted(response["Allow"].split(", ")))
        response = refusal(405, f"This route takes {allowed}.")
        response["Allow"] = allowed
        return response

    return wrapper


_routes, *_ = api.urls
for _route in _routes:
    assert isinstance(_route, URLPattern)
    # Each route checks its own role, since the pages' gate knows nothing of tokens.
    _route.callback = needs(Role.NOBODY)(_with_json_405(_route.callback))

urlpatterns = [
    path("", docs, name="api_docs"),
    path("", include(([*_routes, re_path("", unknown)], "api"))),
]
