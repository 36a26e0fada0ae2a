"""When an index's statistics are fitted again, and from which images."""

import numpy as np

from catalog.changes import chunks
from catalog.models import Counter
from search import normalisation
from search.builds import Index
from search.engine import quadratic_transform
from search.models import Statistics
from segmentation.features import FEATURES
from segmentation.fingerprint import first_of_each_kind
from segmentation.segmenters import SEGMENTERS

SAMPLE_IMAGES = 2_000
SAMPLE_CANDIDATES = 10_000
SETTLED_IMAGES = 20_000  # Statistics from this many distinct images are not fitted again.
SIGNATURE_FACTOR = 14  # A mean and a deviation for each of a window's seven regions.
NEAR_DUPLICATE_CORRELATION = 0.95


def fresh_statistics(index: Index, importing: bool) -> Statistics | None:
    """The index's latest statistics, fitted now if they are due. None if it never had an image."""
    latest = index.statistics.last()
    if index.jigsaw:
        return latest or _unnormalised(index)
    if latest is None or _is_outgrown(latest, importing):
        return _fit(index) or latest
    return latest


def _is_outgrown(statistics: Statistics, importing: bool) -> bool:
    """Whether the collection has doubled since the fit or, once imports end, changed by a tenth."""
    if statistics.distinct >= SETTLED_IMAGES:
        return False
    changes = statistics.space.changes.filter(number__gt=statistics.log_position).count()
    return changes >= statistics.images * (1 if importing else 0.1)


def _unnormalised(index: Index) -> Statistics:
    """Signatures are compared as they are, so this row only names the build."""
    fitted = normalisation.fit([np.zeros((1, SIGNATURE_FACTOR * index.space.size), np.float32)], "none")
    return index.space.statistics.create(
        variant=index.variant, log_position=0, images=0, distinct=0, arrays=Statistics.pack(fitted)
    )


def _fit(index: Index) -> Statistics | None:
    space, log_position = index.space, Counter.row().number
    rows = space.vectors.filter(image__file__isnull=False)
    # Hash order is a random one that does not depend on the order of import.
    in_order = rows.order_by("image__content_hash", "image__page")
    candidates = list(in_order.values_list("pk", "image__fingerprint")[:SAMPLE_CANDIDATES])
    # A burst or a time-lapse would otherwise teach the statistics that its one scene is the world.
    firsts = first_of_each_kind([bytes(mark) for _, mark in candidates], NEAR_DUPLICATE_CORRELATION)
    distinct = [candidates[place][0] for place in np.unique(firsts)]
    sample = [
        space.unpack(data)
        for chunk in chunks(distinct[:SAMPLE_IMAGES])
        for data in in_order.filter(pk__in=chunk).values_list("data", flat=True)
    ]
    if not sample:
        return None
    feature, images = FEATURES[space.feature], rows.count()
    form = feature.quadratic_form if index.quadratic else None
    fitted = normalisation.fit(
        sample,
        feature.normalisation,
        then=None if form is None else quadratic_transform(form),
        static_regions=SEGMENTERS[space.segmenter].static_regions or 0,
        smooth=feature.smooths_drawn_parts and not space.is_static,
    )
    return space.statistics.create(
        variant=index.variant,
        log_position=log_position,
        images=images,
        distinct=images * len(distinct) // len(candidates),
        arrays=Statistics.pack(fitted),
    )
