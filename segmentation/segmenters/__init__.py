"""Segmenters by name. Each divides a scene into regions, the same way on every run."""

import importlib
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from segmentation.features.feature import Feature, Floats
from segmentation.regions import MAX_LEAVES, RegionMap
from segmentation.scene import Scene
from segmentation.sight import FINE, LARGE, USUAL, Sight


@dataclass(frozen=True)
class Segmenter:
    module: str  # Has ``segment(scene, n_leaves)``. Imported on first use, as numba takes a while to load.
    version: int  # Bump when output changes, so that stored maps are made again.
    sight: Sight | None = None  # If it needs a model. The module's ``segment`` then takes this too.
    leaves: int | None = None  # How many, unless a count is asked for. None leaves that to the module.
    static_regions: int | None = None  # How many, if they are the same in every image and need no matching.
    # If set, the module has ``memberships(scene, region_map)``: each pixel's (L, H, W) share in each leaf.
    fuzzy: bool = False

    @property
    def model(self) -> str | None:
        return self.sight.model if self.sight else None

    @property
    def fine(self) -> bool:
        return bool(self.sight and self.sight.fine)

    def _code(self) -> ModuleType:
        return importlib.import_module(f"{__name__}.{self.module}")

    def segment(self, scene: Scene, n_leaves: int | None) -> RegionMap:
        """`n_leaves` is how many regions are wanted. None leaves that to the segmenter."""
        if n_leaves is not None and not 1 <= n_leaves <= MAX_LEAVES:
            raise ValueError(f"the number of regions must be 1 to {MAX_LEAVES}, not {n_leaves}")
        segment, n_leaves = self._code().segment, n_leaves or self.leaves
        return segment(scene, n_leaves, self.sight) if self.sight else segment(scene, n_leaves)

    def describe(self, scene: Scene, region_map: RegionMap, feature: Feature) -> Floats:
        """The feature's (regions, size) vectors. In a fuzzy region every pixel has a say (thesis 7.1)."""
        if not self.fuzzy:
            return feature.describe(scene, region_map)
        memberships = scene.prepared(_Memberships(self._code(), region_map))
        return np.stack([feature.describe_part(scene, weights) for weights in memberships])


@dataclass(frozen=True)
class _Memberships:
    """Equal for the same map, so that a scene prepares its memberships once for all features."""

    code: ModuleType
    region_map: RegionMap

    def __call__(self, scene: Scene) -> Floats:
        return self.code.memberships(scene, self.region_map)


SEGMENTERS = {
    "tree": Segmenter("tree", version=1, sight=USUAL, leaves=16),
    "tree-large": Segmenter("tree", version=1, sight=LARGE, leaves=32),
    "tree-fine": Segmenter("tree", version=1, sight=FINE, leaves=64),
    "jseg": Segmenter("jseg", version=1),
    "kmeans": Segmenter("kmeans", version=1),
    "kmeans-fuzzy": Segmenter("kmeans", version=1, fuzzy=True),
    "felzenszwalb": Segmenter("felzenszwalb", version=1),
    "static": Segmenter("static", version=1, static_regions=5),
    "whole": Segmenter("whole", version=1, static_regions=1),
}
