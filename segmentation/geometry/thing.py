"""What is looked for: the pixels under a part of a reference photo, prepared once for all hits."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from segmentation.geometry import alignment, keypoints
from segmentation.geometry.keypoints import Keypoints
from segmentation.geometry.pyramid import Grey, Pyramid, pyramid, smooth

# A photo is described at three sizes only, so the thing is described at all the sizes between.
_LARGEST_SIDE_PX, _SMALLEST_SIDE_PX, _ZOOM_STEP = 128, 14, 2**0.25
_LARGEST_ZOOM = 2**0.5
_POINTS_A_ZOOM = 40
_CONTEXT_PX = 12  # A descriptor reaches this far.
_COARSE_SAMPLES, _FINE_SAMPLES = 16, 40  # Along the side of a square thing.
# Unrelated things align this well by chance, and the fewer samples they have, the better.
_LEAST_CHANCE, _CHANCE_OF_ONE_SAMPLE = 0.4, 15


class Thing:
    """Its own frame has the centre of its box at 0, and gives that box an area of 4."""

    def __init__(self, grey: NDArray[np.uint8], weights: NDArray[np.floating]) -> None:
        """`weights` are of the same shape as `grey`, at most 1 and not all 0."""
        self._weights = weights
        columns, rows = (np.flatnonzero(weights.any(axis=axis)) for axis in (0, 1))
        self._box = int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
        left, top, right, bottom = self._box
        self._centre = complex(left + right - 1, top + bottom - 1) / 2
        self._unit_px = math.sqrt((right - left) * (bottom - top)) / 2
        self.pose = alignment.similarity(self._unit_px, self._centre)

        levels, image = pyramid(grey.astype(np.float32)), Image.fromarray(grey)
        self.coarse, self.fine = (self._template(levels, side) for side in (_COARSE_SAMPLES, _FINE_SAMPLES))
        self.chance = max(_LEAST_CHANCE, _CHANCE_OF_ONE_SAMPLE / math.sqrt(1 + self.fine.weights.sum()))

        side_px = min(_LARGEST_SIDE_PX, _LARGEST_ZOOM * 2 * self._unit_px)
        steps = max(int(math.log(side_px / _SMALLEST_SIDE_PX, _ZOOM_STEP)), 0)
        zooms = side_px / (2 * self._unit_px) / _ZOOM_STEP ** np.arange(steps + 1)
        self.keypoints = keypoints.joined([self._keypoints(image, zoom) for zoom in zooms.tolist()])

    @property
    def is_distinct(self) -> bool:
        """False for what is too small or too plain to be told from other things."""
        return self.chance < 1 and len(self.keypoints.points) > 0

    def _under(self, points: NDArray[np.complexfloating]) -> Grey:
        height, width = self._weights.shape
        rows, columns = np.rint(points.imag).astype(int), np.rint(points.real).astype(int)
        return self._weights[rows.clip(0, height - 1), columns.clip(0, width - 1)].astype(np.float32)

    def _template(self, levels: Pyramid, samples: int) -> alignment.Template:
        left, top, right, bottom = self._box
        step_px = max(2 * self._unit_px / samples, 1)
        counts = [max(int(side / step_px), 2) for side in (right - left, bottom - top)]
        xs, ys = ((np.arange(count) - (count - 1) / 2) * step_px / self._unit_px for count in counts)
        weights = self._under(self._centre + self._unit_px * (xs + 1j * ys[:, None]))
        # The rim counts less: it is where another background shows.
        weights *= smooth(smooth(np.pad(weights, 4)))[4:-4, 4:-4] ** 2
        return alignment.template(levels, self.pose, xs, ys, weights)

    def _keypoints(self, image: Image.Image, zoom: float) -> Keypoints:
        around = np.add(self._box, np.array([-1, -1, 1, 1]) * _CONTEXT_PX / zoom).clip(0, image.size * 2)
        sides = around[2:] - around[:2]
        size = np.rint(sides * zoom).astype(int).clip(1)
        zoomed = image.resize(tuple(size), Image.Resampling.BILINEAR, tuple(around))
        level = smooth(np.asarray(zoomed, np.float32))
        points = keypoints.corners(level)
        x, y = (around[:2] - 0.5 + (np.column_stack([points.real, points.imag]) + 0.5) * sides / size).T
        places = x + 1j * y
        kept = np.flatnonzero(self._under(places) > 0.25)[:_POINTS_A_ZOOM]
        directions, descriptors = keypoints.describe(level, points[kept])
        unit = self._unit_px
        return Keypoints((places[kept] - self._centre) / unit, directions / (zoom * unit), descriptors)
