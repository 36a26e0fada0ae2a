"""Adding photos through the browser."""

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST
from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from catalog import uploads
from catalog.access import Role, needs


def _told(receipt: uploads.Receipt) -> dict[str, str]:
    return {"name": receipt.name, "state": receipt.state, "message": receipt.message}


@needs(Role.EDITOR)
@require_http_methods(["GET", "HEAD", "POST"])
def upload(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "catalog/upload.html")
    files, names = request.FILES.getlist("photos"), request.POST.getlist("names")
    if names and len(names) != len(files):
        raise BadRequest("Give a name for each file, or none.")
    receipts = uploads.receive_all(files, names)
    status = 200 if receipts else 400
    if not request.accepts("text/html"):
        return JsonResponse({"receipts": list(map(_told, receipts))}, status=status)
    context = {"receipts": receipts, "nothing_chosen": not receipts}
    return render(request, "catalog/upload.html", context, status=status)


@needs(Role.EDITOR)
@require_POST
def plan(request: HttpRequest) -> HttpResponse:
    """The page sends files one by one. It lists them all first, so that no video or sidecar is sent."""
    try:
        offered = TypeAdapter(list[tuple[str, NonNegativeInt]]).validate_json(request.body)
    except ValidationError:
        return JsonResponse({"error": "Send a list of [name, size] pairs."}, status=400)
    return JsonResponse({"receipts": [receipt and _told(receipt) for receipt in uploads.plan(offered)]})


urlpatterns = [
    path("upload/", upload, name="upload"),
    path("upload/plan/", plan, name="upload_plan"),
]
