"""An index that lies on the shards. Each operation goes to all of them, and their replies merge exactly."""

from collections.abc import Collection
from contextvars import ContextVar
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from search import engine
from search.builds import Build, Index
from search.engine.ranking import Matchings
from search.index import DynRegFile, Entry, IndexDamaged, VAFile
from search.index.entry import as_oids
from search.index.snapshot import Snapshot
from search.models import Statistics
from search.normalisation import Normalisation
from search.shards.calls import Call
from search.shards.layout import Shard, layout
from search.shards.reports import Reports, fit_keys
from search.shards.wire import Ids

Counts = TypeVar("Counts", engine.Stats, engine.RowStats)


class Round:
    """One query's dealings with the shards. A shard that has failed it once is not asked again."""

    def __init__(self) -> None:
        self.reports = Reports()
        self.missing: dict[Shard, str] = {}

    def ask(self, operation: str, files: list["ShardedFile"], arguments: dict[Shard, Any]) -> list[Any]:
        keys = {file.key for file in files}
        call = Call(operation, keys, self.reports)
        call.make({shard: own for shard, own in arguments.items() if shard not in self.missing})
        if call.missing and Statistics.objects.filter(key__in=keys).count() < len(keys):
            raise IndexDamaged("the shards have moved on to a new build")
        self.missing |= call.missing
        return [call.answers[shard] for shard in sorted(call.answers)]


current_round: ContextVar[Round | None] = ContextVar("current_round", default=None)


class ShardedFile(DynRegFile):
    """Stands in a Term for the files that the shards have made with one fit. `search.dispatch` reads it."""

    def __init__(self, key: str, round_: Round) -> None:
        self.folder, self.key, self.round = Path(key), key, round_
        self.holdings = round_.reports.holdings(key)

    def snapshot(self) -> Snapshot:
        raise TypeError("the files of this index are on the shards")

    @property
    def is_whole(self) -> bool:
        return len(self.holdings) == len(layout())

    @property
    def log_position(self) -> int:
        return min((holding.log_position for holding in self.holdings.values()), default=0)

    def __len__(self) -> int:
        return sum(held.images for shard, held in self.holdings.items() if shard not in self.round.missing)


class ShardedVAFile(ShardedFile, VAFile):
    pass


def current_file(index: Index) -> tuple[ShardedFile, Normalisation] | None:
    round_ = current_round.get() or Round()
    keys = fit_keys(index)
    if not keys:
        return None
    key = round_.reports.key_in_use(keys)
    normalisation = _normalisation(key)
    return (ShardedVAFile if normalisation.static_regions else ShardedFile)(key, round_), normalisation


@lru_cache(64)
def _normalisation(key: str) -> Normalisation:
    if statistics := Statistics.objects.filter(key=key).first():
        return statistics.unpack()
    raise IndexDamaged("the shards have moved on to a new build")


def usable_builds(indexes: list[Index]) -> list[Build | None]:
    """Of an index's versions, newest first. As on one machine, a new one waits until it is complete."""
    files = [current_file(index) for index in indexes]
    first_whole = next((n for n, made in enumerate(files) if made and made[0].is_whole and len(made[0])), 0)
    return [
        Build(*made) if made and n >= first_whole and (len(made[0]) or not made[0].is_whole) else None
        for n, made in enumerate(files)
    ]


def held(files: list[ShardedFile]) -> NDArray[np.int64]:
    parts = files[0].round.ask("held", files, {shard: {"indexes": files} for shard in layout()})
    return np.sort(np.concatenate([as_oids([]), *parts]), kind="stable")


def entries(file: ShardedFile, oids: Collection[int]) -> list[Entry]:
    shares = {shard: {"index": file, "oids": own["only"]} for shard, own in _shares([file], oids).items()}
    return [Entry(*entry) for part in file.round.ask("entries", [file], shares) for entry in part]


def first_entries(file: ShardedFile, most: int) -> list[Entry]:
    parts = file.round.ask(
        "first_entries", [file], {shard: {"index": file, "most": most} for shard in layout()}
    )
    return sorted((Entry(*entry) for part in parts for entry in part), key=lambda entry: entry.oid)[:most]


def _shares(
    files: list[ShardedFile],
    only: Collection[int] | None = None,
    exclude: Collection[int] = (),
    positions: tuple[int, int] | None = None,
) -> dict[Shard, dict[str, Any]]:
    """Each shard's part of the filters. One that has none of the wanted images is left in peace."""
    wanted, unwanted = None if only is None else as_oids(only), as_oids(exclude)
    if positions is not None:  # They count through the whole collection, which no shard knows.
        inside = held(files)[slice(*positions)]
        wanted = inside if wanted is None else np.intersect1d(inside, wanted)
    shares = {}
    for shard in layout():
        own = None if wanted is None else shard.own_ids(wanted)
        if own is None or own.size:
            shares[shard] = {
                "only": None if own is None else Ids.of(own),
                "exclude": Ids.of(shard.own_ids(unwanted)),
                "positions": None,
            }
    return shares


def run(plan: engine.Plan, files: list[ShardedFile]) -> engine.Ranking:
    shares = _shares(files, plan.only, plan.exclude, plan.positions)
    plans = {shard: {"plan": replace(plan, **own)} for shard, own in shares.items()}
    hits, counts = [], []
    for oids, distances, fields, stats in files[0].round.ask("run", files, plans):
        counts.append(stats)
        if oids:
            parts, *rest = fields
            matchings = Matchings(list(map(tuple, parts)), *rest)
            hits += [
                engine.Hit(*hit, matchings, row) for row, hit in enumerate(zip(oids, distances, strict=True))
            ]
    hits.sort(key=lambda hit: (hit.distance, hit.oid))
    # Each shard chooses the method that suits its size.
    method = max(counts, key=lambda stats: stats.images).method if counts else plan.method
    nothing = engine.Stats("scan" if method == "auto" else method, 0, 0, 0, 0)
    return engine.Ranking(hits[: plan.k], _summed(nothing, counts))


def nearest_rows(
    file: ShardedFile, vector: ArrayLike, k: int, *, metric: str = "l1", **filters: Any
) -> engine.Rows:
    asked = {"index": file, "vector": np.asarray(vector), "k": k, "metric": metric}
    shares = {shard: asked | own for shard, own in _shares([file], **filters).items()}
    nothing = engine.RowStats(0, 0, 0, 0)
    parts = [engine.Rows(as_oids([]), as_oids([]), np.empty(0), np.empty((0, 4), np.float32), nothing)]
    parts += file.round.ask("nearest_rows", [file], shares)
    oids, regions, distances, boxes = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("oids", "regions", "distances", "boxes")
    )
    best = np.lexsort((regions, oids, distances))[:k]
    stats = _summed(nothing, [part.stats for part in parts])
    return engine.Rows(oids[best], regions[best], distances[best], boxes[best], stats)


def _summed(nothing: Counts, counts: list[Counts]) -> Counts:
    names = [name for name, value in vars(nothing).items() if value == 0]
    totals: dict[str, Any] = {name: sum(getattr(stats, name) for stats in counts) for name in names}
    return replace(nothing, **totals)
