"""A shard's Celery worker. It learns its shard from its queue, and its task only reads index files."""

import logging
from collections.abc import Callable
from typing import Any

from celery import shared_task, signals
from django.conf import settings

from search import dispatch, engine
from search.index import DynRegFile, IndexDamaged
from search.shards import calls, wire
from search.shards.keeping import Keeper
from search.shards.layout import Shard

logger = logging.getLogger(__name__)
THREADS = 32  # Queries share the cores, so that a short one does not wait behind a long one.
_keepers: dict[str, Keeper] = {}  # By queue.


@signals.worker_init.connect
def _become_shard(sender: Any, **_: object) -> None:
    queues = list(sender.app.amqp.queues.consume_from)
    if not any(queue.startswith("shard") for queue in queues):
        return
    for queue in queues:
        if (shard := Shard.of_queue(queue)) is None:
            # Celery would only log any other exception from here.
            raise SystemExit(
                f"{queue!r} is not a shard's queue, such as shard-2-of-3. A shard's worker serves no other."
            )
        _keepers[queue] = Keeper(shard)
    # Threads share the open files. With a limit on prefetching, their pool stalls for up to a second.
    sender.pool_cls, sender.concurrency, sender.prefetch_multiplier = "threads", THREADS, 0


@signals.worker_ready.connect
def _start(**_: object) -> None:
    for keeper in _keepers.values():
        keeper.start()


@signals.worker_shutdown.connect
def _stop(**_: object) -> None:
    for keeper in _keepers.values():
        keeper.stop()


def _run(plan: engine.Plan) -> tuple[object, ...]:
    hits = engine.run(plan)
    matchings = hits[0]._matchings if hits else None  # They share it, a row each.
    return [hit.oid for hit in hits], [hit.distance for hit in hits], matchings, hits.stats


_OPERATIONS: dict[str, Callable[..., object]] = {
    "ping": lambda: None,
    "run": _run,
    "nearest_rows": engine.nearest_rows,
    "held": lambda indexes: wire.Ids.of(dispatch.held_here(indexes)),
    "entries": dispatch.entries_here,
    "first_entries": dispatch.first_entries_here,
}


def _files(keeper: Keeper, positions: dict[str, int]) -> dict[str, DynRegFile]:
    builds = keeper.builds.copy()
    if any(key not in builds or builds[key].index.log_position < least for key, least in positions.items()):
        raise IndexDamaged("a replica is further")
    return {key: builds[key].index for key in positions}


@shared_task(name=calls.TASK, acks_late=False)
def serve(
    *, queue: str, operation: str, worker: str, positions: dict[str, int], arguments: str, reply_to: str
) -> None:
    keeper = _keepers[queue]

    def reply(status: str, value: object = None) -> None:
        with calls.replies(settings.BROKER_URL).pipeline() as pipeline:
            pipeline.rpush(reply_to, wire.dumps([keeper.shard, keeper.name, status, value]))
            pipeline.expire(reply_to, calls.EXPIRY_SECONDS)
            pipeline.execute()

    if worker not in ("", keeper.name):
        return reply(calls.DECLINED)
    try:
        files = _files(keeper, positions)
        reply(calls.TAKEN)
        perform = keeper.check if operation == "check" else _OPERATIONS[operation]
        reply(calls.DONE, perform(**wire.loads(arguments, files.__getitem__)))
    except IndexDamaged:
        reply(calls.DECLINED)
    except Exception as error:  # The caller must not wait for it.
        logger.exception("%s failed at %s.", queue, operation)
        reply(calls.FAILED, repr(error))
