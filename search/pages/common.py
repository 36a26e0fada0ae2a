"""What the search pages share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render

from catalog.access import Role, request_role
from catalog.models import Image
from search.query import QueryError
from segmentation.encoder import ModelUnavailable


def cause_for(request: HttpRequest, error: Exception) -> str:
    """Why a model is missing is for admins: it names the server's folders and network."""
    if isinstance(error, ModelUnavailable) and request_role(request) < Role.ADMIN:
        return "The server lacks the model that this search needs. An admin who tries it is told why."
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
