"""A region of interest, at the density of each window (Jigsaw 4.1, 4.3)."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import distance_transform_edt

from segmentation.jigsaw.blocks import Floats, resampled_map
from segmentation.jigsaw.core_area import core_square
from segmentation.jigsaw.settings import Jigsaw
from segmentation.jigsaw.signatures import weighted_signature
from segmentation.scene import Scene

REACH = 2  # The mask counts up to this many core areas away from its own, which bounds a query's cost.


class QueryMap(NamedTuple):
    """The query's blocks. They start `top` rows and `left` columns from the core area's corner."""

    fvm: Floats
    weights: Floats
    top: int
    left: int


class Roi:
    """A photo under an (H, W) mask. No pixel of weight zero has any effect.

    `core` is the core area, as x0, y0, x1, y1 fractions.
    """

    def __init__(self, scene: Scene, weights: NDArray[np.floating], settings: Jigsaw) -> None:
        if weights.shape != scene.pixels.shape[:2]:
            raise ValueError(f"the mask's shape is {weights.shape} and the photo's {scene.pixels.shape[:2]}")
        top, left, self._side_px = square = core_square(weights)
        self.core = square.box(*weights.shape)
        self.settings = settings
        self._maps: dict[int, QueryMap] = {}

        reach = REACH * self._side_px
        y0, x0 = max(top - reach, 0), max(left - reach, 0)
        near = np.s_[y0 : top + self._side_px + reach, x0 : left + self._side_px + reach]
        near_weights = (weights[near] / weights.max()).astype(np.float32)
        rows, columns = (np.flatnonzero(near_weights.any(axis=axis)) for axis in (1, 0))
        self._extent = (
            rows[[0, -1]] + y0 - top,
            columns[[0, -1]] + x0 - left,
        )  # From the core area's corner.
        # A block on the mask's rim may overhang the photo.
        margin = self._side_px // min(settings.sides) + 1
        self._corner = (top - y0 + margin, left - x0 + margin)
        self._weights = Image.fromarray(np.pad(near_weights, margin))
        pixels = _without_background(scene.pixels[near], near_weights)
        self._image = Image.fromarray(np.pad(pixels, [(margin, margin), (margin, margin), (0, 0)], "edge"))

    @cached_property
    def signature(self) -> Floats:
        """The core area's signature, at the density of the largest window."""
        side = max(self.settings.sides)
        core = self._resample(side, range(side), range(side), self.settings.signature)
        return weighted_signature(core.fvm, core.weights)

    def at(self, side: int) -> QueryMap:
        """The ranking features, at the density that gives the core area `side` blocks a side."""
        if side not in self.settings.sides:
            raise ValueError(f"no window is {side} blocks wide: the sides are {self.settings.sides}")
        if side not in self._maps:
            rows, columns = (
                range(first * side // self._side_px, -(-(last + 1) * side // self._side_px))
                for first, last in self._extent
            )
            self._maps[side] = self._resample(side, rows, columns, self.settings.ranking)
        return self._maps[side]

    def _resample(self, side: int, rows: range, columns: range, features: Sequence[str]) -> QueryMap:
        (y0, y1), (x0, x1) = (
            (corner + blocks.start * self._side_px / side, corner + blocks.stop * self._side_px / side)
            for corner, blocks in zip(self._corner, (rows, columns), strict=True)
        )
        box = (x0, y0, x1, y1)
        fvm = resampled_map(self._image, (len(rows), len(columns)), features, self.settings.block, box)
        weights = self._weights.resize((len(columns), len(rows)), Image.Resampling.BOX, box)
        return QueryMap(fvm, np.asarray(weights), rows.start, columns.start)


def _without_background(pixels: NDArray[np.uint8], weights: Floats) -> NDArray[np.uint8]:
    """Give each pixel outside the mask the nearest colour inside, so that the rim's blocks stay pure."""
    if weights.all():
        return pixels
    rows, columns = distance_transform_edt(weights == 0, return_distances=False, return_indices=True)
    return pixels.reshape(-1, 3).take(rows * weights.shape[1] + columns, axis=0)
