"""The one place that knows whether an index is here or on the shards. Queries read indexes through it.

The shards' side is imported only where it is used, because it brings Celery along.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from django.conf import settings
from numpy.typing import ArrayLike, NDArray

from search import engine
from search.builds import Build, Index
from search.index import DynRegFile, Entry
from search.index.entry import as_oids
from search.shards.layout import Shard

if TYPE_CHECKING:
    from search.shards.fan_out import ShardedFile


@contextmanager
def one_query() -> Iterator[dict[Shard, str]]:
    """Gives the shards that fail any step of the query, each with the cause."""
    if not settings.SHARDS:
        yield {}
        return
    from search.shards import fan_out

    round_ = fan_out.Round()
    token = fan_out.current_round.set(round_)
    try:
        yield round_.missing
    finally:
        fan_out.current_round.reset(token)


def usable_builds(indexes: list[Index]) -> list[Build | None]:
    """For each version of an index, the newest first: its build, if that may hold an image."""
    if not settings.SHARDS:
        builds = (index.current_build() for index in indexes)
        return [build if build and len(build.index) else None for build in builds]
    from search.shards import fan_out

    return fan_out.usable_builds(indexes)


def log_position(index: Index) -> int:
    """How far searches see the change log."""
    if not settings.SHARDS:
        build = index.current_build()
        return build.index.log_position if build else 0
    from search.shards import fan_out

    made = fan_out.current_file(index)
    return made[0].log_position if made and made[0].is_whole else 0


def run(plan: engine.Plan) -> engine.Ranking:
    if not settings.SHARDS:
        return engine.run(plan)
    from search.shards import fan_out

    files = {id(term.index): term.index for reference in plan.references for term in reference.terms}
    return fan_out.run(plan, _sharded(list(files.values())))


def nearest_rows(index: DynRegFile, vector: ArrayLike, k: int, **options: Any) -> engine.Rows:
    if not settings.SHARDS:
        return engine.nearest_rows(index, vector, k, **options)
    from search.shards import fan_out

    return fan_out.nearest_rows(_sharded([index])[0], vector, k, **options)


def held(indexes: Sequence[DynRegFile]) -> NDArray[np.int64]:
    """The ids that all these indexes hold, rising."""
    if not settings.SHARDS:
        return held_here(indexes)
    from search.shards import fan_out

    return fan_out.held(_sharded(indexes))


def entries(index: DynRegFile, oids: Collection[int]) -> dict[int, Entry]:
    """What the index holds for these images, such as the vectors of a hit's matched regions."""
    if not settings.SHARDS:
        return {entry.oid: entry for entry in entries_here(index, oids)}
    from search.shards import fan_out

    return {entry.oid: entry for entry in fan_out.entries(_sharded([index])[0], oids)}


def first_entries(index: DynRegFile, most: int) -> list[Entry]:
    """Those of the lowest ids."""
    if not settings.SHARDS:
        return first_entries_here(index, most)
    from search.shards import fan_out

    return fan_out.first_entries(_sharded([index])[0], most)


def held_here(indexes: Sequence[DynRegFile]) -> NDArray[np.int64]:
    return reduce(np.intersect1d, (index.snapshot().oids for index in indexes))


def entries_here(index: DynRegFile, oids: Collection[int]) -> list[Entry]:
    snapshot = index.snapshot()
    return [snapshot.entry(position) for position in snapshot.positions(as_oids(oids)) if position >= 0]


def first_entries_here(index: DynRegFile, most: int) -> list[Entry]:
    return list(islice(index, most))


def _sharded(indexes: Sequence[DynRegFile]) -> list["ShardedFile"]:
    return cast(list["ShardedFile"], list(indexes))
