"""Who is scanning a library, and what the last scan found.

Two scans of one folder do no harm. The lease only spares the work, and shows that a scan was cut short.
"""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import timedelta

from django.db import Error
from django.db.models import QuerySet

from catalog import clock
from catalog.models import Library
from catalog.paths import readable
from catalog.renewal import renewing

logger = logging.getLogger(__name__)
LEASE = timedelta(seconds=15)


@dataclass
class Report:
    problem: str = ""  # Why the scan changed nothing.
    offline: bool = False
    found: int = 0
    new: int = 0
    changed: int = 0
    moved: int = 0
    gone: int = 0
    estimate: str = ""
    skipped: list[tuple[str, int]] = field(default_factory=list)  # By type, the commonest first.
    unreadable: list[tuple[str, str]] = field(default_factory=list)  # The first few paths, and the causes.
    more_unreadable: int = 0

    def outcome(self) -> str:
        if self.offline:
            return "the folder is not there"
        return ", ".join(
            f"{vars(self)[name]} {name}" for name in ("found", "new", "changed", "moved", "gone")
        )


def claim(libraries: QuerySet[Library]) -> str:
    """Gives the holder's name, or "" if no row matches any more."""
    holder = secrets.token_hex(16)
    # A request that comes from now on needs a scan of its own: this one may have passed the change.
    taken = libraries.update(scan_holder=holder, scan_free_at=clock.now() + LEASE, scan_asked=False)
    return holder if taken else ""


@contextmanager
def holding(library: Library, holder: str) -> Iterator[Report]:
    """Keep the lease, and store the report at the end. An interrupted scan stays due."""
    ours = Library.objects.filter(pk=library.pk, scan_holder=holder)
    report, started = Report(), time.monotonic()
    with renewing(LEASE, lambda: ours.update(scan_free_at=clock.now() + LEASE)):
        try:
            yield report
        except Error:  # It passes, so the scan is tried again when the lease has run out.
            raise
        except Exception as error:
            _finish(ours, Report(problem=readable(str(error) or repr(error))))
            raise
        _finish(ours, report)
    logger.info("Scanned %s in %.1f s: %s", library, time.monotonic() - started, report.outcome())


def _finish(ours: QuerySet[Library], report: Report) -> None:
    now = clock.now()
    ours.update(scan_holder="", scan_free_at=now, scanned_at=now, scan_report=asdict(report))
