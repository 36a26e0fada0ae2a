"""The state of indexing, and the controls over it."""

from datetime import timedelta

from django import forms
from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path
from django.utils import timezone
from django.utils.timesince import timeuntil
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from catalog import jobs, workers
from catalog.access import Role, needs
from catalog.models import File, Library
from catalog.spaces import indexed_presets
from catalog.status import overview

PAGE_SIZE = 100
SHOWN_FAILURES = 5
NOTICE = "indexing_notice"  # Not a Django message, which the page's own refresh would use up.


class ReindexForm(forms.Form):
    library = forms.ModelChoiceField(Library.objects.order_by("pk"), required=False, empty_label="All")
    preset = forms.ChoiceField(
        choices=lambda: [("", "All"), *((name, name) for name in indexed_presets())], required=False
    )


class RetryForm(forms.Form):
    file = forms.IntegerField(required=False)


def _latest_failures(start: int, count: int) -> QuerySet[File]:
    """The ids are found first, so that only the shown rows are joined and sorted whole."""
    ids = list(jobs.failed_files().order_by("-pk").values_list("pk", flat=True)[start : start + count])
    return File.objects.filter(pk__in=ids).select_related("library").order_by("-pk")


def _time_left(seconds: int | None) -> str:
    if seconds is None:
        return ""
    now = timezone.now()
    return timeuntil(now + timedelta(seconds=seconds), now) if seconds >= 60 else "Under a minute"


@needs(Role.ADMIN)
@require_safe
@never_cache
def status(request: HttpRequest) -> HttpResponse:
    state = overview()
    context = {
        "state": state,
        "time_left": _time_left(state.seconds_left),
        "failures": _latest_failures(0, SHOWN_FAILURES),
        "form": ReindexForm(),
        "notice": request.session.pop(NOTICE, ""),
    }
    return render(request, "catalog/status.html", context)


@needs(Role.ADMIN)
@require_POST
def set_paused(request: HttpRequest, paused: bool) -> HttpResponse:
    jobs.set_paused(paused)
    workers.wake()
    return redirect("status")


@needs(Role.ADMIN)
@require_POST
def reindex(request: HttpRequest) -> HttpResponse:
    form = ReindexForm(request.POST)
    if not form.is_valid():
        raise BadRequest("no such library or preset")
    library, preset = form.cleaned_data["library"], form.cleaned_data["preset"]
    if library and preset and preset not in library.presets:
        request.session[NOTICE] = f"{library} is not indexed with the preset {preset}, so nothing is queued."
    else:
        queued, left_out = jobs.reindex(library.files.all() if library else File.objects.all(), preset)
        request.session[NOTICE] = f"{left_out}{_queued(queued)} Search keeps answering meanwhile."
        workers.wake()
    return redirect("status")


def _queued(file_ids: list[int]) -> str:
    return f"Queued {len(file_ids):,} file{pluralize(file_ids)}."


@needs(Role.EDITOR)
@require_safe
def failures(request: HttpRequest) -> HttpResponse:
    page = Paginator(range(jobs.failed_files().count()), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "failures": _latest_failures((page.number - 1) * PAGE_SIZE, PAGE_SIZE),
        "notice": request.session.pop(NOTICE, ""),
    }
    return render(request, "catalog/failures.html", context)


@needs(Role.EDITOR)
@require_POST
def retry(request: HttpRequest) -> HttpResponse:
    """One failed file or, with none named, all."""
    form = RetryForm(request.POST)
    if not form.is_valid():
        raise BadRequest("file must be a whole number")
    files, file_id = jobs.failed_files(), form.cleaned_data["file"]
    queued, left_out = jobs.reindex(files if file_id is None else files.filter(pk=file_id))
    # Only admins see where the folders are.
    request.session[NOTICE] = _queued(queued) + " Folders that are not there are left out." * bool(left_out)
    workers.wake()
    return redirect("status" if request.POST.get("from") == "status" else "failures")


urlpatterns = [
    path("status/", status, name="status"),
    path("status/pause/", set_paused, {"paused": True}, name="pause"),
    path("status/resume/", set_paused, {"paused": False}, name="resume"),
    path("status/reindex/", reindex, name="reindex"),
    path("failures/", failures, name="failures"),
    path("failures/retry/", retry, name="retry"),
]
