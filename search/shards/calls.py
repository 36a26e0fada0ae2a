"""Asks shards through their Celery queues, and gathers their replies from a Redis list."""

import time
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import redis
from celery import Celery
from django.conf import settings
from kombu.exceptions import OperationalError
from redis.backoff import NoBackoff
from redis.retry import Retry

from search.shards import wire
from search.shards.layout import Shard
from search.shards.reports import Reports

TASK = "search.shards.tasks.serve"
TAKEN, DECLINED, FAILED, DONE = "taken", "declined", "failed", "done"
TICK_SECONDS = 0.25  # How often the reports are read again while a shard is awaited.
RESEND_SECONDS = 0.5  # A replica that hangs may have swallowed the message.
BROKER_SECONDS = 2
EXPIRY_SECONDS = 30  # Of messages and replies. It allows for clocks that differ a little.
SUSPICION_SECONDS = 30


class Patience(NamedTuple):
    """Seconds from the first message."""

    to_take: float
    to_answer: float


USUAL, WITH_SUSPECTS = Patience(3, 60), Patience(0.25, 2)
_suspected_until: dict[Shard, float] = {}  # Shards that report, and yet have let a call wait in vain.


@cache
def replies(url: str) -> redis.Redis:
    """Celery's result backend would add a subscription to each call."""
    timeouts: dict[str, Any] = {"socket_timeout": BROKER_SECONDS, "socket_connect_timeout": BROKER_SECONDS}
    return redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **timeouts)


@cache
def _sender(url: str) -> Celery:
    app = Celery(broker=url, set_as_current=False, fixups=[])
    app.conf.broker_transport_options = {"socket_timeout": BROKER_SECONDS, "max_retries": 0}
    return app


@dataclass
class _Awaited:
    arguments: str
    patience: Patience
    sent_at: float = 0.0
    takers: set[str] = field(default_factory=set)  # The workers that are at it.


class Call:
    """One operation on some shards. Each ends up in `answers`, or in `missing` with the cause.

    A worker declines unless it has the builds of `keys`, as far in the log as its best replica has them.
    """

    def __init__(self, operation: str, keys: Collection[str], reports: Reports, worker: str = "") -> None:
        self.answers: dict[Shard, Any] = {}
        self.missing: dict[Shard, str] = {}
        self._keys, self._reports = keys, reports
        self._header = {
            "operation": operation,
            "worker": worker,
            "reply_to": f"rbir-reply-{uuid.uuid4().hex}",
        }
        self._awaited: dict[Shard, _Awaited] = {}
        self._started = time.monotonic()

    def make(self, arguments: dict[Shard, dict[str, Any]], patience: Patience = USUAL) -> None:
        for shard, own in arguments.items():
            suspect = _suspected_until.get(shard, 0) > self._started and patience is USUAL
            self._awaited[shard] = _Awaited(wire.dumps(own), WITH_SUSPECTS if suspect else patience)
        self._started = time.monotonic()
        try:
            self._gather(replies(settings.BROKER_URL))
        except (redis.RedisError, OperationalError) as error:
            for shard in list(self._awaited):
                self._give_up(shard, f"the broker cannot be reached: {error}")

    def _gather(self, client: Any) -> None:
        self._tend()
        next_look = self._started + TICK_SECONDS
        while self._awaited:
            wait = max(next_look - time.monotonic(), 0.01)
            if reply := client.blpop([self._header["reply_to"]], timeout=wait):
                self._receive(*wire.loads(reply[1]))
            else:
                self._reports, next_look = Reports(), time.monotonic() + TICK_SECONDS
                self._tend()

    def _receive(self, shard_fields: list[int], worker: str, status: str, value: Any) -> None:
        shard = Shard(*shard_fields)
        if shard not in self._awaited:  # Another replica was first.
            return
        if status == TAKEN:
            self._awaited[shard].takers.add(worker)
        elif status == DECLINED:
            self._awaited[shard].takers.discard(worker)
            time.sleep(0.005)  # Idle replicas take messages in turn, but the able one may be busy.
            self._reports, self._awaited[shard].sent_at = Reports(), 0.0
            self._tend()
        elif status == FAILED:
            self._give_up(shard, f"{worker} failed: {value}")
        else:
            self.answers[shard] = value
            del self._awaited[shard]
            _suspected_until.pop(shard, None)

    def _tend(self) -> None:
        """Send each shard's message, or send it again, or give the shard up."""
        for shard, awaited in list(self._awaited.items()):
            holders, now = self._reports.holders(shard, self._keys), time.monotonic()
            alive = {report.worker for report in self._reports.of(shard)}
            if awaited.takers - alive:  # It died at the work, so a replica gets its own time to start.
                awaited.patience = awaited.patience._replace(to_take=now - self._started + USUAL.to_take)
                awaited.takers &= alive
            limit = awaited.patience.to_answer if awaited.takers else awaited.patience.to_take
            if not holders and not awaited.takers:
                self._give_up(shard, "it is still building" if alive else "it has no worker")
            elif now - self._started > limit:
                if awaited.patience.to_answer == USUAL.to_answer:  # Or a slow one would never be cleared.
                    _suspected_until[shard] = now + SUSPICION_SECONDS
                self._give_up(shard, f"it did not answer in {limit:.2g} s")
            elif not awaited.takers and now - awaited.sent_at > RESEND_SECONDS:
                awaited.sent_at = now
                self._send(shard, {key: holders[0].holdings[key].log_position for key in self._keys})

    def _send(self, shard: Shard, positions: dict[str, int]) -> None:
        fields = {"queue": shard.queue, "positions": positions, "arguments": self._awaited[shard].arguments}
        _sender(settings.BROKER_URL).send_task(
            TASK,
            kwargs=self._header | fields,
            kwargsrepr=self._header["operation"],
            queue=shard.queue,
            expires=EXPIRY_SECONDS,
            ignore_result=True,
            retry=False,
        )

    def _give_up(self, shard: Shard, cause: str) -> None:
        self.missing[shard] = cause
        del self._awaited[shard]
