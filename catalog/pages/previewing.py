"""Serving the previews of photos."""

from django.http import FileResponse, Http404, HttpRequest
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils.cache import add_never_cache_headers, patch_cache_control
from django.views.decorators.http import require_safe

from catalog import previews
from catalog.access import Role, needs
from catalog.models import Image

YEAR_SECONDS = 365 * 24 * 3600


@needs(Role.PUBLIC)
@require_safe
def preview(request: HttpRequest, image_id: int, stamp: str, size: str) -> FileResponse:
    image = get_object_or_404(Image.objects.visible(), pk=image_id)
    if size not in previews.SIDES or not image.content_hash.startswith(stamp):
        raise Http404
    # The small preview outlives an offline original. As a stand-in it must not be kept.
    for served in dict.fromkeys([size, "small"]):
        try:
            response = FileResponse(previews.open_preview(image, served), content_type="image/jpeg")
        except previews.PreviewUnavailable:
            continue
        if served == size:
            patch_cache_control(response, private=True, max_age=YEAR_SECONDS, immutable=True)
        else:
            add_never_cache_headers(response)
        return response
    raise Http404


urlpatterns = [
    path("previews/<int:image_id>/<slug:stamp>/<slug:size>.jpg", preview, name="preview"),
]
