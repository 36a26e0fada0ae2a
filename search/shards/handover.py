"""What the server and the commands do for the shards: fit the statistics, and see the shards over to them."""

import time
from collections.abc import Callable, Iterator

from django.core.management import CommandError

from search.builds import Index
from search.refit import fresh_statistics
from search.shards.calls import USUAL, Call
from search.shards.layout import layout
from search.shards.reports import Reports, fit_keys, last_change

POLL_SECONDS = 0.1
GRACE_SECONDS = 30  # For a worker to start, or to get over its trouble.
CHECK_SECONDS = 24 * 3600


def hand_over(index: Index, importing: bool) -> None:
    """Drop the old fit once nobody depends on it. Only then may there be another."""
    keys = fit_keys(index)
    if len(keys) > 1:
        *old, new = keys
        reports = Reports()
        everyone = [report.holdings for workers in reports.by_queue.values() for report in workers]
        depends = any(new not in held and not held.keys().isdisjoint(old) for held in everyone)
        if depends or len(reports.holdings(new)) < len(layout()):
            return
        index.statistics.filter(key__in=old).delete()
    fresh_statistics(index, importing)


def has_followed(index: Index, log_position: int) -> bool:
    """Whether every shard has come this far, with the only fit that there is."""
    keys = fit_keys(index)
    if len(keys) != 1:
        return not keys
    holdings = Reports().holdings(keys[0]).values()
    return sum(holding.log_position >= log_position for holding in holdings) == len(layout())


def wait_for(index: Index, importing: Callable[[], bool]) -> None:
    """Return when all that is stored now is searchable. Raises CommandError if it cannot become so."""
    end, hopeful_at = last_change(index.space), time.monotonic()
    while True:
        hand_over(index, importing())
        if has_followed(index, end):
            return
        obstacles = list(_obstacles())
        if not obstacles:
            hopeful_at = time.monotonic()
        elif time.monotonic() - hopeful_at > GRACE_SECONDS:
            raise CommandError(
                f"The photos are stored, but not all are searchable: {'; '.join(obstacles)}. "
                "Nothing is lost: a shard catches up when its worker runs."
            )
        time.sleep(POLL_SECONDS)


def _obstacles() -> Iterator[str]:
    reports = Reports()
    yield from (f"the queue {shard.queue} has no worker" for shard in layout() if not reports.of(shard))
    for queue, workers in reports.by_queue.items():
        yield from (f"{queue} on {one.worker} met {one.trouble}" for one in workers if one.trouble)


def check(index: Index, repair: bool) -> Iterator[tuple[bool, str]]:
    """Have each worker verify its own files. Gives whether they are sound now, and a line about them."""
    keys = fit_keys(index)
    if not keys:
        return
    for shard in layout():
        reports = Reports()
        key = reports.key_in_use(keys)
        if not reports.of(shard):
            yield False, f"{index} of {shard.queue}: not checked: it has no worker"
        for worker, holdings, _ in reports.of(shard):
            label = f"{worker}: {index} of {shard.queue}"
            if key not in holdings:
                yield False, f"{label}: not checked: it is still building"
                continue
            call = Call("check", [], Reports(), worker)
            call.make({shard: {"key": key, "repair": repair}}, USUAL._replace(to_answer=CHECK_SECONDS))
            if call.missing:
                yield False, f"{label}: not checked: {call.missing[shard]}"
                continue
            yield from ((sound, f"{worker}: {line}") for sound, line in call.answers[shard])
