"""Making and revoking API tokens."""

from typing import cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from catalog.access import Role, needs, request_role
from search import tokens
from search.models import Token

PAGE_SIZE = 50


def _revocable(request: HttpRequest) -> QuerySet[Token]:
    everyones = Token.objects.select_related("owner").order_by("-pk")
    return everyones if request_role(request) >= Role.ADMIN else everyones.filter(owner=request.user.pk)


@needs(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def list_tokens(request: HttpRequest) -> HttpResponse:
    # The secret goes out in this response. Across a redirect it would have to be stored.
    secret = refusal = ""
    if request.method == "POST":
        try:
            secret = tokens.make(cast(User, request.user), request.POST.get("name", ""))
        except ValueError as error:
            refusal = str(error)
    page = Paginator(_revocable(request), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"page": page, "secret": secret, "refusal": refusal, "max_name": Token.MAX_NAME}
    return render(request, "search/tokens.html", context, status=400 if refusal else 200)


@needs(Role.VIEWER)
@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    token = get_object_or_404(_revocable(request), pk=token_id)
    token.delete()
    messages.success(request, f"Revoked “{token.name}”.")
    return redirect("tokens")


urlpatterns = [
    path("tokens/", list_tokens, name="tokens"),
    path("tokens/<int:token_id>/revoke/", revoke_token, name="revoke_token"),
]
