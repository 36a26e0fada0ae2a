"""The one Query that the pages and the command line share."""

import os
import re
from collections.abc import Iterable
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from catalog.preset_names import known_feature, known_preset, known_segmenter
from segmentation.presets import Metric

MAX_K = 10_000
MAX_PARTS = 256
MAX_REFERENCES = 32
MAX_FEATURES = 16
MAX_RELATIONS = 256
MAX_RELATED_PARTS = 8  # Exact matching under relations grows exponentially with them.
MAX_MARKS = 1_000
MAX_CANDIDATES = 100_000
MAX_MASK_CHARACTERS = 2**24
MAX_PART_REGIONS = 512
MAX_POLYGON_POINTS = 1_000
MAX_IDS = 1_000_000
MAX_DIM_WEIGHTS = 16_384
MAX_FILTER_TAGS = 50
MAX_TEXT_LENGTH = 1_000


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


def _checked_file_name(name: str) -> str:
    os.fsencode(name)  # Raises a ValueError for half of a surrogate pair.
    if "\0" in name:
        raise ValueError("a file name has no NUL character")
    return name


def _checked_day(day: object) -> object:
    """Pydantic would take a number, such as the year alone, for seconds since 1970."""
    if not isinstance(day, date) and not (isinstance(day, str) and re.match(r"\d{4}-\d\d-\d\d", day)):
        raise ValueError("a date is written YYYY-MM-DD")
    return day


Day = Annotated[date, BeforeValidator(_checked_day)]
Box = Annotated[list[float], Field(min_length=4, max_length=4), AfterValidator(_checked_box)]
Fraction = Annotated[float, Field(ge=-0.01, le=1.01)]
Polygon = Annotated[list[tuple[Fraction, Fraction]], Field(min_length=3, max_length=MAX_POLYGON_POINTS)]
Share = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH, pattern=r"^[^\x00]*$")]
FileName = Annotated[str, AfterValidator(_checked_file_name)]
ImageId = Annotated[int, Field(ge=0, lt=2**63)]
ImageIds = Annotated[list[ImageId], Field(max_length=MAX_IDS, fail_fast=True)]
Regions = Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1, max_length=MAX_PART_REGIONS)]
DimWeights = Annotated[list[Annotated[float, Field(ge=0, le=1e6)]], Field(max_length=MAX_DIM_WEIGHTS)]
Weight = Annotated[float, Field(ge=1e-6, le=1e6)]
Combiner = Literal["and", "or", "average", "weighted_average"]
Matcher = Literal["hungarian", "irm", "irm_area", "best", "lower_bound", "upper_bound"]


class Strict(BaseModel):
    # A misspelt key must not quietly become a search for something else.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Part(Strict):
    """One thing to find: a group of regions, a box, a polygon or a grey mask."""

    regions: Regions | None = None
    # Whose regions they are, if not the preset's. They are then worked out on the spot.
    segmenter: Annotated[str, AfterValidator(known_segmenter)] | None = None
    box: Box | None = None
    polygon: Polygon | None = None
    mask: Annotated[str, Field(max_length=MAX_MASK_CHARACTERS)] | None = None  # An image file, in base64.
    mask_file: SkipJsonSchema[FileName | None] = None
    weight: Weight = 1.0
    role: Literal["all", "any", "not"] = "all"
    # Limits on the region that it is matched to: its area, and NeTra's two rectangles.
    size: tuple[Share, Share] | None = None
    inner: Box | None = None
    outer: Box | None = None

    @property
    def has_conditions(self) -> bool:
        return bool(self.weight != 1 or self.role != "all" or self.size or self.inner or self.outer)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = (self.regions, self.box, self.polygon, self.mask, self.mask_file)
        if sum(kind is not None for kind in kinds) != 1:
            raise ValueError("a part has exactly one of regions, box, polygon, mask and mask_file")
        if self.segmenter and not self.regions:
            raise ValueError("only a part of regions names a segmenter")
        if self.size and self.size[0] > self.size[1]:
            raise ValueError("a size is [least, most] and needs least <= most")
        return self


class FeatureUse(Strict):
    """One feature, and how its distances are measured."""

    name: Annotated[str, AfterValidator(known_feature)]
    segmenter: Annotated[str, AfterValidator(known_segmenter)] | None = None  # None: the preset's.
    weight: Weight = 1.0
    metric: Metric | None = None  # None: the feature's quadratic form if it has one, and otherwise L2.
    dim_weights: DimWeights | None = None
    gauss: bool = False


Features = Annotated[list[FeatureUse], Field(min_length=1, max_length=MAX_FEATURES)]


class Relation(Strict):
    """``{"parts": [0, 1], "is": "left_of"}``: part 0's match is left of part 1's."""

    parts: tuple[int, int]
    kind: Literal["left_of", "right_of", "above", "below", "inside", "near"] = Field(alias="is")


