"""Rescans in the background, on demand and on a schedule. A request only marks the library's row."""

import logging
from collections.abc import Iterable
from datetime import timedelta

from django.conf import settings
from django.db.models import Q, QuerySet

from catalog import clock
from catalog.estimate import NoRoom
from catalog.importing import ask_presets, scan
from catalog.models import Library
from catalog.paths import printable
from catalog.scans import leases
from segmentation.encoder import ModelUnavailable

logger = logging.getLogger(__name__)


def ask(library: Library, presets: Iterable[str] = ()) -> None:
    """Have the library scanned soon, and these presets turned on if there is room."""
    ask_presets(library, presets)
    Library.objects.filter(pk=library.pk).update(scan_asked=True)


def _due() -> QuerySet[Library]:
    now = clock.now()
    wanted = Q(scan_asked=True) | ~Q(scan_holder="")
    if settings.RESCAN_MINUTES:
        stale = now - timedelta(minutes=settings.RESCAN_MINUTES)
        wanted |= Q(kind=Library.Kind.FOLDER, scanned_at__lte=stale)
    return Library.objects.filter(wanted, scan_free_at__lte=now)


def scan_due() -> None:
    """Scan the libraries that are asked for, were interrupted or have waited their time."""
    for library in _due().order_by("-scan_asked", "scan_free_at"):
        # A conditional UPDATE, so that one of several servers gets it.
        if holder := leases.claim(_due().filter(pk=library.pk)):
            try:
                scan(library, holder=holder)
            except (NoRoom, ModelUnavailable) as refusal:  # The Libraries page shows it too.
                logger.warning("%s is not imported. %s", printable(str(library)), refusal)
