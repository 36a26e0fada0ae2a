"""From a reference's photo and parts to raw query vectors."""

import logging
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from django.conf import settings
from django.db import connection

from catalog import models, previews
from catalog.paths import readable
from catalog.spaces import encoders, indexed_presets
from search.query import Part, QueryError, Reference
from segmentation.decode import DecodeError, decode
from segmentation.features import FEATURES
from segmentation.presets import PRESETS
from segmentation.regions import RegionMap, box_weights
from segmentation.scene import Scene
from segmentation.segmenters import SEGMENTERS

logger = logging.getLogger(__name__)
PREPARED_SCENES = 16


def selection_parts(region_map: RegionMap, regions: list[int]) -> list[Part]:
    """Clicked regions as parts: one each, but in a tree those that touch are glued into one."""
    _leaves(region_map, regions)
    groups = (
        region_map.touching_groups(regions) if region_map.is_tree else [[r] for r in dict.fromkeys(regions)]
    )
    return [Part(regions=group) for group in groups]


def _leaves(region_map: RegionMap, regions: list[int]) -> list[int]:
    try:
        return region_map.leaves_of(regions)
    except ValueError as error:
        raise QueryError(f"{str(error).capitalize()}.") from error


class Source(ABC):
    """A reference's photo under one segmenter. Each thing about it is worked out only if a part needs it."""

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

    def part_vectors(self, parts: list[Part], space: models.Space) -> np.ndarray:
        """(parts, size). No parts means the root of a tree, and otherwise every region."""
        if not parts:
            vectors = self.region_vectors(space)
            return vectors[-1:] if self.region_map.is_tree else vectors
        by_region = self.region_vectors(space) if any(part.regions for part in parts) else None
        return np.stack([self._part_vector(part, space, by_region) for part in parts])

    def _part_vector(self, part: Part, space: models.Space, by_region: np.ndarray | None) -> np.ndarray:
        feature = FEATURES[space.feature]
        if part.box:
            return feature.describe_part(self.scene, box_weights(part.box, self.scene.pixels.shape))
        assert part.regions
        assert by_region is not None
        leaves = _leaves(self.region_map, part.regions)
        if (region := self.region_map.region_of(leaves)) is not None:
            return by_region[region]
        if feature.glue:
            return feature.glue(by_region[leaves], self.region_map.geometry()[leaves, 4])
        return feature.describe_part(self.scene, self.region_map.mask(leaves))


class StoredSource(Source):
    def __init__(self, image_id: int, segmenter: str) -> None:
        super().__init__(segmenter)
        image = models.Image.objects.filter(pk=image_id).first()
        if image is None:
            raise QueryError(f"There is no image {image_id}.")
        self._image = image

    @property
    def scene(self) -> Scene:
        try:
            return _stored_scene(self._image, self._image.content_hash)
        except previews.PreviewUnavailable as error:
            raise QueryError(str(error)) from error

    @cached_property
    def region_map(self) -> RegionMap:
        version = SEGMENTERS[self.segmenter].version
        row = self._image.region_maps.filter(segmenter=self.segmenter, version=version).first()
        if row is None:
            raise self._not_indexed()
        return row.unpack()

    def region_vectors(self, space: models.Space) -> np.ndarray:
        row = self._image.vectors.filter(space=space).first()
        if row is None:
            raise self._not_indexed()
        return space.unpack(row.data)

    def _not_indexed(self) -> QueryError:
        return QueryError(f"{self._image} is not indexed with this preset.")


class FileSource(Source):
    """A file that need not be in the collection. Its regions are those that `segment` gives."""

    def __init__(self, file: str, segmenter: str) -> None:
        super().__init__(segmenter)
        path = Path(file).expanduser()
        try:
            self._scene = _file_scene(path, path.stat().st_mtime_ns)
        except OSError as error:
            raise QueryError(f"Cannot read {readable(path)}: {error.strerror}.") from error
        except (DecodeError, ValueError) as error:
            raise QueryError(f"Cannot read {readable(path)}: {error}") from error

    @property
    def scene(self) -> Scene:
        return self._scene

    @cached_property
    def region_map(self) -> RegionMap:
        return SEGMENTERS[self.segmenter].segment(self.scene, None)

    def region_vectors(self, space: models.Space) -> np.ndarray:
        # Rounded as the MetaDB would, so that a file gives the answer of its indexed copy.
        return space.unpack(space.pack(FEATURES[space.feature].describe(self.scene, self.region_map)))


def source_of(reference: Reference, segmenter: str) -> Source:
    if reference.file is not None:
        return FileSource(reference.file, segmenter)
    assert reference.image is not None
    return StoredSource(reference.image, segmenter)


def stored_region_map(image_id: int, preset: str) -> RegionMap:
    return StoredSource(image_id, PRESETS[preset].segmenter).region_map


@lru_cache(PREPARED_SCENES)
def _stored_scene(image: models.Image, _content_hash: str) -> Scene:
    return Scene(previews.working_copy(image), encoders(settings.CORES))


@lru_cache(PREPARED_SCENES)
def _file_scene(path: Path, _mtime_ns: int) -> Scene:
    with path.open("rb") as file:
        return Scene(decode(file, max_pixels=settings.MAX_PIXELS).pixels, encoders(settings.CORES))


_warmer = ThreadPoolExecutor(1, "warm-up")


def warm_up(image: models.Image) -> None:
    """Prepare the image in the background while a person looks at it, so that a box is quick."""
    for preset in indexed_presets()[:1]:
        _warmer.submit(_prepare, image, PRESETS[preset].features)


def _prepare(image: models.Image, features: tuple[str, ...]) -> None:
    try:
        for name in features:
            _stored_scene(image, image.content_hash).prepared(FEATURES[name].prepare)
    except Exception:  # The search itself will meet the same fault, and tell the person.
        logger.debug("Could not prepare image %s", image.pk, exc_info=True)
    finally:
        connection.close()
