"""A search with each preset as the server starts, so that no person's waits for a model or the disk."""

import logging

from django.conf import settings
from django.db import connection

from catalog.models import Image
from catalog.spaces import indexed_presets
from search.answers import answer
from search.query import Part, Query, Reference

logger = logging.getLogger(__name__)


def rehearse() -> None:
    if settings.SHARDS:  # They may not be up yet, and that would be logged as a fault.
        return
    try:
        for image in Image.objects.visible().order_by("pk")[:1]:
            reference = Reference(image=image.pk, parts=[Part(box=[0.25, 0.25, 0.75, 0.75])])
            for preset in indexed_presets():
                _try(Query(references=[reference], preset=preset))
    finally:
        connection.close()


def _try(query: Query) -> None:
    try:
        answer(query)
    except Exception:  # A person's search will meet the same fault, and tell of it.
        logger.debug("Could not rehearse the preset %s.", query.preset, exc_info=True)
