"""Listing images, and what is known of each."""

from collections.abc import Sequence
from typing import Annotated, Literal

import ninja
import numpy as np
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from pydantic import AfterValidator, BaseModel, Field

from catalog import models, tags
from catalog.access import Role
from catalog.lookups.narrowing import narrow
from catalog.pages import previewing
from catalog.preset_names import known_preset, known_segmenter
from search.api.routing import route
from search.planning import segmenter_of
from search.query import Filters, ImageId, Query, Reference, Strict
from search.references import source_of
from segmentation import ree

MAX_PAGE_SIZE = 1_000


class Image(BaseModel):
    image: int
    path: str = Field(description="Relative to the library.")
    page: int = Field(description="Within the file, from 0.")
    width: int
    height: int
    taken_at: str | None = Field(description="By the camera's clock, so without a time zone.")
    sha256: str = Field(description="Of the file.")
    tags: list[str]


class Page(BaseModel):
    images: list[Image]
    before: int | None = Field(description="Pass it on to get the next page. Null on the last.")


class Listing(Filters):
    before: ImageId | None = None
    limit: int = Field(default=100, ge=1, le=MAX_PAGE_SIZE)


class PreviewChoice(Strict):
    size: Literal["small", "large"] = "small"


class RegionChoice(Strict):
    preset: Annotated[str, AfterValidator(known_preset)] | None = None
    segmenter: Annotated[str, AfterValidator(known_segmenter)] | None = None


class Region(BaseModel):
    region: int
    parent: int | None
    leaves: tuple[int, int] = Field(description="It covers the leaves from the first up to the second.")
    box: list[float]
    area: float
    centroid: list[float]


class Regions(BaseModel):
    segmenter: str
    width: int
    height: int
    runs: list[tuple[int, int]] = Field(description="REE1.0's pairs of length and leaf, row by row.")
    regions: list[Region]


def _described(images: QuerySet[models.Image]) -> list[Image]:
    columns = "pk", "file__name", "page", "width", "height", "taken_at", "content_hash"
    rows = list(images.values_list(*columns))
    tagged = tags.of(row[0] for row in rows)
    return [
        Image(
            image=pk,
            path=path,
            page=page,
            width=width,
            height=height,
            taken_at=taken_at and taken_at.replace(tzinfo=None).isoformat(),
            sha256=sha256,
            tags=tagged[pk],
        )
        for pk, path, page, width, height, taken_at, sha256 in rows
    ]


def require_visible(image_ids: Sequence[int]) -> None:
    visible = models.Image.objects.visible().filter(pk__in=image_ids).values_list("pk", flat=True)
    if absent := set(image_ids).difference(visible):
        raise Http404(f"There is no image {min(absent)}.")


@route("GET", "/images", Role.PUBLIC)
def list_images(request: HttpRequest, parameters: ninja.Query[Listing]) -> Page:
    """The newest first, narrowed by the filters of a Query."""
    images = narrow(**parameters.model_dump(exclude={"before", "limit"})).order_by("-pk")
    if parameters.before is not None:
        images = images.filter(pk__lt=parameters.before)
    found = _described(images[: parameters.limit + 1])
    shown = found[: parameters.limit]
    return Page(images=shown, before=shown[-1].image if len(found) > len(shown) else None)


@route("GET", "/images/{int:image_id}", Role.PUBLIC)
def get_image(request: HttpRequest, image_id: ImageId) -> Image:
    """One image, as the list gives it."""
    for image in _described(models.Image.objects.visible().filter(pk=image_id)):
        return image
    raise Http404(f"There is no image {image_id}.")


@route(
    "GET",
    "/images/{int:image_id}/preview",
    Role.PUBLIC,
    openapi_extra={"responses": {200: {"content": {"image/jpeg": {}}}}},
)
def get_preview(
    request: HttpRequest, image_id: ImageId, parameters: ninja.Query[PreviewChoice]
) -> HttpResponseBase:
    """An upright JPEG without metadata. While the original is offline, the small one stands in."""
    require_visible([image_id])
    response = previewing.preview(request, image_id=image_id, stamp="", size=parameters.size)
    response["Cache-Control"] = (
        "private, no-cache"  # Unlike a page's, this address does not name the content.
    )
    return response


def _parents(spans: np.ndarray) -> list[int | None]:
    """Regions are numbered in the order of merging, so a parent is the first later one that covers."""
    starts, stops = spans.T
    covers = np.triu((starts <= starts[:, None]) & (stops >= stops[:, None]), 1)
    return [int(row.argmax()) if row.any() else None for row in covers]


@route("GET", "/images/{int:image_id}/regions", Role.PUBLIC)
def get_regions(request: HttpRequest, image_id: ImageId, parameters: ninja.Query[RegionChoice]) -> Regions:
    """The regions that a Query's parts and an Answer's matches name, under a preset or any segmenter."""
    require_visible([image_id])
    reference = Reference(image=image_id)
    own = segmenter_of(Query(references=[reference], preset=parameters.preset))
    region_map = source_of(reference, own).regions_of(parameters.segmenter)
    height, width = region_map.labels.shape
    numbers = list(map(int, ree.runs_text(region_map.labels).split(",")))
    geometry = region_map.geometry().astype(float).round(5).tolist()
    rows = zip(_parents(region_map.spans), region_map.spans.tolist(), geometry, strict=True)
    return Regions(
        segmenter=parameters.segmenter or own,
        width=width,
        height=height,
        runs=list(zip(numbers[::2], numbers[1::2], strict=True)),
        regions=[
            Region(region=number, parent=parent, leaves=span, box=row[:4], area=row[4], centroid=row[5:])
            for number, (parent, span, row) in enumerate(rows)
        ],
    )
