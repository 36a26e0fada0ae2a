"""What every feature is made of: prepare once per image, then pool once per region."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from segmentation.regions import RegionMap
from segmentation.scene import Scene

Floats = NDArray[np.float32]
# The vector of a union of disjoint regions, from their (n, size) vectors and (n,) areas.
Glue = Callable[[NDArray[np.floating], NDArray[np.number]], Floats]


@dataclass(frozen=True, eq=False)
class Feature:
    prepare: Callable[[Scene], Any]
    pool: Callable[[Any, Floats], Floats]  # What was prepared and (H, W) weights, to one vector.
    pool_regions: Callable[[Any, RegionMap], Floats]  # The same for all of a map's regions at once.
    size: int
    version: int  # Bump when output changes, so that stored vectors are made again.
    dtype: type[np.floating] = np.float32  # Precise enough to store the vectors in.
    model: str | None = None
    fine: bool = False  # Whether the model reads the fine copy.
    normalisation: Literal["whiten", "gauss", "none"] = "none"  # Applied later: vectors here are raw.
    glue: Glue | None = None
    # How alike each two dimensions are: the matrix A of the distance sqrt((q - p) A (q - p)).
    quadratic_form: NDArray[np.float64] | None = None
    # Whether near regions are of one kind, so that statistics and a second pass can learn from them.
    finds_kinds: bool = False
    # What a query's drawn part gets in place of `pool`: from its scene, and weights with a peak of 1.
    pool_closely: Callable[[Scene, Floats], Floats] | None = None
    verifies: bool = False  # Whether the first hits are checked against the parts' own pixels.

    def describe(self, scene: Scene, region_map: RegionMap) -> Floats:
        """The (R, size) vectors of all regions."""
        _check_size(scene, region_map.labels, "region map")
        return self.pool_regions(scene.prepared(self.prepare), region_map)

    def describe_part(self, scene: Scene, weights: NDArray[Any], closely: bool = False) -> Floats:
        """The (size,) vector of a query's box or soft mask, given as (H, W) weights on any scale.

        `closely` allows the feature to run its model once more, for this part alone.
        """
        _check_size(scene, weights, "mask")
        if not np.isfinite(weights).all() or weights.min() < 0:
            raise ValueError("the mask's weights must be finite and not negative")
        if not weights.any():
            raise ValueError("the mask selects no pixels")
        weights = (weights / weights.max()).astype(np.float32)
        if closely and self.pool_closely:
            return self.pool_closely(scene, weights)
        return self.pool(scene.prepared(self.prepare), weights)


def area_weighted_mean(vectors: NDArray[np.floating], areas: NDArray[np.number]) -> Floats:
    """The `glue` of any feature that is a mean over pixels."""
    return np.average(np.asarray(vectors, np.float32), axis=0, weights=areas).astype(np.float32)


def _check_size(scene: Scene, array: NDArray[Any], name: str) -> None:
    if array.shape != scene.pixels.shape[:2]:
        raise ValueError(f"the {name} has shape {array.shape}, but the image has {scene.pixels.shape[:2]}")
