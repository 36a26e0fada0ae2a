"""When an index's statistics are fitted again, and from which images."""

import hashlib
from typing import Any

import numpy as np

from catalog.changes import changing
from catalog.chunks import chunks
from catalog.models import Counter, Space
from catalog.spaces import is_outdated
from search import normalisation
from search.builds import Index
from search.engine import quadratic_transform
from search.models import Statistics
from segmentation.features import FEATURES
from segmentation.fingerprint import first_of_each_kind
from segmentation.jigsaw import settings as jigsaw
from segmentation.segmenters import SEGMENTERS

SAMPLE_IMAGES = 2_000
SAMPLE_CANDIDATES = 10_000
SMALL_IMAGES = 500  # Up to here a rebuild costs so little that every change gets one.
SETTLED_IMAGES = 20_000  # Statistics from this many distinct images are not fitted again.
SIGNATURE_FACTOR = 14  # A mean and a deviation for each of a window's seven regions.
NEAR_DUPLICATE_CORRELATION = 0.95


def fresh_statistics(index: Index, importing: bool) -> Statistics | None:
    """The index's latest statistics, fitted now if they are due. None if it never had an image."""
    latest = index.statistics.last()
    if index.jigsaw:
        return _unnormalised(index, latest)
    # An outdated space only shrinks, and keeps the statistics of when it was whole.
    if latest is None or (not is_outdated(index.space) and _is_due(latest, importing)):
        return _fit(index, latest, importing) or latest
    return latest


def _is_due(statistics: Statistics, importing: bool) -> bool:
    """Fits in mid-import fall by chance, so none of them outlives the import."""
    if statistics.provisional and not importing:
        return True
    if statistics.distinct >= SETTLED_IMAGES:
        return False
    changes = statistics.space.changes.filter(number__gt=statistics.log_position).count()
    if importing:
        return changes >= statistics.images
    return changes >= (1 if statistics.images <= SMALL_IMAGES else statistics.images / 10)


def _unnormalised(index: Index, latest: Statistics | None) -> Statistics | None:
    """Signatures are compared as they are, so this row only names the build, and the code that made it."""
    if (latest and can_follow(index, latest)) or not index.space.vectors.exists():
        return latest
    fitted = normalisation.fit([np.zeros((1, SIGNATURE_FACTOR * index.space.size), np.float32)], "none")
    return _store(index, latest, fitted, log_position=0, images=0, distinct=0, source=_signature_source())


def _signature_source() -> str:
    return f"signatures {jigsaw.MAP_VERSION}"


def can_follow(index: Index, statistics: Statistics) -> bool:
    """Jigsaw's build is replaced only when signatures change, and must get none of the new kind."""
    return not index.jigsaw or statistics.source == _signature_source()


def _store(
    index: Index, latest: Statistics | None, fitted: normalisation.Normalisation, **facts: Any
) -> Statistics | None:
    """Of two hosts that fit at once, the first wins."""
    arrays = Statistics.pack(fitted)
    with changing():
        if index.statistics.last() == latest:
            index.space.statistics.create(variant=index.variant, arrays=arrays, **facts)
        return index.statistics.last()


def _sample(space: Space) -> tuple[list[bytes | memoryview], int, int]:
    """Packed vectors, chosen by content alone. Also how many images there are, and how many distinct ones."""
    rows = space.vectors.filter(image__file__isnull=False)
    # Hash order is a random one that does not depend on the order of import.
    in_order = rows.order_by("image__content_hash", "image__page")
    candidates = list(in_order.values_list("pk", "image__fingerprint")[:SAMPLE_CANDIDATES])
    # A burst or a time-lapse would otherwise teach the statistics that its one scene is the world.
    firsts = first_of_each_kind([bytes(mark) for _, mark in candidates], NEAR_DUPLICATE_CORRELATION)
    distinct = [candidates[place][0] for place in np.unique(firsts)]
    sample = [
        data
        for chunk in chunks(distinct[:SAMPLE_IMAGES])
        for data in in_order.filter(pk__in=chunk).values_list("data", flat=True)
    ]
    images = rows.count()
    return sample, images, images * len(distinct) // max(len(candidates), 1)


def _fit(index: Index, latest: Statistics | None, importing: bool) -> Statistics | None:
    space, log_position = index.space, Counter.row().number
    sample, images, distinct = _sample(space)
    if not sample:
        return None
    feature = FEATURES[space.feature]
    # In mid-import, the early fits last too short a time to be worth the search for neighbours.
    is_lasting = not importing or len(sample) == SAMPLE_IMAGES
    is_enough = len(sample) >= normalisation.LEAST_IMAGES_FOR_NEIGHBOURS
    by_neighbours = feature.finds_kinds and not space.is_static and is_lasting and is_enough
    digest = hashlib.sha256(bytes([by_neighbours]))
    for data in sample:
        digest.update(data)
    facts = {
        "log_position": log_position,
        "images": images,
        "distinct": distinct,
        "provisional": importing or Counter.row().number != log_position,
        "source": digest.hexdigest(),
    }
    if latest and latest.source == facts["source"]:  # The same sample, so the build in use stays.
        index.statistics.filter(pk=latest.pk).update(**facts)
        return latest
    form = feature.quadratic_form if index.quadratic else None
    fitted = normalisation.fit(
        [space.unpack(data) for data in sample],
        feature.normalisation,
        then=None if form is None else quadratic_transform(form),
        static_regions=SEGMENTERS[space.segmenter].static_regions or 0,
        by_neighbours=by_neighbours,
    )
    return _store(index, latest, fitted, **facts)
