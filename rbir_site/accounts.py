"""Signing in, by password or by the owner's link."""

import secrets

from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import MAX_URL_REDIRECT_LENGTH
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from catalog.redirects import is_ours

OWNER = "owner"

# Held in memory only, so a link stops working with the server that printed it.
_token = secrets.token_urlsafe(24)


def owner_link() -> str:
    """The path that signs the owner in. The account is made if need be, with no usable password."""
    User.objects.get_or_create(
        username=OWNER, defaults={"is_staff": True, "is_superuser": True, "password": make_password(None)}
    )
    return reverse("welcome", args=[_token])


class SignIn(LoginView):
    """Leads on to a search's address, which is often longer than Django's check of it allows."""

    def get_redirect_url(self) -> str:
        url = self.request.POST.get("next") or self.request.GET.get("next", "")
        return url if is_ours(url) and len(url) <= MAX_URL_REDIRECT_LENGTH else ""


@login_not_required
@never_cache
@require_GET
def welcome(request: HttpRequest, token: str) -> HttpResponse:
    owner = User.objects.filter(username=OWNER, is_active=True).first()
    if owner and secrets.compare_digest(token.encode(), _token.encode()):
        login(request, owner)
    elif not request.user.is_authenticated:
        return render(request, "registration/link_expired.html", status=403)
    return redirect("browse")
