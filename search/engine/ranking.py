"""The answer to a search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Match(NamedTuple):
    """One part of one reference, and the region of a hit that it is matched to."""

    reference: int
    part: int
    region: int
    distance: float
    box: tuple[float, float, float, float]
    terms: tuple[float, ...]  # The distance under each of the reference's terms, static ones too.


class Matchings(NamedTuple):
    """The matchings of all hits. A column is a part; a region of -1 means that it is left over."""

    parts: list[tuple[int, int]]  # Each column's reference, and its number among that reference's parts.
    regions: NDArray[np.int64]  # (hits, parts)
    details: NDArray[np.float64]  # (hits, parts, 5): the distance, then the region's box.
    terms: NDArray[np.float64]  # (hits, parts of all terms): distances under single terms...
    term_rows: list[list[int]]  # ...and which of them belong to each column.


@dataclass(frozen=True, slots=True)
class Hit:
    oid: int
    distance: float
    _matchings: Matchings = field(repr=False, compare=False)
    _row: int = field(repr=False, compare=False)

    @property
    def matches(self) -> tuple[Match, ...]:
        """One for each part that has a region, by reference and part."""
        parts, regions, details, terms, term_rows = self._matchings
        distances = terms[self._row].tolist()
        columns = zip(parts, regions[self._row].tolist(), details[self._row].tolist(), term_rows, strict=True)
        return tuple(
            Match(reference, part, region, distance, tuple(box), tuple(distances[row] for row in rows))
            for (reference, part), region, (distance, *box), rows in columns
            if region >= 0
        )

    @property
    def pairs(self) -> tuple[tuple[int, int], ...]:
        """(query region, image region) pairs. The parts of several references are numbered through."""
        regions = self._matchings.regions[self._row].tolist()
        return tuple((part, region) for part, region in enumerate(regions) if region >= 0)


@dataclass(frozen=True)
class Stats:
    """How many images reached each stage."""

    method: str  # The one that ran, never "auto".
    images: int  # Those that passed the filters.
    refined: int  # Those that passed the first bound, and were given a tighter one.
    candidates: int  # Those that passed every bound from the codes.
    matchings: int  # Those whose vectors were read and matched.
    upper_bounds: int = 0  # Those that were given an upper bound, which only "noa" does.


class Ranking(list[Hit]):
    """Hits by distance, then by id."""

    def __init__(self, hits: Sequence[Hit], stats: Stats) -> None:
        super().__init__(hits)
        self.stats = stats
