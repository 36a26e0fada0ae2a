"""Segmenters by name. Each divides a scene into regions, the same way on every run."""

from collections.abc import Callable
from dataclasses import dataclass

from segmentation.regions import RegionMap
from segmentation.scene import Scene
from segmentation.segmenters import tree


@dataclass(frozen=True)
class Segmenter:
    segment: Callable[[Scene, int | None], RegionMap]  # Given the wanted number of leaves, or None.
    version: int  # Bump when output changes, so that stored maps are made again.
    model: str | None = None


SEGMENTERS = {
    "tree": Segmenter(tree.segment, version=1, model=tree.MODEL),
}
