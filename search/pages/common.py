"""What the search pages share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render

from catalog.models import Image
from search.query import QueryError
from segmentation.encoder import ModelUnavailable


def explains_refusals(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(request, **kwargs)
        except (QueryError, ModelUnavailable) as error:
            return render(request, "search/refused.html", {"cause": str(error)}, status=400)

    return wrapper


def visible_photo(image_id: int) -> Image:
    return get_object_or_404(Image.objects.visible().select_related("file"), pk=image_id)
