"""Feature vector maps: one vector for each block of an image (Jigsaw 3.1).

Every feature spans about 100 units, as Lab does, so that any of them can be combined.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from segmentation.jigsaw.dominant import dominant_colours
from segmentation.jigsaw.settings import BLOCK_FEATURE_SIZES, MAX_DOMINANT, grid_shape
from segmentation.lab import lab_planes
from segmentation.scene import Scene

Floats = NDArray[np.float32]

_LEVELS = 5  # Coarseness compares boxes of 2, 4 ... 32 pixels.


def feature_map(scene: Scene, features: Sequence[str], block: int) -> Floats:
    """The (rows, columns, size) map of the whole image, with its short side scaled to 256 pixels."""
    height, width, _ = scene.pixels.shape
    return resampled_map(Image.fromarray(scene.pixels), grid_shape(height, width, block), features, block)


def resampled_map(
    image: Image.Image,
    shape: tuple[int, int],
    features: Sequence[str],
    block: int,
    box: tuple[float, float, float, float] | None = None,
) -> Floats:
    """The map of an image, or of a box of it in pixels, stretched over `shape` blocks."""
    rows, columns = shape
    scene = Scene(np.array(image.resize((columns * block, rows * block), Image.Resampling.BILINEAR, box)))
    planes = np.concatenate([_BLOCK_FEATURES[name](scene, block) for name in features])
    return np.ascontiguousarray(planes.transpose(1, 2, 0), np.float32)


def _means(planes: NDArray[np.number], block: int) -> Floats:
    """Block means of (H, W) or (n, H, W) pixels, as (n, rows, columns)."""
    height, width = planes.shape[-2:]
    strips = planes.reshape(-1, block, width).sum(axis=1, dtype=np.float32)
    sums = np.einsum("nb->n", strips.reshape(-1, block))
    return sums.reshape(-1, height // block, width // block) / block**2


def _by_block(planes: Floats, block: int) -> Floats:
    """(n, H, W) pixels as (rows, columns, n, block * block)."""
    n, height, width = planes.shape
    cut = planes.reshape(n, height // block, block, width // block, block).transpose(1, 3, 0, 2, 4)
    return np.ascontiguousarray(cut).reshape(height // block, width // block, n, -1)


def _grey(scene: Scene) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(scene.pixels).convert("L"))


def _hsv_planes(scene: Scene) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(scene.pixels).convert("HSV")).transpose(2, 0, 1)


def _intensity(scene: Scene, block: int) -> Floats:
    return _means(scene.prepared(_grey), block) / 2.55


def _rgb(scene: Scene, block: int) -> Floats:
    return _means(scene.pixels.transpose(2, 0, 1), block) / 2.55


def _lab(scene: Scene, block: int) -> Floats:
    return _means(scene.prepared(lab_planes), block)


def _hue(scene: Scene, block: int) -> Floats:
    """The mean point on a circle of radius 50. A grey has no hue, and lies at the centre."""
    hue, saturation, _ = scene.prepared(_hsv_planes)
    angle = hue * np.float32(2 * np.pi / 255)
    return 50 * _means(np.stack([np.cos(angle), np.sin(angle)]) * (saturation > 0), block)


def _hsv(scene: Scene, block: int) -> Floats:
    return np.concatenate([_hue(scene, block), _means(scene.prepared(_hsv_planes)[1:], block) / 2.55])


def _chromaticity(scene: Scene, block: int) -> Floats:
    """Red's and green's percentages of the three channels. Black counts as a grey."""
    planes = scene.pixels.transpose(2, 0, 1).astype(np.float32, order="C") + np.float32(1e-3)
    return 100 * _means(planes[:2] / planes.sum(axis=0), block)


def _fuzzy_histogram(scene: Scene, block: int) -> Floats:
    """Percentages by grey. A pixel shares its weight between the two nearest bins."""
    n_bins = BLOCK_FEATURE_SIZES["fuzzy_histogram"]
    position = scene.prepared(_grey) * np.float32((n_bins - 1) / 255)
    return 100 * np.concatenate([_means(np.maximum(1 - abs(position - n), 0), block) for n in range(n_bins)])


def _coarseness(scene: Scene, block: int) -> Floats:
    """The mean level at which the boxes on opposite sides of a pixel differ most. Ties go to the coarser."""
    grey = scene.prepared(_grey)
    height, width = grey.shape
    margin = 1 << _LEVELS
    sums = np.pad(grey, margin, "reflect").astype(np.int32)  # Of the box with its top left corner here.
    most, best = np.zeros(grey.shape, np.int32), np.zeros(grey.shape, np.uint8)
    for level in range(_LEVELS):
        half = 1 << level
        sums = sums[half:] + sums[:-half]
        sums = sums[:, half:] + sums[:, :-half]
        before, centred = margin - 2 * half, margin - half
        left, right, above, below = (
            sums[row : row + height, column : column + width]
            for row, column in ((centred, before), (centred, margin), (before, centred), (margin, centred))
        )
        difference = np.maximum(abs(left - right), abs(above - below)) << 2 * (_LEVELS - 1 - level)
        best[difference >= most] = level
        np.maximum(most, difference, out=most)
    return _means(best, block) * (100 / (_LEVELS - 1))


def _contrast(scene: Scene, block: int) -> Floats:
    """``deviation / kurtosis ** 0.25``, which is greatest for half black and half white."""
    grey = _by_block(scene.prepared(_grey)[None].astype(np.float32), block)[:, :, 0]
    squares = np.square(grey - grey.mean(axis=-1, keepdims=True))
    fourth_moment = np.maximum(np.square(squares).mean(axis=-1), 1e-12)
    return (squares.mean(axis=-1) / fourth_moment**0.25)[None] * (100 / 127.5)


def _directionality(scene: Scene, block: int) -> Floats:
    """How well the gradients' angles agree. They are doubled, so that both sides of a line count alike."""
    dy, dx = np.gradient(scene.prepared(_grey).astype(np.float32))
    xx, yy, xy = _means(np.stack([dx * dx, dy * dy, dx * dy]), block)
    # The 1 keeps the steps of a nearly flat block from counting as a direction.
    return 100 * (np.hypot(xx - yy, 2 * xy) / (xx + yy + 1))[None]


def _dominant(n_colours: int, scene: Scene, block: int) -> Floats:
    return dominant_colours(_by_block(scene.prepared(lab_planes), block), n_colours)


_BLOCK_FEATURES: dict[str, Callable[[Scene, int], Floats]] = {
    "intensity": _intensity,
    "hue": _hue,
    "rgb": _rgb,
    "lab": _lab,
    "hsv": _hsv,
    "chromaticity": _chromaticity,
    "fuzzy_histogram": _fuzzy_histogram,
    "coarseness": _coarseness,
    "contrast": _contrast,
    "directionality": _directionality,
    **{f"dominant{n}": partial(_dominant, n) for n in range(1, MAX_DOMINANT + 1)},
}
