"""Adding photos through the browser."""

from typing import TypedDict

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_http_methods

from catalog import uploads
from catalog.access import Role, needs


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


@needs(Role.EDITOR)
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


urlpatterns = [
    path("upload/", upload, name="upload"),
]
