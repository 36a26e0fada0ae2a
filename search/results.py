"""The Answer to a Query."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, PlainSerializer
from pydantic.json_schema import SkipJsonSchema


class Match(BaseModel):
    reference: int
    part: int
    region: int
    box: Annotated[list[float], PlainSerializer(lambda box: [round(value, 5) for value in box])]
    distance: float
    features: dict[str, float] = Field(default={}, exclude_if=lambda features: not features)
    # Jigsaw's: where the whole reference photo lies over the hit. It may overhang.
    frame: list[float] | None = Field(default=None, exclude_if=lambda frame: frame is None)
    # Of a located part: SVG's matrix(a b c d e f), from fractions of the reference photo to the hit's.
    transform: list[float] | None = Field(default=None, exclude_if=lambda transform: transform is None)
    map_version: SkipJsonSchema[int | None] = Field(default=None, exclude=True)  # Whose `region` it is.


class Hit(NamedTuple):
    image: int
    distance: float
    place: int  # In the ranking, from 0.


class Found(NamedTuple):
    """What a search gives, before its hits are named and scored."""

    hits: list[Hit]  # Best first.
    matches: Callable[[Hit], list[Match]]  # Worked out only for the hits that are shown.
    mean_distance: float  # Between unrelated things.
    stats: dict[str, Any]
    gap: float = 0.0  # From the query to what stood in for it, in mean distances.
    indexed: int = 0  # How many images have what the search needs...
    outdated: int = 0  # ...and how many of them only in an earlier version.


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
    partial: bool = Field(
        default=False, description="Whether shards are missing, and their photos with them."
    )
    missing_shards: list[int] = Field(default=[], exclude_if=lambda shards: not shards)

    @property
    def shortfall(self) -> str:
        """What a person must be told of a partial answer."""
        return f"This answer is partial. {unanswered(self.missing_shards)}" if self.partial else ""


def unanswered(shards: list[int]) -> str:
    *others, last = map(str, shards)
    if others:
        return f"Shards {', '.join(others)} and {last} did not answer, so their photos were not searched."
    return f"Shard {last} did not answer, so its photos were not searched."
