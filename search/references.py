"""From a reference's photo and parts to raw query vectors."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache, partial, reduce
from pathlib import Path

import numpy as np
from django.conf import settings
from django.db import connection

from catalog import models, previews
from catalog.paths import readable, typed_path
from catalog.preset_names import get_preset
from catalog.spaces import encoders, is_at_hand, region_map_of
from search import visitors
from search.masks import part_weights
from search.query import Part, QueryError, Reference
from segmentation.decode import DecodeError, decode
from segmentation.features import FEATURES
from segmentation.regions import RegionMap
from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS

logger = logging.getLogger(__name__)
PREPARED_SCENES = 16


def selection_parts(region_map: RegionMap, regions: list[int], segmenter: str | None = None) -> list[Part]:
    """Clicked regions as parts: one each, but in a tree those that touch are glued into one."""
    _leaves(region_map, regions)
    if region_map.is_tree:
        return [Part(regions=group, segmenter=segmenter) for group in region_map.touching_groups(regions)]
    return [Part(regions=[region], segmenter=segmenter) for region in dict.fromkeys(regions)]


def _leaves(region_map: RegionMap, regions: list[int]) -> list[int]:
    try:
        return region_map.leaves_of(regions)
    except ValueError as error:
        raise QueryError(f"{str(error).capitalize()}.") from error


@cache
def _segmenting(segmenter: str) -> Callable[[Scene], RegionMap]:
    """One function for each segmenter, so that a scene can remember its result."""
    return lambda scene: SEGMENTERS[segmenter].segment(scene, None)


class Source(ABC):
    """A reference's photo, with the segmenter whose regions its parts name.

    Each thing about it is worked out only if a part needs it.
    """

    image_id: int | None = None  # If it is in the collection.

    def __init__(self, segmenter: str) -> None:
        self.segmenter = segmenter

    @property
    @abstractmethod
    def scene(self) -> Scene: ...

    @property
    @abstractmethod
    def region_map(self) -> RegionMap: ...

    @abstractmethod
    def region_vectors(self, space: models.Space) -> np.ndarray: ...

    def regions_of(self, segmenter: str | None) -> RegionMap:
        """Any segmenter's regions. Those of another than our own come from the working copy, at once."""
        if segmenter and not is_at_hand(segmenter):
            raise QueryError(f"No library is indexed with the segmenter {segmenter}, so it cannot be used.")
        return self.region_map if self._is_own(segmenter) else self.scene.prepared(_segmenting(segmenter))

    def _described(self, space: models.Space) -> np.ndarray:
        """The regions' vectors, from the pixels."""
        region_map, feature = self.regions_of(space.segmenter), FEATURES[space.feature]
        vectors = SEGMENTERS[space.segmenter].describe(self.scene, region_map, feature)
        # Rounded as the MetaDB would, so that a file gives the answer of its indexed copy.
        return space.unpack(space.pack(vectors))

    def _is_own(self, segmenter: str | None) -> bool:
        return segmenter in (None, self.segmenter)

    def part_vectors(self, parts: list[Part], space: models.Space) -> np.ndarray:
        """(parts, size), for a dynamic feature."""
        parts = parts or self.everything()
        stored = self.region_vectors(space) if any(part.regions for part in parts) else np.empty(0)
        closely = len(parts) == 1  # Several parts are found better as they stand in their photo.
        return np.stack([self._part_vector(part, space, stored, closely) for part in parts])

    def static_vectors(self, parts: list[Part], space: models.Space) -> tuple[np.ndarray, np.ndarray]:
        """Each static region's vector, from what the parts cover of it, and the share that they cover."""
        if not parts:
            stored = self.region_vectors(space)
            return stored, np.ones(len(stored))
        feature, labels = FEATURES[space.feature], self.scene.prepared(_segmenting(space.segmenter)).labels
        weights = self.joint_weights(parts)
        shares = np.bincount(labels.ravel(), weights.ravel()) / np.bincount(labels.ravel())
        vectors = [
            feature.describe_part(self.scene, weights * (labels == region))
            if share
            else np.zeros(feature.size)
            for region, share in enumerate(shares)
        ]
        return np.array(vectors, np.float32), shares

    def joint_weights(self, parts: list[Part]) -> np.ndarray:
        """All the parts as one (H, W) mask. No parts means the whole photo."""
        if not parts:
            return np.ones(self.scene.pixels.shape[:2], np.float32)
        return reduce(np.maximum, map(self._weights, parts)).astype(np.float32)

    def areas(self, parts: list[Part]) -> np.ndarray:
        return np.array([self._weights(part).mean() for part in parts])

    def extent(self, parts: list[Part]) -> np.ndarray:
        """The two (x, y) corners of the box around the parts, as fractions."""
        weights = self.joint_weights(parts)
        columns, rows = (np.flatnonzero(weights.any(axis=axis)) for axis in (0, 1))
        return np.array([[columns[0], rows[0]], [columns[-1] + 1, rows[-1] + 1]]) / weights.shape[::-1]

    def everything(self) -> list[Part]:
        """What no parts means: the root of a tree, and otherwise every region."""
        regions = range(self.region_map.n_regions)
        return [Part(regions=[region]) for region in (regions[-1:] if self.region_map.is_tree else regions)]

    def _weights(self, part: Part) -> np.ndarray:
        if part.regions:
            region_map = self.regions_of(part.segmenter)
            return region_map.mask(_leaves(region_map, part.regions))
        return part_weights(part, self.scene.pixels.shape)

    def _part_vector(self, part: Part, space: models.Space, stored: np.ndarray, closely: bool) -> np.ndarray:
        feature = FEATURES[space.feature]
        if part.regions and self._is_own(part.segmenter):
            leaves = _leaves(self.region_map, part.regions)
            if (region := self.region_map.region_of(leaves)) is not None:
                return stored[region]
            if feature.glue:
                return feature.glue(stored[leaves], np.bincount(self.region_map.labels.ravel())[leaves])
        return feature.describe_part(self.scene, self._weights(part), closely)


