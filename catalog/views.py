"""Browsing, tagging and adding photos."""

from collections.abc import Callable
from typing import TypedDict

from django.core.exceptions import BadRequest
from django.core.files.uploadedfile import UploadedFile
from django.core.paginator import Paginator
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.template.loader import render_to_string
from django.utils.cache import add_never_cache_headers, patch_cache_control
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST, require_safe

from catalog import jobs, previews, tags, uploads
from catalog.models import Image, Library
from catalog.redirects import is_ours, redirect_to
from catalog.scope import MAX_KEYWORDS_LENGTH, Link, Scope

PAGE_SIZE = 100
SHELF_SIZE = 500
CHIPS = 8  # Folders and tags above the photos.
YEAR_SECONDS = 365 * 24 * 3600


def _number(request: HttpRequest, name: str) -> int | None:
    try:
        return int(request.GET[name]) if name in request.GET else None
    except ValueError as error:
        raise BadRequest(f"{name} must be a whole number") from error


def _has_samples() -> bool:
    return Library.objects.filter(kind=Library.Kind.SAMPLES).exists()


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


@require_safe
def browse(request: HttpRequest) -> HttpResponse:
    scope = Scope.read(request.GET)
    # Links to other pages name the newest photo, so that an import does not move the pages' contents.
    newest = _number(request, "newest") or Image.objects.visible().values_list("pk", flat=True).last() or 0
    # A join would also run for every row that a late page skips.
    listed = scope.images().filter(pk__lte=newest).order_by("-pk").prefetch_related("file")
    page = Paginator(listed, PAGE_SIZE).get_page(request.GET.get("page"))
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


@require_safe
def list_folders(request: HttpRequest) -> HttpResponse:
    scope = Scope(folder=Scope.read(request.GET).folder)
    return _shelf(request, scope.subfolders(), scope.folder_link, scope=scope, title="Folders", icon="folder")


@require_safe
def list_tags(request: HttpRequest) -> HttpResponse:
    scope = Scope()
    return _shelf(request, scope.tag_counts(), scope.tag_link, scope=scope, title="Tags", icon="tag")


@require_GET
@never_cache
def progress(request: HttpRequest) -> HttpResponse:
    """What has changed for a browse page that shows photos up to `newest` and has `room` for more."""
    newest = _number(request, "newest") or 0
    room = min(max(_number(request, "room") or 0, 0), PAGE_SIZE)
    scope = Scope.read(request.GET)
    newer = scope.images().filter(pk__gt=newest).order_by("pk")
    arrivals = list(newer.select_related("file")[:room])
    state = jobs.progress()
    summary = {"progress": state, "scope": scope, "count": scope.images().count() if scope else state.images}
    return JsonResponse(
        {
            "summary": render_to_string("catalog/_summary.html", summary),
            "activity": render_to_string("catalog/_activity.html", {"progress": state}),
            "tiles": render_to_string("catalog/_tiles.html", {"images": arrivals}),
            "newer": newer.count(),
            "waiting": state.waiting,
            "hasSamples": _has_samples(),
        }
    )


@require_safe
def failures(request: HttpRequest) -> HttpResponse:
    files = jobs.failed_files().select_related("library").order_by("-pk")
    page = Paginator(files, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "catalog/failures.html", {"page": page})


def _posted_ids(request: HttpRequest) -> list[int]:
    """One field may list many, since Django refuses a form of more than 1,000 fields."""
    ids = " ".join(request.POST.getlist("images")).replace(",", " ").split()
    if not ids or not all(text.isdecimal() and len(text) < 19 for text in ids):
        raise ValueError("Choose at least one photo.")
    return list(map(int, ids))


@require_POST
def tag(request: HttpRequest) -> HttpResponse:
    """A form is sent back to `next`. A script that accepts only JSON gets the images' tags."""
    back = request.POST.get("next", "")
    if not is_ours(back):
        back = "/"
    is_form = request.accepts("text/html")
    try:
        image_ids = _posted_ids(request)
        change = tags.remove if request.POST.get("remove") else tags.add
        change(image_ids, request.POST.get("tag", ""))
    except ValueError as error:
        if is_form:
            return render(request, "catalog/tag_refused.html", {"cause": error, "back": back}, status=400)
        return JsonResponse({"error": str(error)}, status=400)
    return redirect_to(back) if is_form else JsonResponse({"tags": tags.of(image_ids)})


class Receipt(TypedDict):
    name: str
    state: str
    message: str


def _receive(file: UploadedFile) -> Receipt:
    try:
        is_new = uploads.accept(file).is_new
    except uploads.UploadRefused as refusal:
        state, message = "refused", str(refusal)
    else:
        state, message = ("added", "Added") if is_new else ("known", "Already uploaded")
    return Receipt(name=file.name or "", state=state, message=message)


@require_http_methods(["GET", "HEAD", "POST"])
def upload(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "catalog/upload.html")
    receipts = [_receive(file) for file in request.FILES.getlist("photos")]
    status = 200 if receipts else 400
    if not request.accepts("text/html"):
        return JsonResponse({"receipts": receipts}, status=status)
    context = {"receipts": receipts, "nothing_chosen": not receipts}
    return render(request, "catalog/upload.html", context, status=status)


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
