"""Query vectors for an outdated space. The code that made it is gone, so stored vectors stand in."""

import numpy as np

from catalog import models
from catalog.spaces import is_current
from search import dispatch
from search.generations import Generation, Uncovered
from search.query import Part
from search.references import Source
from segmentation.features import FEATURES
from segmentation.regions import RegionMap
from segmentation.scene import Scene


class StandIn(Source):
    """A source as outdated spaces see it.

    A photo that has vectors there gives those of the regions that fit each part best. Any other photo
    crosses a bridge: the region nearest to the part in today's space, among the photos that are in both.
    """

    def __init__(self, source: Source, generation: Generation) -> None:
        super().__init__(source.segmenter)
        self._source, self._generation = source, generation
        self.image_id = source.image_id
        self.gaps: list[float] = []  # From each bridged part to its stand-in, in mean distances.

    @property
    def scene(self) -> Scene:
        return self._source.scene

    @property
    def region_map(self) -> RegionMap:
        return self._source.region_map

    def region_vectors(self, space: models.Space) -> np.ndarray:
        return self._source.region_vectors(space)

    def part_vectors(self, parts: list[Part], space: models.Space) -> np.ndarray:
        if is_current(space):
            return self._source.part_vectors(parts, space)
        parts = parts or self.everything()
        if own := _stored(self.image_id, space):
            return np.stack([_best_fit(self.joint_weights([part]), *own, space) for part in parts])
        bridge = self._generation.bridge(space)
        vectors = []
        for vector in bridge.build.normalisation.apply(self._source.part_vectors(parts, bridge.space)):
            image, region = self._nearest(vector, space)
            new_map, _ = _required(image, bridge.space)
            vectors.append(_best_fit(new_map.mask([region]), *_required(image, space), space))
        return np.stack(vectors)

    def static_vectors(self, parts: list[Part], space: models.Space) -> tuple[np.ndarray, np.ndarray]:
        if is_current(space):
            return self._source.static_vectors(parts, space)
        own = _stored(self.image_id, space)
        if own is None:
            bridge = self._generation.bridge(space)
            [vector] = bridge.build.normalisation.apply(self._source.static_vectors(parts, bridge.space)[0])
            own = _required(self._nearest(vector, space)[0], space)
        region_map, vectors = own
        if not parts:
            return vectors, np.ones(len(vectors))
        covered, sizes = _cover(self.joint_weights(parts), region_map)
        return vectors, covered / sizes

    def _nearest(self, vector: np.ndarray, space: models.Space) -> tuple[int, int]:
        """The image and the region in today's space that stand in for a vector of it."""
        today, build, only = self._generation.bridge(space)
        query = vector.astype(today.dtype)
        rows = dispatch.nearest_rows(build.index, query, 1, metric="l2", only=only)
        if not len(rows):
            raise Uncovered
        self.gaps.append(float(rows.distances[0]) / build.normalisation.mean_distance())
        return int(rows.oids[0]), int(rows.regions[0])


def _stored(image: int | None, space: models.Space) -> tuple[RegionMap, np.ndarray] | None:
    if image is None:
        return None
    maps = models.RegionMap.objects.filter(segmenter=space.segmenter, version=space.segmenter_version)
    region_map, vectors = maps.filter(image=image).first(), space.vectors.filter(image=image).first()
    return (region_map.unpack(), space.unpack(vectors.data)) if region_map and vectors else None


def _required(image: int, space: models.Space) -> tuple[RegionMap, np.ndarray]:
    if stored := _stored(image, space):
        return stored
    raise Uncovered  # They have just been deleted.


def _cover(weights: np.ndarray, region_map: RegionMap) -> tuple[np.ndarray, np.ndarray]:
    """How much of each leaf the weights cover, and its size, in pixels."""
    labels, leaves = region_map.labels_at(*weights.shape).ravel(), region_map.n_leaves
    return np.bincount(labels, weights.ravel(), leaves), np.bincount(labels, minlength=leaves).clip(1)


def _best_fit(
    weights: np.ndarray, region_map: RegionMap, vectors: np.ndarray, space: models.Space
) -> np.ndarray:
    """The vector of the region, or of the glued leaves, with the greatest intersection over union."""
    covered, sizes = _cover(weights, region_map)
    leaves = np.flatnonzero(2 * covered > sizes)
    shared = np.append(region_map.sum_leaves(covered), covered[leaves].sum())
    areas = np.append(region_map.sum_leaves(sizes), sizes[leaves].sum())
    fits = shared / (areas + covered.sum() - shared)
    feature = FEATURES[space.feature]
    if feature.glue and feature.size == space.size and fits[-1] > fits[:-1].max() + 1e-6:
        return feature.glue(vectors[leaves], sizes[leaves])
    return vectors[fits[:-1].argmax()]