class StoredSource(Source):
    def __init__(self, image_id: int, segmenter: str) -> None:
        super().__init__(segmenter)
        image = models.Image.objects.filter(pk=image_id).first()
        if image is None:
            raise QueryError(f"There is no image {image_id}.")
        if image.removed_at:
            raise QueryError(f"Photo {image_id} has been removed.")
        self._image, self.image_id = image, image_id

    @property
    def scene(self) -> Scene:
        try:
            return _stored_scene(self._image, self._image.content_hash)
        except previews.PreviewUnavailable as error:
            raise QueryError(str(error)) from error

    @cached_property
    def region_map(self) -> RegionMap:
        if self.segmenter == "whole":  # Jigsaw stores no map, and this one is the same for every photo.
            return self.scene.prepared(_segmenting("whole"))
        row = region_map_of(self._image, self.segmenter)
        if row is None:
            raise self._not_indexed()
        return row.unpack()

    def region_vectors(self, space: models.Space) -> np.ndarray:
        if row := self._image.vectors.filter(space=space).first():
            return space.unpack(row.data)
        versions = self._image.vectors.filter(space__segmenter=space.segmenter, space__feature=space.feature)
        if not versions.exists():
            raise self._not_indexed()
        return self._described(space)  # It has only outdated vectors so far.

    def _not_indexed(self) -> QueryError:
        return QueryError(f"{self._image} is not indexed with this preset.")


class OutsideSource(Source):
    """A photo that need not be in the collection. Its regions are those that `segment` gives."""

    def __init__(self, scene: Scene, segmenter: str) -> None:
        super().__init__(segmenter)
        self._scene = scene

    @property
    def scene(self) -> Scene:
        return self._scene

    @property
    def region_map(self) -> RegionMap:
        return self.scene.prepared(_segmenting(self.segmenter))

    def region_vectors(self, space: models.Space) -> np.ndarray:
        return self._described(space)


def source_of(reference: Reference, segmenter: str) -> Source:
    if reference.file is not None:
        return OutsideSource(_scene_of_file(reference.file), segmenter)
    if reference.visitor is not None:
        visitors.open_preview(reference.visitor).close()  # A prepared scene must not outlive the photo.
        return OutsideSource(_visitor_scene(reference.visitor), segmenter)
    assert reference.image is not None
    return StoredSource(reference.image, segmenter)


@lru_cache(PREPARED_SCENES)
def _stored_scene(image: models.Image, _content_hash: str) -> Scene:
    return Scene(previews.working_copy(image), encoders(settings.CORES), partial(_stored_fine_copy, image))


def _stored_fine_copy(image: models.Image) -> np.ndarray:
    try:
        return previews.fine_copy(image)
    except previews.PreviewUnavailable as error:
        raise QueryError(str(error)) from error


@lru_cache(PREPARED_SCENES)
def _file_scene(path: Path, _mtime_ns: int) -> Scene:
    return Scene.of(partial(_read_file, path), encoders(settings.CORES))


def _read_file(path: Path, long_side: int) -> np.ndarray:
    with _naming_faults(path), visitors.decoding, path.open("rb") as file:
        return decode(file, long_side=long_side, max_pixels=settings.MAX_PIXELS).pixels


def _scene_of_file(file: str) -> Scene:
    path = typed_path(file)
    with _naming_faults(path):
        mtime_ns = path.stat().st_mtime_ns
    return _file_scene(path, mtime_ns)


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise QueryError(f"Cannot read {readable(path)}: {error.strerror}.") from error
    except (DecodeError, ValueError) as error:
        raise QueryError(f"Cannot read {readable(path)}: {error}") from error


@lru_cache(PREPARED_SCENES)
def _visitor_scene(token: str) -> Scene:
    return Scene.of(partial(_read_visitor, token), encoders(settings.CORES))


def _read_visitor(token: str, long_side: int) -> np.ndarray:
    with visitors.open_preview(token) as file:
        return decode(file, long_side=long_side).pixels


_warmer = ThreadPoolExecutor(1, "warm-up")


def warm_up(image: models.Image, preset: str) -> None:
    """Prepare the image in the background while a person looks at it, so that a box is quick."""
    _warmer.submit(_prepare, image, preset)


def _prepare(image: models.Image, preset: str) -> None:
    try:
        for use in get_preset(preset).features:
            _stored_scene(image, image.content_hash).prepared(FEATURES[use.feature].prepare)
    except Exception:  # The search itself will meet the same fault, and tell the person.
        logger.debug("Could not prepare image %s", image.pk, exc_info=True)
    finally:
        connection.close()
