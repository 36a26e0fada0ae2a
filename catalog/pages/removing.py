"""Removing photos, and the page that they wait on."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from catalog import previews, removal
from catalog.access import Role, needs
from catalog.models import File, Image, Library
from catalog.pages.posted import posted_ids, way_back
from catalog.redirects import redirect_to

PAGE_SIZE = 50
JUST_REMOVED = "just_removed"  # In the session, until the next page has offered to undo it.


def _ids(request: HttpRequest) -> list[int]:
    try:
        return posted_ids(request)
    except ValueError as error:
        raise BadRequest(error) from error


@needs(Role.EDITOR)
@require_POST
def remove(request: HttpRequest) -> HttpResponse:
    if image_ids := removal.remove(_ids(request)):
        request.session[JUST_REMOVED] = image_ids
    return redirect_to(way_back(request))


@needs(Role.EDITOR)
@require_POST
def restore(request: HttpRequest) -> HttpResponse:
    removal.restore(_ids(request))
    return redirect_to(way_back(request))


@needs(Role.EDITOR)
@require_POST
def purge(request: HttpRequest) -> HttpResponse:
    """This cannot be undone, so it asks first."""
    image_ids = _ids(request)
    if not request.POST.get("confirmed"):
        return render(request, "catalog/purge.html", {"image_ids": image_ids, "back": way_back(request)})
    removal.purge(image_ids)
    return redirect_to(way_back(request))


def _rows(images: Iterable[Image]) -> list[dict[str, Any]]:
    images, copies = list(images), defaultdict(list)
    files = File.objects.filter(content_hash__in={image.content_hash for image in images})
    for content, name, kind in files.order_by("missing", "pk").values_list(
        "content_hash", "name", "library__kind"
    ):
        copies[content].append((name, kind))
    now = timezone.now()
    return [
        {
            "image": image,
            "name": held[0][0] + (f", page {image.page + 1}" if image.page else ""),
            "copies": len(held) - 1,
            "is_upload": all(kind == Library.Kind.UPLOADS for _, kind in held),
            "days": (image.removed_at + removal.GRACE - now).days + 1,
        }
        for image in images
        if (held := copies[image.content_hash]) and image.removed_at
    ]


@needs(Role.EDITOR)
@require_safe
def removed(request: HttpRequest) -> HttpResponse:
    is_left_out = "left-out" in request.GET
    images = removal.left_out() if is_left_out else removal.removed()
    page = Paginator(images.order_by("-removed_at", "-pk"), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "rows": _rows(page),
        "is_left_out": is_left_out,
        "days": removal.GRACE.days,
        "here": f"{reverse('removed')}?{'left-out&' * is_left_out}page={page.number}",
    }
    return render(request, "catalog/removed.html", context)


@needs(Role.EDITOR)
@require_safe
@never_cache
def removed_preview(request: HttpRequest, image_id: int) -> FileResponse:
    try:
        preview = previews.open_preview(get_object_or_404(removal.removed(), pk=image_id), "small")
    except previews.PreviewUnavailable as error:
        raise Http404 from error
    return FileResponse(preview, content_type="image/jpeg")


urlpatterns = [
    path("remove/", remove, name="remove"),
    path("removed/", removed, name="removed"),
    path("removed/restore/", restore, name="restore"),
    path("removed/purge/", purge, name="purge"),
    path("removed/<int:image_id>.jpg", removed_preview, name="removed_preview"),
]
