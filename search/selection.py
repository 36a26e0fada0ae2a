"""What a person has pointed at, as the pages' addresses carry it. An address never names a file."""

from typing import Annotated, Any, Self
from urllib.parse import urlencode

from django.http import QueryDict
from django.urls import reverse
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from catalog.preset_names import known_preset, known_segmenter
from search.query import MAX_K, MAX_PARTS, Box, ImageId, QueryError, explain

PAGE_SIZE = 24
LAST_PAGE = MAX_K // PAGE_SIZE


class Selection(BaseModel):
    # A misspelt parameter must not quietly become a search with the whole photo.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    image: ImageId
    regions: list[Annotated[int, Field(ge=0)]] = Field(default=[], max_length=512)
    boxes: list[Box] = Field(default=[], max_length=MAX_PARTS, alias="box")
    preset: Annotated[str, AfterValidator(known_preset)]
    segmenter: Annotated[str, AfterValidator(known_segmenter)] | None = None  # If not the preset's.
    page: int = Field(default=1, ge=1, le=LAST_PAGE)

    @classmethod
    def parse(cls, parameters: QueryDict, **defaults: Any) -> Self:
        """Read ``image=7&regions=1,4&box=x0,y0,x1,y1&box=...&preset=objects&page=2``."""
        regions = ",".join(filter(None, parameters.getlist("regions")))
        lists = {
            "regions": regions.split(",") if regions else [],
            "box": [box.split(",") for box in parameters.getlist("box")],
        }
        try:
            return cls.model_validate(defaults | parameters.dict() | lists)
        except ValidationError as error:
            raise QueryError(explain(error)) from error

    def _pairs(self) -> list[tuple[str, str]]:
        regions = [("regions", ",".join(map(str, self.regions)))] if self.regions else []
        boxes = [("box", ",".join(map(str, box))) for box in self.boxes]
        segmenter = [("segmenter", self.segmenter)] if self.segmenter else []
        return [*regions, *boxes, ("preset", self.preset), *segmenter]

    def edit_url(self) -> str:
        return f"{reverse('image', args=[self.image])}?{urlencode(self._pairs(), safe=',')}"

    def results_url(self, page: int = 1) -> str:
        pairs = [("image", self.image), *self._pairs(), *([("page", page)] if page > 1 else [])]
        return f"{reverse('results')}?{urlencode(pairs, safe=',')}"
