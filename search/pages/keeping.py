"""Saved searches and exports."""

import json
from typing import cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from pydantic import ValidationError

from catalog.access import Role, needs
from catalog.models import Image
from catalog.redirects import is_ours, redirect_to
from search import address, exports, saving
from search.answers import answer
from search.models import SavedSearch
from search.pages.common import explains_refusals
from search.query import MAX_K, Query, QueryError, explain

PAGE_SIZE = 48
MAX_NAME = 200


def _query(parameters: QueryDict) -> Query:
    only_q = QueryDict(mutable=True)
    only_q["q"] = parameters.get("q", "")
    return address.parse(only_q)


def _name(request: HttpRequest) -> str:
    name = " ".join(request.POST.get("name", "").replace("\0", "").split())
    if not 1 <= len(name) <= MAX_NAME:
        raise QueryError(f"A saved search needs a name of 1 to {MAX_NAME} characters.")
    return name


def _own(request: HttpRequest, search_id: int) -> SavedSearch:
    return get_object_or_404(SavedSearch, pk=search_id, owner=request.user.pk)


@needs(Role.VIEWER)
@require_POST
@explains_refusals
def save_search(request: HttpRequest) -> HttpResponse:
    query = _query(request.POST)
    try:
        if any(reference.image is None for reference in query.references):
            raise QueryError("A search with a dropped photo would expire with it. Upload it first.")
        name, stored = _name(request), json.loads(address.dump(saving.as_geometry(query)))
        SavedSearch.objects.create(
            owner=cast(User, request.user), name=name, query=stored, region_parts=saving.region_parts(query)
        )
        messages.success(request, f"Saved as “{name}”.")
    except QueryError as refusal:
        messages.error(request, str(refusal))
    back = request.POST.get("next", "")
    return redirect_to(back if is_ours(back) else address.results_url(query))


@needs(Role.VIEWER)
@require_safe
def saved(request: HttpRequest) -> HttpResponse:
    searches = SavedSearch.objects.filter(owner=request.user.pk).order_by("-pk")
    page = Paginator(searches, PAGE_SIZE).get_page(request.GET.get("page"))
    first_photos = {search: search.query["references"][0]["image"] for search in page}
    photos = Image.objects.visible().select_related("file").in_bulk(first_photos.values())
    rows = [(search, photos.get(image_id)) for search, image_id in first_photos.items()]
    return render(request, "search/saved.html", {"page": page, "rows": rows, "max_name": MAX_NAME})


@needs(Role.VIEWER)
@require_safe
@explains_refusals
def open_saved(request: HttpRequest, search_id: int) -> HttpResponse:
    search = _own(request, search_id)
    query = Query.model_validate(search.query)
    photos = {reference.image for reference in query.references}
    if Image.objects.visible().filter(pk__in=photos).count() < len(photos):
        raise QueryError("A photo that this search points into is no longer in the collection.")
    return redirect_to(address.results_url(saving.as_regions(query, search.region_parts)))


@needs(Role.VIEWER)
@require_POST
def change_saved(request: HttpRequest, search_id: int) -> HttpResponse:
    search = _own(request, search_id)
    try:
        if "delete" in request.POST:
            search.delete()
            messages.success(request, f"Deleted “{search.name}”.")
        else:
            search.name = _name(request)
            search.save(update_fields=["name"])
    except QueryError as refusal:
        messages.error(request, str(refusal))
    return redirect("saved")


@needs(Role.PUBLIC)
@require_http_methods(["GET", "POST"])
@explains_refusals
def export(request: HttpRequest) -> HttpResponseBase:
    parameters = request.POST if request.method == "POST" else request.GET
    query, chosen = _query(parameters), exports.FORMATS.get(parameters.get("format", ""))
    if chosen is None:
        raise QueryError(f"The format must be one of {', '.join(exports.FORMATS)}.")
    if selected := [number for text in parameters.getlist("images") for number in text.split(",")]:
        selection = {"only": selected, "k": min(len(selected), MAX_K), "collapse": False}
        try:
            query = Query.model_validate(query.model_dump(by_alias=True) | selection)
        except ValidationError as error:
            raise QueryError(explain(error)) from error
    found = answer(query)
    # In the name, which stays with the file and upsets no program that reads it.
    warning = f"PARTIAL-without-shard-{'-'.join(map(str, found.missing_shards))}-" if found.partial else ""
    return StreamingHttpResponse(
        chosen.write(exports.exported(found.results)),
        content_type=chosen.content_type,
        headers={"Content-Disposition": f'attachment; filename="{warning}{chosen.file_name}"'},
    )


urlpatterns = [
    path("saved/", saved, name="saved"),
    path("saved/new/", save_search, name="save_search"),
    path("saved/<int:search_id>/", open_saved, name="open_saved"),
    path("saved/<int:search_id>/change/", change_saved, name="change_saved"),
    path("export/", export, name="export"),
]
