"""Distance combining functions (thesis 2.3). Each grows with every input, so it combines bounds too."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from search.index.jit import kernel

GREATEST, LEAST, MEAN = range(3)


class Combiner(NamedTuple):
    operation: int
    weighted: bool = False

    def weights(self, given: Sequence[float]) -> list[float]:
        """What each input is multiplied by."""
        if not self.weighted:
            return [1.0] * len(given)
        unit = power_of_two_above(max(given))
        return [weight / unit for weight in given]

    def divisor(self, weights: Sequence[float]) -> float:
        """What the folded inputs are divided by."""
        return sum(weights) if self.operation == MEAN else 1.0

    def apply(self, values: Sequence[float], weights: Sequence[float]) -> float:
        total = weights[0] * values[0]
        for weight, value in zip(weights[1:], values[1:], strict=True):
            total = fold.py_func(self.operation, total, weight * value)
        return total / self.divisor(weights)

    def share(self, weight: float, weights: Sequence[float]) -> float:
        """The result is at least this many times the input that has ``weight``."""
        if self.operation == LEAST and len(weights) > 1:
            return 0.0
        return weight / self.divisor(weights)


COMBINERS = {
    "and": Combiner(GREATEST),
    "or": Combiner(LEAST),
    "average": Combiner(MEAN),
    "weighted_average": Combiner(MEAN, weighted=True),
}


def power_of_two_above(value: float) -> float:
    """Dividing by this brings ``value`` to about 1, where float32 is safe, and rounds nothing."""
    return math.ldexp(1.0, min(math.frexp(value)[1], 1023))


@kernel
def fold(operation: int, total: float, value: float) -> float:
    """Take one more weighted input into the total of those before it."""
    if operation == MEAN:
        return total + value
    return max(total, value) if operation == GREATEST else min(total, value)
