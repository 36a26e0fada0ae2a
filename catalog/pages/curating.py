"""Tagging photos."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from catalog import tags
from catalog.access import Role, needs
from catalog.redirects import is_ours, redirect_to


def posted_ids(request: HttpRequest) -> list[int]:
    """One field may list many, since Django refuses a form of more than 1,000 fields."""
    ids = " ".join(request.POST.getlist("images")).replace(",", " ").split()
    if not ids or not all(text.isdecimal() and len(text) < 19 for text in ids):
        raise ValueError("Choose at least one photo.")
    return list(map(int, ids))


def way_back(request: HttpRequest) -> str:
    back = request.POST.get("next", "")
    return back if is_ours(back) else "/"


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
