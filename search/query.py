"""The one Query that the pages and the command line share, and the Answer to it."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    model_validator,
)

from catalog.preset_names import known_preset

MAX_K = 10_000
MAX_PARTS = 256
MAX_REFERENCES = 32


class QueryError(Exception):
    """The query cannot be answered. The message says why, in the person's words."""


def explain(error: ValidationError) -> str:
    """What is wrong with a query, in one line."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, item["loc"])), item["msg"].removeprefix("Value error, ")]))
        for item in error.errors()[:3]
    )


def _checked_box(box: list[float]) -> list[float]:
    x0, y0, x1, y1 = box
    # Boxes converted from rounded pixel coordinates often overshoot the edge by a hair.
    if min(box) < -0.01 or max(box) > 1.01:
        raise ValueError("a box is x0,y0,x1,y1 as fractions of the image between 0 and 1, not pixels")
    x0, y0, x1, y1 = (min(max(value, 0.0), 1.0) for value in box)
    if x0 >= x1 or y0 >= y1:
        raise ValueError("a box is x0,y0,x1,y1 and needs x0 < x1 and y0 < y1")
    return [x0, y0, x1, y1]


Box = Annotated[list[float], Field(min_length=4, max_length=4), AfterValidator(_checked_box)]
ImageId = Annotated[int, Field(ge=0, lt=2**63)]


class Strict(BaseModel):
    # A misspelt key must not quietly become a search for something else.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Part(Strict):
    """One thing to find: a group of regions, or a box."""

    regions: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1, max_length=512)] | None = None
    box: Box | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.regions is None) == (self.box is None):
            raise ValueError("a part has either regions or a box")
        return self


class Reference(Strict):
    """A photo and the parts of it to find. No parts means the whole photo."""

    image: ImageId | None = None
    file: str | None = None
    parts: list[Part] = Field(default=[], max_length=MAX_PARTS)

    @model_validator(mode="after")
    def _names_one_photo(self) -> Self:
        if (self.image is None) == (self.file is None):
            raise ValueError("a reference has either an image id or a file")
        return self


class Query(Strict):
    references: list[Reference] = Field(min_length=1, max_length=MAX_REFERENCES)
    preset: Annotated[str, AfterValidator(known_preset)] | None = None  # None: the first that is indexed.
    k: int = Field(default=20, ge=1, le=MAX_K)
    method: Literal["auto", "scan", "ssa", "noa"] = "auto"
    exclude: list[ImageId] = []


class Match(BaseModel):
    reference: int
    part: int
    region: int
    box: Annotated[list[float], PlainSerializer(lambda box: [round(value, 5) for value in box])]
    distance: float


class Result(BaseModel):
    rank: int
    image: int
    path: str
    distance: float
    score: float
    matches: list[Match]


class Answer(BaseModel):
    results: list[Result]
    stats: dict[str, int | float | str]
