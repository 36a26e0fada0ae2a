"""Jigsaw's two phases: filter windows by their signatures, then rank them by the Image Distortion Model."""

from functools import partial

import numpy as np

from catalog.chunks import chunks
from catalog.models import Space
from catalog.spaces import BLOCKS, map_feature, versions_of
from search import dispatch, engine
from search.builds import Build, all_indexes, signature_indexes
from search.engine.threads import run_together
from search.filtering import chosen_images
from search.generations import Generation, Uncovered, search_all, searchable
from search.index import Entry
from search.query import Part, Query, QueryError, Reference, refuse_keys
from search.references import Source, source_of
from search.results import Found, Hit, Match
from segmentation.jigsaw.idm import landing, rank
from segmentation.jigsaw.query import QueryMap, Roi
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
    # An index that no library asks for any more is not kept up to date.
    kept = set(map(str, all_indexes()))
    spaces = versions_of(BLOCKS, map_feature(jigsaw.block, jigsaw.ranking))
    rankings = {space.feature_version: space for space in spaces}
    indexes = [index for index in signature_indexes(jigsaw) if index.space.feature_version in rankings]
    versions = searchable([index for index in indexes if str(index) in kept])
    if not versions:
        name = f"jigsaw:{jigsaw}".rstrip(":")
        raise QueryError(f"No photo is searchable with {name} yet. Import with --presets {name}.")
    for reference in query.references:
        reference.refuse_conditions("Jigsaw")
    return search_all({jigsaw: versions}, partial(_find, query, rankings))


class _StoredRoi(Roi):
    """A region of interest in an outdated version, from the photo's stored windows and map.

    Of its pixels, only the mask has a say.
    """

    def __init__(
        self, source: Source, parts: list[Part], jigsaw: Jigsaw, entry: Entry, fvm: np.ndarray
    ) -> None:
        super().__init__(source.scene, source.joint_weights(parts), jigsaw)
        self._fvm = fvm
        self.signature = entry.vectors[np.abs(entry.geometry[:, :4] - self.core).sum(axis=1).argmin()]

    def at(self, side: int) -> QueryMap:
        query, (x0, y0, x1, y1) = super().at(side), self.core
        (height, width), (rows, columns) = query.weights.shape, self._fvm.shape[:2]
        ys = y0 + (query.top + np.arange(height) + 0.5) / side * (y1 - y0)
        xs = x0 + (query.left + np.arange(width) + 0.5) / side * (x1 - x0)
        blocks = self._fvm.take((ys * rows).astype(int), 0, mode="clip")
        return query._replace(fvm=blocks.take((xs * columns).astype(int), 1, mode="clip"))


def _stored_roi(
    source: Source, parts: list[Part], jigsaw: Jigsaw, build: Build, ranking: Space
) -> Roi | None:
    if source.image_id is None or ranking.size != map_size(jigsaw.ranking):
        return None
    entry = dispatch.entries(build.index, [source.image_id]).get(source.image_id)
    row = ranking.vectors.filter(image=source.image_id).first()
    return _StoredRoi(source, parts, jigsaw, entry, ranking.unpack_map(row.data)) if entry and row else None


def _bridged_roi(
    roi: Roi, query: Query, rankings: dict[int, Space], generation: Generation[Jigsaw]
) -> tuple[Roi, float]:
    """The best window in today's version, among the photos that are in both, and its distance."""
    space, build = generation.versions[roi.settings]
    bridge = generation.bridge(space)
    rows = dispatch.nearest_rows(bridge.build.index, roi.signature, query.candidates, only=bridge.only)
    if best := _best_windows(roi, rows, rankings[bridge.space.feature_version], query.radius):
        image = min(best, key=lambda image: best[image][0])
        distance, _, box = best[image]
        source, window = source_of(Reference(image=image), "whole"), Part(box=box.tolist())
        if stored := _stored_roi(source, [window], roi.settings, build, rankings[space.feature_version]):
            return stored, distance
    raise Uncovered


def _find(query: Query, rankings: dict[int, Space], generation: Generation[Jigsaw]) -> Found:
    [(jigsaw, (space, build))] = generation.versions.items()
    ranking = rankings[space.feature_version]
    only, exclude = chosen_images(query, space, build)
    rois, bests, gaps, stats = [], [], [], {"images": 0, "signatures": 0, "candidates": 0}
    for reference in query.references:
        source = source_of(reference, "whole")
        roi = compared = Roi(source.scene, source.joint_weights(reference.parts), jigsaw)
        if generation.is_outdated:
            stored = _stored_roi(source, reference.parts, jigsaw, build, ranking)
            compared, gap = (stored, 0.0) if stored else _bridged_roi(roi, query, rankings, generation)
            gaps.append(gap)
        rows = dispatch.nearest_rows(
            build.index,
            compared.signature,
            query.candidates,
            only=only,
            exclude=exclude + generation.answered,
            positions=query.range,
        )
        rois.append((roi, source.extent(reference.parts)))
        bests.append(_best_windows(compared, rows, ranking, query.radius))
        stats.update(images=rows.stats.images, signatures=rows.stats.rows)
        stats["candidates"] += len(rows)

    ranked = sorted((distance, image) for image, distance in _combined(query, bests).items())[: query.k]

    def matches(hit: Hit) -> list[Match]:
        return [_match(n, *rois[n], best[hit.image]) for n, best in enumerate(bests) if hit.image in best]

    hits = [Hit(image, distance, place) for place, (distance, image) in enumerate(ranked)]
    unrelated = _UNRELATED * map_size(jigsaw.ranking) ** 0.5
    return Found(hits, matches, unrelated, stats, float(np.mean(gaps or [0])) / unrelated)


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
