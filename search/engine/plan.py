"""What to search for, as vectors."""

import math
import operator
from collections.abc import Collection
from dataclasses import dataclass

from numpy.typing import ArrayLike

from search.index import DynRegFile

METHODS = ("auto", "scan", "ssa", "noa")


@dataclass(frozen=True, eq=False)
class Term:
    """One feature of one reference."""

    index: DynRegFile
    vectors: ArrayLike  # (parts, dim)
    penalty: float = 0.0  # What a part costs that is left without a region.

    def __post_init__(self) -> None:
        if not 0 <= self.penalty < math.inf:
            raise ValueError(f"the penalty must be finite and not negative, not {self.penalty}")


@dataclass(frozen=True, eq=False)
class Reference:
    """One query image. Its parts match one-to-one, and never to regions that overlap."""

    terms: tuple[Term, ...]

    def __post_init__(self) -> None:
        if len(self.terms) != 1:
            raise ValueError(f"a reference must have one term, not {len(self.terms)}")


@dataclass(frozen=True, eq=False)
class Plan:
    """A search for the ``k`` images whose mean distance to the references is least.

    The distance to a reference is the cost of the best matching, plus the penalty for each part left
    over, divided by the number of parts. Without ``use_penalty`` it is that cost divided by the number
    of pairs. An image takes part if every index has it, it is in ``only`` and it is not in ``exclude``.
    """

    references: tuple[Reference, ...]
    k: int = 20
    method: str = "auto"
    use_penalty: bool = True
    only: Collection[int] | None = None
    exclude: Collection[int] = ()

    def __post_init__(self) -> None:
        if not self.references:
            raise ValueError("a plan needs a reference")
        if operator.index(self.k) < 1:
            raise ValueError(f"k must be 1 or more, not {self.k}")
        if self.method not in METHODS:
            raise ValueError(f"the method must be one of {', '.join(METHODS)}, not {self.method!r}")
