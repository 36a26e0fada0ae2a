"""What the shards' workers say of themselves. It is in the MetaDB, so nobody waits for a dead one."""

from collections.abc import Collection
from datetime import timedelta
from typing import Literal, NamedTuple

from django.db.models import Max
from django.db.models.functions import Now

from catalog.models import Space
from search.builds import Index, all_indexes
from search.models import ShardWorker
from search.shards.layout import Shard, layout

BEAT_SECONDS = 1
SILENCE = timedelta(seconds=5)  # After which a worker counts as gone.


class Holding(NamedTuple):
    """A complete build of one shard."""

    log_position: int
    images: int


class Report(NamedTuple):
    worker: str
    holdings: dict[str, Holding]  # By the key of their statistics.
    trouble: str


class Reports:
    """Those of the live workers of every layout, at one moment."""

    def __init__(self) -> None:
        self.by_queue: dict[str, list[Report]] = {}
        live = ShardWorker.objects.filter(seen_at__gt=Now() - SILENCE)
        for queue, name, holdings, trouble in live.values_list("queue", "name", "holdings", "trouble"):
            report = Report(name, {key: Holding(*held) for key, held in holdings.items()}, trouble)
            self.by_queue.setdefault(queue, []).append(report)

    def of(self, shard: Shard) -> list[Report]:
        return self.by_queue.get(shard.queue, [])

    def holders(self, shard: Shard, keys: Collection[str]) -> list[Report]:
        """The workers that have all these builds, the furthest in the log first."""
        able = [report for report in self.of(shard) if all(key in report.holdings for key in keys)]
        return sorted(able, key=lambda report: -sum(report.holdings[key].log_position for key in keys))

    def holdings(self, key: str) -> dict[Shard, Holding]:
        """Of the shards that have this build."""
        holders = {shard: self.holders(shard, [key]) for shard in layout()}
        return {shard: reports[0].holdings[key] for shard, reports in holders.items() if reports}

    def key_in_use(self, keys: list[str]) -> str:
        """Of an index's fits, oldest first: the newest of those that the most shards have built."""
        return max(reversed(keys), key=lambda key: len(self.holdings(key)))


def file_report(shard: Shard, report: Report) -> None:
    who = {"name": report.worker, "queue": shard.queue}
    news = {"holdings": report.holdings, "trouble": report.trouble, "seen_at": Now()}
    if not ShardWorker.objects.filter(**who).update(**news):
        ShardWorker.objects.filter(seen_at__lte=Now() - SILENCE).delete()
        ShardWorker.objects.create(**who, **news)


def fit_keys(index: Index) -> list[str]:
    """What reports call the index's builds by, the oldest first."""
    return [key.hex for key in index.statistics.values_list("key", flat=True)]


def last_change(space: Space) -> int:
    return space.changes.aggregate(last=Max("number"))["last"] or 0


class ShardState(NamedTuple):
    queue: str
    state: Literal["ready", "behind", "building", "down"]
    workers: int
    images: int  # In its largest index.
    trouble: str  # Why one of its workers cannot keep its files up to date.

    @property
    def answers(self) -> bool:
        return self.state in ("ready", "behind")


def shard_states() -> list[ShardState]:
    """Of the shards in use, and then of any other layout that has a worker. None if search is not split."""
    reports = Reports()
    sizes = {shard.of for shard in filter(None, map(Shard.of_queue, reports.by_queue))}
    others = [Shard(number, of) for of in sorted(sizes - {len(layout())}) for number in range(1, of + 1)]
    if not layout() and not others:
        return []
    ends = {}
    for index in all_indexes():
        if keys := fit_keys(index):
            ends[reports.key_in_use(keys)] = last_change(index.space)
    return [_state(shard, reports, ends) for shard in layout() + others]


def _state(shard: Shard, reports: Reports, ends: dict[str, int]) -> ShardState:
    workers, holders = reports.of(shard), reports.holders(shard, ends)
    trouble = next((report.trouble for report in workers if report.trouble), "")
    if not holders:
        return ShardState(shard.queue, "building" if workers else "down", len(workers), 0, trouble)
    held = holders[0].holdings
    behind = any(held[key].log_position < end for key, end in ends.items())
    images = max((held[key].images for key in ends), default=0)
    return ShardState(shard.queue, "behind" if behind else "ready", len(workers), images, trouble)
