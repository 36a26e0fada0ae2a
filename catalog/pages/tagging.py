"""Tagging photos."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from catalog import tags
from catalog.access import Role, needs
from catalog.pages.posted import posted_ids, way_back
from catalog.redirects import redirect_to


@needs(Role.EDITOR)
@require_POST
def tag(request: HttpRequest) -> HttpResponse:
    """A form is sent back to `next`. A script that accepts only JSON gets the images' tags."""
    back = way_back(request)
    is_form = request.accepts("text/html")
    try:
        image_ids = posted_ids(request)
        change = tags.remove if request.POST.get("remove") else tags.add
        change(image_ids, request.POST.get("tag", ""))
    except ValueError as error:
        if is_form:
            return render(request, "catalog/tag_refused.html", {"cause": error, "back": back}, status=400)
        return JsonResponse({"error": str(error)}, status=400)
    return redirect_to(back) if is_form else JsonResponse({"tags": tags.of(image_ids)})


urlpatterns = [
    path("tag/", tag, name="tag"),
]
