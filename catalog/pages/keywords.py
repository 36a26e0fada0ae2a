"""Importing keywords from a spreadsheet."""

from typing import BinaryIO, cast

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_http_methods

from catalog.access import Role, needs
from catalog.sheets.reading import SheetError
from catalog.sheets.tagging import Report, import_keywords
from catalog.spooling import Unstored

MISSES_SHOWN = 1000


def _imported(request: HttpRequest) -> Report:
    sheet = request.FILES.get("sheet")
    if sheet is None:
        raise SheetError("Choose a file.")
    if isinstance(sheet, Unstored):
        raise SheetError(f"The file could not be stored: {sheet.cause}.")
    return import_keywords(cast(BinaryIO, sheet))


@needs(Role.EDITOR)
@require_http_methods(["GET", "HEAD", "POST"])
def keywords(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "catalog/keywords.html")
    try:
        report = _imported(request)
    except SheetError as error:
        return render(request, "catalog/keywords.html", {"cause": error}, status=400)
    return render(
        request, "catalog/keywords.html", {"report": report, "misses": report.misses[:MISSES_SHOWN]}
    )


urlpatterns = [
    path("keywords/", keywords, name="keywords"),
]
