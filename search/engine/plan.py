"""What to search for, as vectors."""

import math
import operator
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from search.engine.combiners import COMBINERS
from search.engine.metrics import METRICS
from search.index import DynRegFile
from search.matching.conditions import RELATIONS
from search.matching.matchers import MATCHERS

METHODS = ("auto", "scan", "ssa", "noa")
ROLES = ("all", "any", "not")

Box = Sequence[float]  # x0, y0, x1, y1, as fractions of the image.


@dataclass(frozen=True, eq=False)
class Term:
    """One feature of one reference: static if its index is a VAFile, and otherwise dynamic.

    The distance from a part ``q`` to a region ``x`` is ``scale * ||dim_weights * (q - x)||``.
    """

    index: DynRegFile
    vectors: ArrayLike  # (parts, dim); a static term has one row.
    penalty: float = 0.0  # What a part costs that is left without a region. It is not scaled.
    metric: str = "l2"
    dim_weights: ArrayLike | None = None  # (dim,)
    weight: float = 1.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        for name, value in (("penalty", self.penalty), ("scale", self.scale)):
            if not 0 <= value < math.inf:
                raise ValueError(f"the {name} must be finite and not negative, not {value}")
        _check_choice("metric", self.metric, METRICS)
        _check_weight(self.weight)


@dataclass(frozen=True)
class Limits:
    """The regions that one part may be matched to. All edges count as within."""

    area: tuple[float, float] = (0.0, 1.0)  # The least and the most, as fractions of the image.
    inner: Box | None = None  # The region's box must cover this one...
    outer: Box | None = None  # ...and lie within this one.

    def __post_init__(self) -> None:
        if len(self.area) != 2 or not 0 <= self.area[0] <= self.area[1] < math.inf:
            raise ValueError(f"area must be (least, most) with 0 <= least <= most, not {self.area}")
        for box in (self.inner, self.outer):
            if box is not None and not (len(box) == 4 and box[0] <= box[2] and box[1] <= box[3]):
                raise ValueError(f"a box must be (x0, y0, x1, y1) with x0 <= x1 and y0 <= y1, not {box}")


@dataclass(frozen=True)
class Relation:
    """How the boxes of two parts' regions must lie: ``Relation(0, 1, "above")`` puts part 0 above."""

    first: int
    second: int
    kind: str

    def __post_init__(self) -> None:
        _check_choice("relation", self.kind, RELATIONS)
        if min(map(operator.index, (self.first, self.second))) < 0 or self.first == self.second:
            raise ValueError(f"a relation needs two different parts, not {self.first} and {self.second}")


@dataclass(frozen=True, eq=False)
class Reference:
    """One query image.

    The matrices of its dynamic terms are combined cell by cell and matched once. That distance is
    combined with those of its static terms, and counts as all the dynamic terms together (thesis 3.4.2).
    """

    terms: tuple[Term, ...]
    combine: str = "average"
    weight: float = 1.0
    areas: ArrayLike | None = None  # (parts,), for the matcher "irm_area". By default they are equal.
    part_weights: ArrayLike | None = None  # (parts,). Only their ratios matter.
    role: str = "all"
    ceiling: float = 0.0  # With the role "not": the distance from which on an image pays nothing.
    limits: Sequence[Limits | None] | None = None  # One for each part.
    relations: Sequence[Relation] = ()

    def __post_init__(self) -> None:
        if not self.terms:
            raise ValueError("a reference needs a term")
        _check_choice("combining function", self.combine, COMBINERS)
        _check_choice("role", self.role, ROLES)
        _check_weight(self.weight)
        if not 0 <= self.ceiling < math.inf:
            raise ValueError(f"the ceiling must be finite and not negative, not {self.ceiling}")

    @property
    def is_limited(self) -> bool:
        return any(self.limits or ())


@dataclass(frozen=True)
class Hints:
    """How the method "noa" goes about its work (thesis table 4.5). The answer is always the same."""

    use_elevator: bool = False  # Match candidates in file order, not by their lower bounds.
    use_both_bounds: bool = True  # Let upper bounds rule images out in the first phase.
    separate_upper_bound: bool = True  # Compute them only for the images that pass the lower bound.
    copy_distances: bool = False  # No effect: the first phase reads codes, so it has no distances to keep.


@dataclass(frozen=True, eq=False)
class Plan:
    """A search for the ``k`` images whose combined distance to the references is least.

    An image takes part if every index has it, its rank by id among such images is in the half-open
    range ``positions``, it is in ``only`` and it is not in ``exclude``. docs/engine.md has the details.
    """

    references: tuple[Reference, ...]
    k: int = 20
    method: str = "auto"
    use_penalty: bool = True
    only: Collection[int] | None = None
    exclude: Collection[int] = ()
    combine: str = "average"
    matcher: str = "hungarian"
    max_distance: float = math.inf
    positions: tuple[int, int] | None = None
    hints: Hints = Hints()

    def __post_init__(self) -> None:
        if all(reference.role == "not" for reference in self.references):
            raise ValueError('a plan needs a reference whose role is "all" or "any"')
        if operator.index(self.k) < 1:
            raise ValueError(f"k must be 1 or more, not {self.k}")
        _check_choice("method", self.method, METHODS)
        _check_choice("combining function", self.combine, COMBINERS)
        _check_choice("matcher", self.matcher, MATCHERS)
        for reference in self.references:
            if reference.relations and self.matcher != "hungarian":
                raise ValueError(f'relations need the matcher "hungarian", not {self.matcher!r}')
            if reference.is_limited and self.matcher not in ("hungarian", "best"):
                raise ValueError(f'limits need the matcher "hungarian" or "best", not {self.matcher!r}')
        if not self.max_distance >= 0:
            raise ValueError(f"max_distance must be 0 or more, not {self.max_distance}")
        if self.positions is not None:
            start, stop = map(operator.index, self.positions)
            if not 0 <= start <= stop:
                raise ValueError(f"positions must have 0 <= start <= stop, not {self.positions}")


def _check_choice(what: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise ValueError(f"the {what} must be one of {', '.join(choices)}, not {name!r}")


def _check_weight(weight: float) -> None:
    if not 0 < weight < math.inf:
        raise ValueError(f"a weight must be finite and above 0, not {weight}")
