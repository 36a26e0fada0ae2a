"""What the search pages share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render

from catalog.access import Role, request_role
from catalog.models import Image
from search.index import IndexDamaged
from search.query import QueryError
from segmentation.encoder import ModelUnavailable


def cause_for(request: HttpRequest, error: Exception) -> str:
    """The details of the server's own troubles are for admins: they name its folders and network."""
    causes = [error, error.__cause__] if request_role(request) < Role.ADMIN else []
    if any(isinstance(cause, ModelUnavailable) for cause in causes):
        return "The server lacks the model that this search needs. An admin who tries it is told why."
    if any(isinstance(cause, IndexDamaged) for cause in causes):
        return "The index is being rebuilt. Try again shortly."
    return str(error)


def explains_refusals(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(request, **kwargs)
        except (QueryError, ModelUnavailable) as error:
            return render(request, "search/refused.html", {"cause": cause_for(request, error)}, status=400)

    return wrapper


def visible_photo(image_id: int) -> Image:
    return get_object_or_404(Image.objects.visible().select_related("file"), pk=image_id)
