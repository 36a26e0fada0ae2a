"""A Query in a form that outlives reindexing, which may number or draw an image's regions anew."""

import base64
import io
from collections.abc import Callable

import numpy as np
import PIL.Image

from search.masks import part_weights
from search.planning import segmenter_of
from search.query import Part, Query
from search.references import Source, source_of

SAME_SHAPE = 0.95  # The intersection over union from which today's regions are the saved ones.


def _converted(query: Query, places: list[list[int]], convert: Callable[[Source, Part], Part]) -> Query:
    query = query.model_copy(deep=True)
    for number, row in places:
        reference = query.references[number]
        reference.parts[row] = convert(source_of(reference, segmenter_of(query)), reference.parts[row])
    return query


def region_parts(query: Query) -> list[list[int]]:
    """Each [reference, part] that names regions."""
    return [
        [number, row]
        for number, reference in enumerate(query.references)
        for row, part in enumerate(reference.parts)
        if part.regions
    ]


def as_geometry(query: Query) -> Query:
    """The query with masks in place of region numbers, and free to find photos that are added later."""
    saved = _converted(query, region_parts(query), _as_mask)
    saved.filters.newest = None
    return saved


def as_regions(query: Query, places: list[list[int]]) -> Query:
    """Undo `as_geometry` for those parts, where today's regions still have the saved shape."""
    return _converted(query, places, _as_regions)


def _as_mask(source: Source, part: Part) -> Part:
    buffer = io.BytesIO()
    PIL.Image.fromarray(source.joint_weights([part]) > 0).save(buffer, "PNG", optimize=True)
    mask = base64.urlsafe_b64encode(buffer.getvalue()).decode().rstrip("=")
    return part.model_copy(update={"regions": None, "segmenter": None, "mask": mask})


def _as_regions(source: Source, part: Part) -> Part:
    labels = source.region_map.labels
    weights = part_weights(part, labels.shape)
    covered, sizes = np.bincount(labels.ravel(), weights.ravel()), np.bincount(labels.ravel())
    leaves = np.flatnonzero(2 * covered > sizes)
    shared = covered[leaves].sum()
    if shared < SAME_SHAPE * (sizes[leaves].sum() + covered.sum() - shared):
        return part
    return part.model_copy(update={"regions": leaves.tolist(), "mask": None})
