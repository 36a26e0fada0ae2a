"""Adding, tagging and removing photos."""

from typing import Annotated, Literal

import ninja
from django.http import Http404, HttpRequest
from pydantic import AfterValidator, BaseModel, Field

from catalog import removal, tags, uploads
from catalog.access import Role
from catalog.models import File, Image, Job, Library
from search import dispatch
from search.api.images import require_visible
from search.api.routing import route
from search.builds import all_indexes
from search.index import IndexDamaged
from search.query import ImageId, QueryError, Strict

MAX_TAGGED_IMAGES = 10_000


class Receipt(BaseModel):
    name: str
    state: uploads.State
    message: str
    upload: int | None = Field(description="For /api/uploads/ID. Null if the file was not kept.")


class Receipts(BaseModel):
    receipts: list[Receipt]


class Upload(BaseModel):
    upload: int
    name: str
    state: Literal["queued", "searchable", "failed", "removed"]
    images: list[int] = Field(description="One for each page of the file, once it has been read.")
    cause: str = Field(description="Why it failed.")


class TagCount(BaseModel):
    name: str
    images: int


class TagCounts(BaseModel):
    tags: list[TagCount]


class TagChange(Strict):
    tag: Annotated[str, AfterValidator(tags.clean)] = Field(json_schema_extra={"minLength": 1})
    images: list[ImageId] = Field(min_length=1, max_length=MAX_TAGGED_IMAGES)


class Tagged(BaseModel):
    tags: dict[int, list[str]] = Field(description="Each image's tags, by its id.")


class Removal(BaseModel):
    image: int
    removed: bool


@route("POST", "/images", Role.EDITOR)
def upload(request: HttpRequest, photos: ninja.File[list[ninja.UploadedFile]]) -> Receipts:
    """Add photos to the collection. Each gets a receipt, in order, and a bad one stops nothing."""
    if unknown := sorted({*request.POST, *request.FILES.keys() - {"photos"}}):
        raise QueryError(f'The field {unknown[0]} is not a file named "photos". Nothing was uploaded.')
    return Receipts(
        receipts=[
            Receipt(name=name, state=state, message=message, upload=file)
            for name, state, message, file in uploads.receive_all(photos)
        ]
    )


def _is_searchable(image_ids: list[int]) -> bool:
    """Whether every index has followed the change log past these images."""
    for index in all_indexes():
        try:
            position = dispatch.log_position(index)
        except IndexDamaged:
            position = 0
        if index.space.changes.filter(image_id__in=image_ids, number__gt=position).exists():
            return False
    return True


@route("GET", "/uploads/{int:upload_id}", Role.EDITOR)
def get_upload(request: HttpRequest, upload_id: ImageId) -> Upload:
    """How far an uploaded file has come, and its images' ids."""
    # Asked first: the job goes in the transaction that stores all the rest.
    is_queued = Job.objects.filter(file=upload_id).exists()
    file = File.objects.filter(pk=upload_id, library__kind=Library.Kind.UPLOADS).first()
    if file is None:
        raise Http404(f"There is no upload {upload_id}.")
    pages = Image.objects.visible().filter(content_hash=file.content_hash).order_by("page")
    image_ids = list(pages.values_list("pk", flat=True))
    told = Upload(upload=file.pk, name=file.name, state="queued", images=image_ids, cause="")
    if is_queued:
        return told
    if file.status in (*File.FAILURES, File.Status.SKIPPED):
        told.state, told.cause = "failed", file.cause
    elif not image_ids:
        told.state = "removed"
    elif _is_searchable(image_ids):
        told.state = "searchable"
    return told


@route("GET", "/tags", Role.PUBLIC)
def list_tags(request: HttpRequest) -> TagCounts:
    """Every tag, and how many images have it."""
    return TagCounts(tags=[TagCount(name=name, images=images) for name, images in tags.counts()])


@route("POST", "/tags/add", Role.EDITOR)
def add_tag(request: HttpRequest, change: TagChange) -> Tagged:
    """Give images a tag. If one of them does not exist, none is changed."""
    require_visible(change.images)
    tags.add(change.images, change.tag)
    return Tagged(tags=tags.of(change.images))


@route("POST", "/tags/remove", Role.EDITOR)
def remove_tag(request: HttpRequest, change: TagChange) -> Tagged:
    """Take a tag off images. If one of them does not exist, none is changed."""
    require_visible(change.images)
    tags.remove(change.images, change.tag)
    return Tagged(tags=tags.of(change.images))


@route("DELETE", "/images/{int:image_id}", Role.EDITOR)
def remove_image(request: HttpRequest, image_id: ImageId) -> Removal:
    """Take an image out of the collection at once. An original in a folder is never touched."""
    if not removal.remove([image_id]):
        raise Http404(f"There is no image {image_id}.")
    return Removal(image=image_id, removed=True)


@route("POST", "/images/{int:image_id}/restore", Role.EDITOR)
def restore_image(request: HttpRequest, image_id: ImageId) -> Removal:
    """Undo a removal, while it can be undone. The image keeps its id and its tags."""
    if not removal.restore(removal.removed().filter(pk=image_id).values_list("pk", flat=True)):
        raise Http404(f"There is no image {image_id} that was removed in the last {removal.GRACE.days} days.")
    return Removal(image=image_id, removed=False)
