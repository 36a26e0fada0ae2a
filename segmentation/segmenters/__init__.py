"""Segmenters by name. Each divides a scene into regions, the same way on every run."""

import importlib
from dataclasses import dataclass

from segmentation.regions import RegionMap
from segmentation.scene import Scene


@dataclass(frozen=True)
class Segmenter:
    module: str  # Has ``segment(scene, n_leaves)``. Imported on first use, as numba takes a while to load.
    version: int  # Bump when output changes, so that stored maps are made again.
    model: str | None = None
    static_regions: int | None = None  # How many, if they are the same in every image and need no matching.

    def segment(self, scene: Scene, n_leaves: int | None) -> RegionMap:
        """`n_leaves` is how many regions are wanted. None leaves that to the segmenter."""
        return importlib.import_module(f"{__name__}.{self.module}").segment(scene, n_leaves)


SEGMENTERS = {
    "tree": Segmenter("tree", version=1, model="dinov2-small"),
    "static": Segmenter("static", version=1, static_regions=5),
    "whole": Segmenter("whole", version=1, static_regions=1),
}
