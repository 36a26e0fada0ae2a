"""Signing in, by password or by the owner's link."""

import ipaddress
import secrets
from typing import cast

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import MAX_URL_REDIRECT_LENGTH
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods

from catalog.access import Role, needs
from catalog.redirects import is_ours

OWNER = "owner"

# Held in memory only, so a link stops working with the server that printed it.
_token = secrets.token_urlsafe(24)


def owner_link() -> str:
    """The path that signs the owner in. The account is made if need be, with no usable password."""
    User.objects.get_or_create(
        username=OWNER, defaults={"is_superuser": True, "password": make_password(None)}
    )
    return reverse("welcome", args=[_token])


def greeting(port: int) -> str:
    """How to get in. A shared server has no link: it would lie in the service's log and the proxy's."""
    address = settings.NETWORK.origin or f"http://{settings.NETWORK.listen_host}:{port}"
    if not settings.NETWORK.is_shared:
        return f"This link signs you in:\n\n    {address}{owner_link()}\n\n"
    admins = User.objects.filter(Q(is_superuser=True) | Q(groups__name="admin"), is_active=True)
    if any(admin.has_usable_password() for admin in admins):
        return f"Sign in at {address}/\n"
    return f"Add an admin with `rbir add_account NAME --role admin`, then sign in at {address}/\n"


def throttled_address(request: HttpRequest) -> str | None:
    """What failed sign-ins are counted by. One IPv6 subscriber has a whole /64 of addresses."""
    try:
        address = ipaddress.ip_address(request.META.get("REMOTE_ADDR", ""))
    except ValueError:
        return None
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    return str(address.ipv4_mapped or ipaddress.IPv6Address(int(address) >> 64 << 64))


class SignIn(LoginView):
    """Leads on to a search's address, which is often longer than Django's check of it allows."""

    def get_redirect_url(self) -> str:
        url = self.request.POST.get("next") or self.request.GET.get("next", "")
        return url if is_ours(url) and len(url) <= MAX_URL_REDIRECT_LENGTH else ""

    def get_context_data(self, **context: object) -> dict[str, object]:
        return super().get_context_data(has_link=not settings.NETWORK.is_shared, **context)


@needs(Role.NOBODY)
@never_cache
@require_GET
def welcome(request: HttpRequest, token: str) -> HttpResponse:
    if settings.NETWORK.is_shared:
        return redirect("login")
    owner = User.objects.filter(username=OWNER, is_active=True).first()
    if owner and secrets.compare_digest(token.encode(), _token.encode()):
        login(request, owner, "rbir_site.backends.RoleBackend")
    elif not request.user.is_authenticated:
        return render(request, "registration/link_expired.html", status=403)
    return redirect("browse")


@needs(Role.VIEWER)
@never_cache
@require_http_methods(["GET", "POST"])
def change_password(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    # The owner starts with none.
    form_class = PasswordChangeForm if user.has_usable_password() else SetPasswordForm
    form = form_class(user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is changed, and your other browsers are signed out.")
        return redirect("password_change")
    return render(request, "registration/password.html", {"form": form})
