"""Browsing photos, folders and tags."""

from collections.abc import Callable, Iterable

from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_safe

from catalog import jobs
from catalog.access import Role, needs
from catalog.models import Image, Library
from catalog.pages.scope import MAX_KEYWORDS_LENGTH, Link, Scope

PAGE_SIZE = 100
SHELF_SIZE = 500
CHIPS = 8  # Folders and tags above the photos.


def _number(request: HttpRequest, name: str) -> int | None:
    try:
        return int(request.GET[name]) if name in request.GET else None
    except ValueError as error:
        raise BadRequest(f"{name} must be a whole number") from error


def _has_samples() -> bool:
    return Library.objects.filter(kind=Library.Kind.SAMPLES).exists()


def _images(ids: Iterable[int]) -> list[Image]:
    """Newest first."""
    return list(Image.objects.visible().filter(pk__in=list(ids)).select_related("file").order_by("-pk"))


def _chips(scope: Scope) -> dict[str, object]:
    """The first folders and the most used tags. Either kind takes the room that the other leaves."""
    folders, used = scope.subfolders(), sorted(scope.tag_counts(), key=lambda row: -row[1])
    shown = folders[: max(CHIPS // 2, CHIPS - len(used))]
    return {
        "folders": [scope.folder_link(*row) for row in shown],
        "folder_count": len(folders),
        "tags": [scope.tag_link(*row) for row in used[: CHIPS - len(shown)]],
        "tag_count": len(used),
    }


@needs(Role.PUBLIC)
@require_safe
def browse(request: HttpRequest) -> HttpResponse:
    scope = Scope.read(request.GET)
    # Links to other pages name the newest photo, so that an import does not move the pages' contents.
    newest = _number(request, "newest") or Image.objects.visible().values_list("pk", flat=True).last() or 0
    page = Paginator(scope.image_ids(newest=newest), PAGE_SIZE).get_page(request.GET.get("page"))
    page.object_list = _images(page.object_list)
    state = jobs.progress()
    *above, here = scope.trail()
    context = _chips(scope) | {
        "scope": scope,
        "above": above,
        "here": here,
        "max_length": MAX_KEYWORDS_LENGTH,
        "page": page,
        "count": page.paginator.count if scope else state.images,
        "newest": newest,
        "room": max(PAGE_SIZE - page.paginator.count, 0),
        "progress": state,
        "has_samples": _has_samples(),
    }
    return render(request, "catalog/browse.html", context)


def _shelf(
    request: HttpRequest, rows: list[tuple[str, int]], link: Callable[[str, int], Link], **context: object
) -> HttpResponse:
    page = Paginator(rows, SHELF_SIZE).get_page(request.GET.get("page"))
    links = [link(*row) for row in page]
    return render(request, "catalog/shelf.html", context | {"page": page, "links": links})


@needs(Role.PUBLIC)
@require_safe
def list_folders(request: HttpRequest) -> HttpResponse:
    scope = Scope(folder=Scope.read(request.GET).folder)
    return _shelf(request, scope.subfolders(), scope.folder_link, scope=scope, title="Folders", icon="folder")


@needs(Role.PUBLIC)
@require_safe
def list_tags(request: HttpRequest) -> HttpResponse:
    scope = Scope()
    return _shelf(request, scope.tag_counts(), scope.tag_link, scope=scope, title="Tags", icon="tag")


@needs(Role.PUBLIC)
@require_GET
@never_cache
def progress(request: HttpRequest) -> HttpResponse:
    """What has changed for a browse page that shows photos up to `newest` and has `room` for more."""
    newest = _number(request, "newest") or 0
    room = min(max(_number(request, "room") or 0, 0), PAGE_SIZE)
    scope = Scope.read(request.GET)
    ids = scope.image_ids(after=newest)
    newer = ids.count()
    arrivals = _images(ids[max(newer - room, 0) : newer] if room else [])[::-1]
    state = jobs.progress()
    summary = {
        "progress": state,
        "scope": scope,
        "count": scope.image_ids().count() if scope else state.images,
    }
    return JsonResponse(
        {
            "summary": render_to_string("catalog/_summary.html", summary, request),
            "activity": render_to_string("catalog/_activity.html", {"progress": state}, request),
            "tiles": render_to_string("catalog/_tiles.html", {"images": arrivals}, request),
            "newer": newer,
            "waiting": state.waiting,
            "hasSamples": _has_samples(),
        }
    )


urlpatterns = [
    path("", browse, name="browse"),
    path("folders/", list_folders, name="folders"),
    path("tags/", list_tags, name="tags"),
    path("progress/", progress, name="progress"),
]
