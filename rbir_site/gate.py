"""Enforces the role that each view names."""

from collections.abc import Callable
from urllib.parse import urlencode

from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin

from catalog.access import Role, request_role
from catalog.redirects import redirect_to

MAX_ANONYMOUS_BYTES = 64 * 2**20
_TOO_LARGE = f"Without an account, a request can be at most {MAX_ANONYMOUS_BYTES // 2**20} MiB."


class Gate(MiddlewareMixin):
    """Listed before the CSRF check, which reads the whole body."""

    def process_view(
        self, request: HttpRequest, view: Callable[..., object], *_: object
    ) -> HttpResponse | None:
        namespaces = request.resolver_match.namespaces if request.resolver_match else []
        needed = Role.ADMIN if "admin" in namespaces else getattr(view, "role", None)
        if needed is None:
            raise ImproperlyConfigured(f"The view at {request.path} must name its role with @needs.")
        if request_role(request) < needed:
            return _refuse(request, needed)
        if not _is_too_large(request):
            return None
        if "api" not in namespaces:
            return render(request, "413.html", {"cause": _TOO_LARGE}, status=413)
        # The API's views need no role here: they check a token and its role before they read a body.
        has_token = request.headers.get("Authorization", "").lower().startswith("bearer ")
        return None if has_token else JsonResponse({"error": _TOO_LARGE}, status=413)


def _is_too_large(request: HttpRequest) -> bool:
    length = request.META.get("CONTENT_LENGTH") or 0  # waitress also gives it for a chunked body.
    return int(length) > MAX_ANONYMOUS_BYTES and request_role(request) < Role.VIEWER


def _refuse(request: HttpRequest, needed: Role) -> HttpResponse:
    if request.user.is_authenticated:
        return render(request, "403.html", {"needed": max(needed, Role.VIEWER).name.lower()}, status=403)
    # A form's address cannot be opened again after signing in.
    way_back = "?" + urlencode({"next": request.get_full_path()}, safe="/") if request.method == "GET" else ""
    return redirect_to(reverse("login") + way_back)


def abilities(request: HttpRequest) -> dict[str, bool]:
    """For templates, which leave out the controls that a role cannot use."""
    role = request_role(request)
    return {
        "can_search": role >= Role.PUBLIC,
        "can_keep": role >= Role.VIEWER,
        "can_edit": role >= Role.EDITOR,
        "is_admin": role >= Role.ADMIN,
    }
