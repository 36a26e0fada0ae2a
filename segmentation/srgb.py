"""From whatever samples a file holds to 8-bit sRGB on white."""

import io
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import cast

import numpy as np
from PIL import ExifTags, Image, ImageChops, ImageCms, ImageFile

from segmentation.formats.reduced import Extent

_SENSOR_DEPTHS = (1, 2, 4, 6, 8, 10, 12, 14, 16)
_DEEP_COLOUR = re.compile(r"(RGB[AX]?|[RGBA]);16[BLN]")  # Pillow's names for how samples are packed.
_ZERO_IS_WHITE = 0
_BAND_PIXELS = 2**20
_GAP = 3  # Whole blocks are averaged until the image is only this many times too large.


def shrink(image: Image.Image, size: tuple[int, int], extent: Extent) -> Image.Image:
    """The `extent` of a loaded image at `size`, in 8-bit L, LA, RGB, RGBA or CMYK.

    A large image is converted band by band, so that there is never a second copy of it.
    """
    convert = _narrowing(image) if image.mode.startswith(("I", "F")) else _resamplable
    _, _, width, height = extent or (0, 0, *image.size)
    across, down = (
        max(1, int(side / wanted / _GAP)) for side, wanted in zip((width, height), size, strict=True)
    )
    if across == down == 1:
        return convert(image).resize(size, Image.Resampling.BICUBIC, extent)
    reduced = None
    for top, band in _bands(image, down):
        band = convert(band).reduce((across, down))
        reduced = reduced or Image.new(band.mode, (band.width, math.ceil(image.height / down)))
        reduced.paste(band, (0, top // down))
    assert reduced
    return reduced.resize(size, Image.Resampling.BICUBIC, (0, 0, width / across, height / down))


def _bands(image: Image.Image, multiple: int = 1) -> Iterator[tuple[int, Image.Image]]:
    rows = multiple * max(1, _BAND_PIXELS // (image.width * multiple))
    for top in range(0, image.height, rows):
        yield top, image.crop((0, top, image.width, min(top + rows, image.height)))


def _resamplable(image: Image.Image) -> Image.Image:
    mode = "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return image if image.mode == mode else image.convert(mode)


def to_srgb(image: Image.Image, profile: object, background: str = "white") -> Image.Image:
    """Turn a result of `shrink` into RGB, through the ICC profile if that is usable."""
    alpha = image.getchannel("A") if image.mode.endswith("A") else None
    colour = image.convert(image.mode[:-1]) if alpha else image
    transform = _transform(profile, colour.mode) if isinstance(profile, bytes) else None
    colour = transform.apply(colour) if transform else colour.convert("RGB")
    return Image.composite(colour, Image.new("RGB", image.size, background), alpha) if alpha else colour


@lru_cache(maxsize=8)  # A camera puts the same profile in every photo.
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:  # Cut short, or made for another colour space.
        return None


def load_deep_colour(image: ImageFile.ImageFile, reopen: Callable[[], ImageFile.ImageFile]) -> Image.Image:
    """Load an image. Of 16-bit colour Pillow keeps the high bytes, nearly black if 12 bits are in use."""
    is_deep = image.tile and all(_DEEP_COLOUR.fullmatch(_packing(tile)) for tile in image.tile)
    image.load()
    if not is_deep:
        return image
    brightest = [most for _, most in cast(tuple[tuple[int, int], ...], image.getextrema())]
    white = _white(max(brightest[:3]) << 8 | 255)
    if white == 2**16 - 1:
        return image
    low = reopen()
    low.tile = [_with_swapped_bytes(tile) for tile in low.tile]
    whites = [max(white, _white(most << 8 | 255)) for most in brightest]  # Alpha may use all 16 bits.
    high_levels, low_levels = (
        [min(255, round(level * unit * 255 / white)) for white in whites for level in range(256)]
        for unit in (256, 1)
    )
    return ImageChops.add(image.point(high_levels), low.point(low_levels))


def _packing(tile: ImageFile._Tile) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def _with_swapped_bytes(tile: ImageFile._Tile) -> ImageFile._Tile:
    packing = _packing(tile)
    is_big = packing.endswith("B") or (packing.endswith("N") and sys.byteorder == "big")
    swapped = packing[:-1] + ("L" if is_big else "B")
    return tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)


def from_floats(samples: np.ndarray) -> Image.Image:
    """An 8-bit image of (H, W) or (H, W, 3) floats."""
    black, white = _range([samples])
    return Image.fromarray(_scaled(samples, black, max(white, 1.0)))


def _white(brightest: int) -> int:
    """Files rarely say how many of their bits are used, so take the least depth that fits."""
    return next((2**bits - 1 for bits in _SENSOR_DEPTHS if brightest < 2**bits), brightest)


def _narrowing(image: Image.Image) -> Callable[[Image.Image], Image.Image]:
    """What scales any part of a deep grey image to 0..255. Pillow's own conversion clips instead."""
    black, white = _range(np.asarray(band) for _, band in _bands(image))
    white = max(white, 1.0) if image.mode == "F" else _white(int(white))
    if getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == _ZERO_IS_WHITE:
        black, white = white, black

    def narrow(part: Image.Image) -> Image.Image:
        samples = np.asarray(part)
        grey = _scaled(samples, black, white)
        if "transparency" in image.info:
            grey[samples == image.info["transparency"]] = 255
        return Image.fromarray(grey)

    return narrow


def _range(parts: Iterable[np.ndarray]) -> tuple[float, float]:
    """The least and the greatest of the finite samples and zero."""
    least = most = 0.0
    for samples in parts:
        finite = np.isfinite(samples) if samples.dtype.kind == "f" else True
        least = min(least, float(samples.min(where=finite, initial=0)))
        most = max(most, float(samples.max(where=finite, initial=0)))
    return least, most


def _scaled(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    levels = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0)
    scale = 255 / (white - black)
    levels *= scale
    levels += 0.5 - black * scale
    return levels.astype(np.uint8)
