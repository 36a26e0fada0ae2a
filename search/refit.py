"""When a space's statistics are fitted again, and from which images."""

from collections.abc import Iterator

import numpy as np

from catalog.changes import chunks
from catalog.models import Counter, Space
from search import normalisation
from search.models import Statistics

SAMPLE_IMAGES = 2_000
SAMPLE_CANDIDATES = 10_000
SETTLED_IMAGES = 20_000  # Statistics from this many distinct images are not fitted again.


def fresh_statistics(space: Space, importing: bool) -> Statistics | None:
    """The space's latest statistics, fitted now if they are due. None if it never had an image."""
    latest = space.statistics.defer("arrays").order_by("pk").last()
    if latest is None or _is_outgrown(latest, importing):
        return _fit(space) or latest
    return latest


def _is_outgrown(statistics: Statistics, importing: bool) -> bool:
    """Whether the collection has doubled since the fit or, once imports end, changed by a tenth."""
    if statistics.distinct >= SETTLED_IMAGES:
        return False
    changes = statistics.space.changes.filter(number__gt=statistics.log_position).count()
    return changes >= statistics.images * (1 if importing else 0.1)


def _fit(space: Space) -> Statistics | None:
    log_position = Counter.row().number
    rows = space.vectors.filter(image__file__isnull=False)
    # Hash order is a random one that does not depend on the order of import.
    row_ids = list(rows.order_by("image__content_hash", "image__page").values_list("pk", flat=True))

    def candidates() -> Iterator[np.ndarray]:
        for chunk in chunks(row_ids[:SAMPLE_CANDIDATES]):
            data = dict(rows.filter(pk__in=chunk).values_list("pk", "data"))
            yield from (space.unpack(data[pk]) for pk in chunk if pk in data)

    sample, looked_at = normalisation.without_near_duplicates(candidates(), SAMPLE_IMAGES)
    if not sample:
        return None
    return space.statistics.create(
        log_position=log_position,
        images=len(row_ids),
        distinct=len(row_ids) * len(sample) // looked_at,
        arrays=Statistics.pack(normalisation.fit(sample)),
    )
