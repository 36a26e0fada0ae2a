"""The state of indexing."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from catalog import jobs
from catalog.access import Role, needs

PAGE_SIZE = 100


@needs(Role.EDITOR)
@require_safe
def failures(request: HttpRequest) -> HttpResponse:
    files = jobs.failed_files().select_related("library").order_by("-pk")
    page = Paginator(files, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "catalog/failures.html", {"page": page})


urlpatterns = [
    path("failures/", failures, name="failures"),
]