class Reference(Strict):
    """A photo and the parts of it to find. No parts means the whole photo."""

    image: ImageId | None = None
    file: SkipJsonSchema[FileName | None] = None
    visitor: Annotated[Text, Field(min_length=1)] | None = (
        None  # The token of a photo that was dropped on a page.
    )
    parts: list[Part] = Field(default=[], max_length=MAX_PARTS)
    weight: Weight = 1.0
    features: Features | None = None  # None: the query's.
    relations: list[Relation] = Field(default=[], max_length=MAX_RELATIONS)
    keep_layout: bool = False

    @model_validator(mode="after")
    def _names_one_photo(self) -> Self:
        if sum(photo is not None for photo in (self.image, self.file, self.visitor)) != 1:
            raise ValueError("a reference has either an image id or a file")
        return self

    @model_validator(mode="after")
    def _relates_its_own_parts(self) -> Self:
        required = {number for number, part in enumerate(self.parts) if part.role == "all"}
        if any(len(required.intersection(relation.parts)) != 2 for relation in self.relations):
            raise ValueError(
                'a relation joins two of the reference\'s parts, counted from 0, whose role is "all"'
            )
        if (self.relations or self.keep_layout) and len(required) > MAX_RELATED_PARTS:
            raise ValueError(f"a reference with relations has at most {MAX_RELATED_PARTS} parts")
        return self

    def refuse_conditions(self, searching_with: str) -> None:
        if self.relations or self.keep_layout or any(part.has_conditions for part in self.parts):
            raise QueryError(
                f"Roles, weights, limits and relations of parts do not work with {searching_with}."
            )

    def without_whole_box(self) -> Self:
        """A box around everything means the whole photo, so that a flat segmenter matches every region."""
        return self.model_copy(update={"parts": []}) if self.parts == [Part(box=[0, 0, 1, 1])] else self


class Hints(Strict):
    """Table 4.5 of the thesis, under its own names."""

    use_elevator: bool = Field(default=False, alias="UseElevator")
    use_both_bounds: bool = Field(default=True, alias="UseBothBounds")
    separate_upper_bound: bool = Field(default=True, alias="CommuteUppBndSeperate")
    copy_distances: bool = Field(default=False, alias="CopyDists")
    use_penalty: bool = Field(default=True, alias="UsePenalty")


class Filters(Strict):
    """What `catalog.lookups.narrowing.narrow` takes."""

    keywords: Text = ""
    tags: list[Text] = Field(default=[], max_length=MAX_FILTER_TAGS)
    folder: Text = ""
    taken_from: Day | None = None
    taken_to: Day | None = None
    min_side: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    max_side: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    newest: ImageId | None = None


class Feedback(Strict):
    right: list[ImageId] = Field(default=[], max_length=MAX_MARKS)
    wrong: list[ImageId] = Field(default=[], max_length=MAX_MARKS)

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if both := set(self.right) & set(self.wrong):
            raise ValueError(f"image {min(both)} is marked both right and wrong")
        return self


class Query(Strict):
    """docs/queries.md explains each key. Those that are None come from the preset."""

    references: list[Reference] = Field(min_length=1, max_length=MAX_REFERENCES)
    preset: Annotated[str, AfterValidator(known_preset)] | None = None  # None: the first that is indexed.
    features: Features | None = None
    combine_features: Combiner = "weighted_average"
    matcher: Matcher | None = None
    grouping: Literal["reference", "pseudo_image", "part"] | None = None
    combine: Combiner | None = None
    correspondence: Literal["gaussian", "exponential", "reciprocal", "linear"] = "gaussian"
    k: int = Field(default=20, ge=1, le=MAX_K)
    min_score: float = Field(default=0, ge=0, le=1)
    range: tuple[ImageId, ImageId] | None = None
    only: ImageIds | None = None
    exclude: ImageIds = []
    filters: Filters = Filters()
    feedback: Feedback = Feedback()
    second_pass: bool = True
    collapse: bool = False
    method: Literal["auto", "scan", "ssa", "noa"] = "auto"
    hints: Hints = Hints()
    # Jigsaw's: how many windows the filter passes on, and IDM's radius as a fraction of a window's side.
    candidates: int = Field(default=5000, ge=1, le=MAX_CANDIDATES)
    radius: float = Field(default=0.04, ge=0, le=0.25)

    @model_validator(mode="after")
    def _ignores_nothing(self) -> Self:
        if all(r.parts and all(part.role == "not" for part in r.parts) for r in self.references):
            raise ValueError('a search needs something to find, not only "not" parts')
        if sum(len(reference.parts) for reference in self.references) > MAX_PARTS:
            raise ValueError(f"a search has at most {MAX_PARTS} parts")
        if self.range and self.range[0] > self.range[1]:
            raise ValueError("a range is [first, stop] and needs first <= stop")
        uses = [use for own in (self.features, *(r.features for r in self.references)) for use in own or []]
        if self.combine_features != "weighted_average" and any(use.weight != 1 for use in uses):
            raise ValueError('weights on features need "combine_features": "weighted_average"')
        weighted = any(reference.weight != 1 for reference in self.references)
        if weighted and self.combine not in (None, "weighted_average"):
            raise ValueError('weights on references need "combine": "weighted_average"')
        if self.grouping == "pseudo_image" and (weighted or any(r.features for r in self.references)):
            raise ValueError("the references of a pseudo image have no weights or features of their own")
        return self


JIGSAW_KEYS = ("candidates", "radius")


def refuse_keys(query: Query, keys: Iterable[str], applies: str) -> None:
    """A key that would change nothing must not seem to have been obeyed."""
    for key in keys:
        if getattr(query, key) != Query.model_fields[key].default:
            raise QueryError(f'"{key}" applies {applies}.')
