"""Which shard holds which images."""

import re
from typing import NamedTuple, TypeVar

import numpy as np
from django.conf import settings
from django.db.models import F, Model, QuerySet
from numpy.typing import NDArray

Row = TypeVar("Row", bound=Model)
RANGE_IDS = 16  # Ranges of so many ids are dealt in turn. The shards' files depend on it.


class Shard(NamedTuple):
    number: int  # From 1...
    of: int  # ...to this many.

    @property
    def queue(self) -> str:
        return f"shard-{self.number}-of-{self.of}"

    @classmethod
    def of_queue(cls, queue: str) -> "Shard | None":
        named = re.fullmatch(r"shard-([1-9][0-9]*)-of-([1-9][0-9]*)", queue)
        return cls(int(named[1]), int(named[2])) if named and int(named[1]) <= int(named[2]) else None

    def own_ids(self, oids: NDArray[np.int64]) -> NDArray[np.int64]:
        return oids[oids // RANGE_IDS % self.of == self.number - 1]

    def own_rows(self, rows: QuerySet[Row]) -> QuerySet[Row]:
        return rows.alias(turn=F("image_id") / RANGE_IDS % self.of).filter(turn=self.number - 1)


def layout() -> list[Shard]:
    """The shards that this process searches."""
    return [Shard(number, settings.SHARDS) for number in range(1, settings.SHARDS + 1)]
