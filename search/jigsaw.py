"""Jigsaw's two phases: filter windows by their signatures, then rank them by the Image Distortion Model."""

import numpy as np

from catalog.changes import chunks
from catalog.models import Space
from search import engine
from search.builds import all_indexes, map_space, signature_index
from search.engine.threads import run_together
from search.filtering import chosen_images
from search.query import Query, QueryError, refuse_keys
from search.references import source_of
from search.results import Found, Hit, Match
from segmentation.jigsaw.idm import landing, rank
from segmentation.jigsaw.query import Roi
from segmentation.jigsaw.settings import Jigsaw, map_size

_REGION_KEYS = ("features", "combine_features", "matcher", "grouping", "method", "hints", "feedback")
# IDM's distance between unrelated areas, for each square root of a dimension. Block features share one range.
_UNRELATED = 18.0

Window = tuple[float, int, np.ndarray]  # Its distance, number and box.
Best = dict[int, Window]  # By image.


def find_windows(query: Query, jigsaw: Jigsaw) -> Found:
    refuse_keys(query, _REGION_KEYS, "only to presets with regions, not to Jigsaw")
    if any(reference.features for reference in query.references):
        raise QueryError("Jigsaw's features are part of the preset's name, as in jigsaw:ranking=hsv.")
    index, ranking_space = signature_index(jigsaw), map_space(jigsaw.block, jigsaw.ranking)
    # An index that no library asks for any more is not kept up to date.
    build = index.current_build() if index and str(index) in map(str, all_indexes()) else None
    if index is None or build is None or ranking_space is None or not len(build.index):
        name = f"jigsaw:{jigsaw}".rstrip(":")
        raise QueryError(f"No photo is searchable with {name} yet. Import with --presets {name}.")

    only, exclude = chosen_images(query, index.space, build)
    rois, bests, stats = [], [], {"images": 0, "signatures": 0, "candidates": 0}
    for reference in query.references:
        reference.refuse_conditions("Jigsaw")
        source = source_of(reference, "whole")
        roi = Roi(source.scene, source.joint_weights(reference.parts), jigsaw)
        rows = engine.nearest_rows(
            build.index,
            roi.signature,
            query.candidates,
            only=only,
            exclude=exclude,
            positions=query.range,
        )
        rois.append((roi, source.extent(reference.parts)))
        bests.append(_best_windows(roi, rows, ranking_space, query.radius))
        stats.update(images=rows.stats.images, signatures=rows.stats.rows)
        stats["candidates"] += len(rows)

    ranked = sorted((distance, image) for image, distance in _combined(query, bests).items())[: query.k]

    def matches(hit: Hit) -> list[Match]:
        return [_match(n, *rois[n], best[hit.image]) for n, best in enumerate(bests) if hit.image in best]

    hits = [Hit(image, distance, place) for place, (distance, image) in enumerate(ranked)]
    return Found(hits, matches, _UNRELATED * map_size(jigsaw.ranking) ** 0.5, len(build.index), stats)


def _best_windows(roi: Roi, rows: engine.Rows, space: Space, radius: float) -> Best:
    maps = {}
    for chunk in chunks(np.unique(rows.oids).tolist()):
        stored = space.vectors.filter(image__in=chunk).values_list("image", "data")
        maps.update({image: space.unpack_map(data) for image, data in stored})
    images = np.array(sorted(maps), np.int64)
    held = np.isin(rows.oids, images)
    oids, windows, boxes = rows.oids[held], rows.regions[held], rows.boxes[held]
    distances = rank(
        roi,
        [maps[image] for image in images.tolist()],
        np.searchsorted(images, oids),
        boxes,
        radius,
        run_together,
    )
    order = np.lexsort((windows, distances, oids))
    firsts = order[np.unique(oids[order], return_index=True)[1]]
    return {int(oids[row]): (float(distances[row]), int(windows[row]), boxes[row]) for row in firsts}


def _combined(query: Query, bests: list[Best]) -> dict[int, float]:
    """An image must be a candidate of every reference or, under "or", of one."""
    if query.combine == "or":
        images = set().union(*bests)
        return {image: min(best[image][0] for best in bests if image in best) for image in images}
    images = set(bests[0]).intersection(*bests)
    distances = np.array([[best[image][0] for image in images] for best in bests])
    weights = [reference.weight for reference in query.references]
    combined = distances.max(axis=0) if query.combine == "and" else np.average(distances, 0, weights)
    return dict(zip(images, combined.tolist(), strict=True))


def _match(reference: int, roi: Roi, extent: np.ndarray, best: Window) -> Match:
    distance, window, box = best
    frame = np.array(landing(roi, box.tolist()), float).reshape(2, 2)
    landed = (frame[0] + extent * (frame[1] - frame[0])).clip(0, 1)
    return Match(
        reference=reference,
        part=0,
        region=window,
        box=landed.ravel().tolist(),
        distance=distance,
        frame=frame.round(5).ravel().tolist(),
    )
