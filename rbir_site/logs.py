"""What the log says, and what it must not. It goes to standard error, one line an event."""

import logging
import platform
import re
import time
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version

from django.conf import settings
from django.http import HttpRequest, HttpResponse

logger = logging.getLogger(__name__)
LIBRARIES = ("rbir", "Django", "celery", "onnxruntime", "onnxruntime-gpu")
_SECRETS = re.compile(
    r"(?<=://)[^/\s]*(?=@)"  # A URL's user and password.
    r"|(?<=/welcome/)[\w-]+"  # The link that signs in.
    r"|(?<=rbir_)[0-9a-f]{64}"  # An API token.
    r"|(?:(?<=/dropped/)|(?<=visitors/))[0-9a-f]{32}"  # Whoever has it can see the dropped photo.
)


def _escaped(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


class Formatter(logging.Formatter):
    """Only a traceback has further lines. They are indented, so no name or request can forge an event."""

    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{self.formatTime(record)} {record.levelname} {record.name}: {record.getMessage()}"]
        # Any stranger can cause a refusal, and its traceback says nothing.
        if record.exc_info and not record.name.startswith("django.security."):
            lines += [f"    {line}" for line in self.formatException(record.exc_info).split("\n")]
        return _SECRETS.sub("***", "\n".join(map(_escaped, lines)))


def log_requests(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Without the query string, which holds what people search for."""

    def middleware(request: HttpRequest) -> HttpResponse:
        started = time.perf_counter()
        response = respond(request)
        milliseconds = 1000 * (time.perf_counter() - started)
        facts = request.META.get("REMOTE_ADDR"), request.method, request.path, response.status_code
        logger.debug("%s %s %s %d %.0f ms", *facts, milliseconds)
        return response

    return middleware


def announce(role: str) -> None:
    """The first line of a process: all that must agree between hosts."""
    if not logger.isEnabledFor(logging.INFO):
        return
    database = settings.DATABASES["default"]
    facts = {
        "python": platform.python_version(),
        **{name: _version(name) for name in LIBRARIES},
        "data": settings.DATA_DIR,
        "database": "/".join(str(database[key]) for key in ("HOST", "PORT", "NAME") if database.get(key)),
        # The password may hold any character, and Redis also takes it in the query.
        "broker": settings.BROKER_URL.rpartition("@")[2].partition("?")[0],
        "media": settings.STORAGE or settings.MEDIA_ROOT,
        "shards": settings.SHARDS,
        "workers": settings.WORKERS,
        "presets": ",".join(settings.PRESETS),
        "url": settings.NETWORK.origin,
        "public": settings.PUBLIC,
    }
    logger.info("Started %s: %s", role, " ".join(f"{k}={v}" for k, v in facts.items() if v != ""))


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:  # A checkout is no package, and a host has one of the two runtimes.
        return ""
