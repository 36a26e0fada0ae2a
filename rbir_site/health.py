"""The health endpoint. It needs no account, so it gives one fixed word for each part, and logs the causes."""

import logging
import threading
import time
from collections.abc import Callable

from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, JsonResponse

from catalog import jobs, media
from catalog.heartbeat import live_workers
from catalog.models import Counter
from search.builds import Index, all_indexes
from search.index import IndexDamaged
from search.shards.layout import layout
from search.shards.reports import Reports, fit_keys, shard_states

logger = logging.getLogger(__name__)
OK = "ok"
PATIENCE_SECONDS = 2.0  # A part that has not answered by then is down.
FRESH_SECONDS = 1.0  # However often strangers ask, a part is looked at once in this time.
LAG_SECONDS = 300.0  # How long a change may take to become searchable.


def _database() -> str:
    Counter.objects.exists()
    return OK


def _media() -> str:
    media.check()
    return OK


def _broker() -> str:
    from kombu import Connection

    timeouts = {"socket_timeout": PATIENCE_SECONDS, "socket_connect_timeout": PATIENCE_SECONDS}
    with Connection(settings.BROKER_URL, transport_options=timeouts) as broker:
        broker.ensure_connection(max_retries=0)
    return OK


def _workers() -> str:
    faults = list(live_workers().values_list("fault", flat=True))
    if any(faults):
        return "refused"
    if not faults and (settings.WORKERS or settings.BROKER_URL or jobs.pending()):
        return "none"
    return "held" if jobs.standstill() == jobs.DISK_FULL else OK


def _shards() -> str:
    """A worker may report to the MetaDB and yet not hear the broker, so each is asked."""
    from search.shards.calls import Call, Patience

    ready = {state.queue for state in shard_states() if state.answers}
    call = Call("ping", [], Reports())
    call.make({shard: {} for shard in layout() if shard.queue in ready}, Patience(1, 1.5))
    return OK if len(call.answers) == len(layout()) else "partial" if call.answers else "down"


class _IndexLag:
    """The log has no times, so we note where it ends, and see how long the indexes take to get there."""

    def __init__(self) -> None:
        self._position, self._since = 0, time.monotonic()

    def __call__(self) -> str:
        if not any(_lacks_change(index, self._position) for index in all_indexes()):
            self._position, self._since = Counter.row().number, time.monotonic()
            return OK
        return "behind" if time.monotonic() - self._since > LAG_SECONDS else OK


def _reached(index: Index) -> int:
    """The log position of what searches use. A shard that has no build is for `_shards` to tell of."""
    if settings.SHARDS:
        reports, keys = Reports(), fit_keys(index)
        holdings = reports.holdings(reports.key_in_use(keys)) if keys else {}
        return min((holding.log_position for holding in holdings.values()), default=0)
    try:
        build = index.current_build()
    except IndexDamaged:
        return 0
    return build.index.log_position if build else 0


def _lacks_change(index: Index, up_to: int) -> bool:
    lacks = index.changes.filter(number__gt=_reached(index), number__lte=up_to).exists()
    return lacks and index.vectors.exists()


class _Part:
    """Looked at in a thread, since a lost host or share hangs its caller. Only one look is ever under way."""

    def __init__(self, name: str, look: Callable[[], str]) -> None:
        self._name, self._look = name, look
        self._lock, self._finished = threading.Lock(), threading.Event()
        self._finished.set()
        self._started, self._found, self._told = -FRESH_SECONDS, (OK, ""), OK

    def start(self) -> None:
        with self._lock:
            if self._finished.is_set() and time.monotonic() >= self._started + FRESH_SECONDS:
                self._started = time.monotonic()
                self._finished.clear()
                threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        try:
            self._found = self._look(), ""
        except Exception as error:
            self._found = "down", str(error).strip()
        try:
            connection.close()
        finally:
            self._finished.set()

    def state(self) -> str:
        answered = self._finished.wait(self._started + PATIENCE_SECONDS - time.monotonic())
        state, cause = self._found if answered else ("down", "It does not answer.")
        with self._lock:
            if state != self._told:
                self._told = state
                logger.warning("Health of %s: %s. %s", self._name, state, cause)
        return state


class Health:
    """The first middleware: a load balancer asks over http and by address, which the others refuse."""

    def __init__(self, respond: Callable[[HttpRequest], HttpResponse]) -> None:
        self._respond = respond
        looks: dict[str, Callable[[], str]] = {"database": _database, "media": _media, "workers": _workers}
        if settings.BROKER_URL:
            looks["broker"] = _broker
        if settings.SHARDS:
            looks["shards"] = _shards
        looks["index"] = _IndexLag()
        parts = {name: _Part(name, look) for name, look in looks.items()}
        # All web servers share the other parts, so taking one out of service for them would help nobody.
        serving = {name: parts[name] for name in ("database", "media")}
        self._parts_at = {"/health": parts, "/health/serving": serving}

    def __call__(self, request: HttpRequest) -> HttpResponse:
        parts = self._parts_at.get(request.path.removesuffix("/"))
        if parts is None:
            return self._respond(request)
        if request.method not in ("GET", "HEAD"):
            return HttpResponseNotAllowed(["GET", "HEAD"])
        for part in parts.values():
            part.start()
        states = {name: part.state() for name, part in parts.items()}
        well = set(states.values()) == {OK}
        response = JsonResponse(
            {"ok": well, **states}, status=200 if well else 503, headers={"Cache-Control": "no-store"}
        )
        vars(response)["_has_been_logged"] = True  # Or Django would log an error for each poll.
        return response
