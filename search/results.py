"""The Answer to a Query."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, PlainSerializer


class Match(BaseModel):
    reference: int
    part: int
    region: int
    box: Annotated[list[float], PlainSerializer(lambda box: [round(value, 5) for value in box])]
    distance: float
    features: dict[str, float] = Field(default={}, exclude_if=lambda features: not features)
    # Jigsaw's: where the whole reference photo lies over the hit. It may overhang.
    frame: list[float] | None = Field(default=None, exclude_if=lambda frame: frame is None)


class Hit(NamedTuple):
    image: int
    distance: float
    place: int  # In the ranking, from 0.


class Found(NamedTuple):
    """What a search gives, before its hits are named and scored."""

    hits: list[Hit]  # Best first.
    matches: Callable[[Hit], list[Match]]  # Worked out only for the hits that are shown.
    mean_distance: float  # Between unrelated things.
    indexed: int  # How many images have what the search needs.
    stats: dict[str, Any]


class Result(BaseModel):
    rank: int
    image: int
    path: str
    distance: float
    score: float
    matches: list[Match]
    duplicates: list[int] = Field(
        default=[], exclude_if=lambda images: not images
    )  # Collapsed into this hit.


class Answer(BaseModel):
    results: list[Result]
    stats: dict[str, int | float | str]
