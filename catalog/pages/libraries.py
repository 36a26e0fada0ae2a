"""Libraries, and rescanning them. No view here scans: a share can be slow, or hang."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.conf import settings
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from catalog import jobs, workers
from catalog.access import Role, needs
from catalog.models import File, Library
from catalog.scans import schedule
from catalog.scans.leases import Report
from catalog.scans.walk import raw_advice
from segmentation.presets import PRESETS


@dataclass
class Card:
    library: Library
    counts: Counter[str]
    report: Report

    @property
    def is_busy(self) -> bool:
        return self.library.scan_asked or bool(self.library.scan_holder)

    @property
    def other_presets(self) -> list[str]:
        return [name for name in PRESETS if name not in self.library.presets + self.library.asked_presets]

    @property
    def advice(self) -> str:
        return raw_advice(dict(self.report.skipped))


def _counts() -> dict[int, Counter[str]]:
    names = dict.fromkeys(File.SETTLED, "indexed") | dict.fromkeys(File.FAILURES, "failed")
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    rows = File.objects.values_list("library", "missing", "status").annotate(Count("pk"))
    for library_id, missing, status, count in rows:
        counts[library_id]["missing" if missing else names.get(status, status)] += count
    return counts


@needs(Role.ADMIN)
@require_safe
def libraries(request: HttpRequest) -> HttpResponse:
    counts = _counts()
    cards = [
        Card(library, counts[library.pk], Report(**library.scan_report))
        for library in Library.objects.order_by("kind", "root")
    ]
    return render(request, "catalog/libraries.html", {"cards": cards, "minutes": settings.RESCAN_MINUTES})


@needs(Role.ADMIN)
@require_POST
def rescan(request: HttpRequest, library_id: int) -> HttpResponse:
    schedule.ask(get_object_or_404(Library, pk=library_id, kind=Library.Kind.FOLDER))
    return redirect("libraries")


@needs(Role.ADMIN)
@require_POST
def reindex(request: HttpRequest, library_id: int) -> HttpResponse:
    queued, left_out = jobs.reindex(get_object_or_404(Library, pk=library_id).files.all())
    workers.wake()
    if left_out:
        messages.error(request, left_out)
    else:
        messages.info(request, f"Files queued for reindexing: {len(queued):,}. Search keeps answering.")
    return redirect("libraries")


@needs(Role.ADMIN)
@require_POST
def add_preset(request: HttpRequest, library_id: int) -> HttpResponse:
    library = get_object_or_404(Library, pk=library_id)
    if (preset := request.POST.get("preset", "")) in PRESETS:
        schedule.ask(library, [preset])
    else:
        messages.error(request, "Choose a preset to turn on.")
    return redirect("libraries")


urlpatterns = [
    path("libraries/", libraries, name="libraries"),
    path("libraries/<int:library_id>/rescan/", rescan, name="rescan_library"),
    path("libraries/<int:library_id>/reindex/", reindex, name="reindex_library"),
    path("libraries/<int:library_id>/presets/", add_preset, name="add_preset"),
]
