"""What a person has pointed at, as the pages' addresses carry it. An address never names a file."""

from typing import Annotated, Any, Self
from urllib.parse import urlencode

from django.http import QueryDict
from django.urls import reverse
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from catalog.preset_names import known_preset, known_segmenter
from search.query import MAX_K, MAX_MASK_CHARACTERS, MAX_PARTS, Box, ImageId, Polygon, QueryError, explain

PAGE_SIZE = 24
LAST_PAGE = MAX_K // PAGE_SIZE


def _points(numbers: list[str]) -> list[list[str]]:
    return [numbers[i : i + 2] for i in range(0, len(numbers), 2)]


class Selection(BaseModel):
    # A misspelt parameter must not quietly become a search with the whole photo.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    image: ImageId
    regions: list[Annotated[int, Field(ge=0)]] = Field(default=[], max_length=512)
    boxes: list[Box] = Field(default=[], max_length=MAX_PARTS, alias="box")
    polygons: list[Polygon] = Field(default=[], max_length=MAX_PARTS, alias="polygon")
    mask: str | None = Field(default=None, max_length=MAX_MASK_CHARACTERS)  # A PNG, in base64url.
    preset: Annotated[str, AfterValidator(known_preset)]
    segmenter: Annotated[str, AfterValidator(known_segmenter)] | None = None  # If not the preset's.
    page: int = Field(default=1, ge=1, le=LAST_PAGE)

    @classmethod
    def parse(cls, parameters: QueryDict, **defaults: Any) -> Self:
        """Read ``image=7&regions=1,4&box=x0,y0,x1,y1&polygon=x,y,x,y,...&mask=...&preset=objects&page=2``."""
        regions = ",".join(filter(None, parameters.getlist("regions")))
        lists = {
            "regions": regions.split(",") if regions else [],
            "box": [box.split(",") for box in parameters.getlist("box")],
            "polygon": [_points(polygon.split(",")) for polygon in parameters.getlist("polygon")],
        }
        if len(parameters.getlist("mask")) > 1:
            raise QueryError("An address holds at most one mask.")
        try:
            return cls.model_validate(defaults | parameters.dict() | lists)
        except ValidationError as error:
            raise QueryError(explain(error)) from error

    def _pairs(self) -> list[tuple[str, str]]:
        regions = [("regions", ",".join(map(str, self.regions)))] if self.regions else []
        boxes = [("box", ",".join(map(str, box))) for box in self.boxes]
        polygons = [("polygon", ",".join(f"{x},{y}" for x, y in polygon)) for polygon in self.polygons]
        mask = [("mask", self.mask)] if self.mask is not None else []
        segmenter = [("segmenter", self.segmenter)] if self.segmenter else []
        return [*regions, *boxes, *polygons, *mask, ("preset", self.preset), *segmenter]

    def edit_url(self) -> str:
        return f"{reverse('image', args=[self.image])}?{urlencode(self._pairs(), safe=',')}"

    def results_url(self, page: int = 1) -> str:
        pairs = [("image", self.image), *self._pairs(), *([("page", page)] if page > 1 else [])]
        return f"{reverse('results')}?{urlencode(pairs, safe=',')}"
