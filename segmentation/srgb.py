"""From whatever samples a file holds to 8-bit sRGB on white."""

import io
from functools import lru_cache

import numpy as np
from PIL import ExifTags, Image, ImageCms, TiffImagePlugin

_SENSOR_DEPTHS = (8, 10, 12, 14, 16)


def to_eight_bits(image: Image.Image) -> Image.Image:
    """The image in a mode that can be resampled: L, LA, RGB, RGBA or CMYK."""
    if image.mode.startswith(("I", "F")):
        return _narrow(image)
    if image.mode == "RGB" and _is_deep_tiff(image):
        # Pillow has kept the high bytes, which are nearly black when only the low bits are in use.
        white = _white(max(int(np.asarray(image).max()), 1) << 8) >> 8
        return image.point([min(255, level * 255 // white) for level in range(256)] * 3)
    mode = "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return image if image.mode == mode else image.convert(mode)


def to_srgb(image: Image.Image, profile: object, background: str = "white") -> Image.Image:
    """Turn a result of `to_eight_bits` into RGB, through the ICC profile if that is usable."""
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


def _is_deep_tiff(image: Image.Image) -> bool:
    return (
        isinstance(image, TiffImagePlugin.TiffImageFile) and 16 in image.tag_v2[ExifTags.Base.BitsPerSample]
    )


def _white(brightest: int) -> int:
    """Files rarely say how many of their bits are used, so take the least depth that fits."""
    return next((2**bits - 1 for bits in _SENSOR_DEPTHS if brightest < 2**bits), brightest)


def _narrow(image: Image.Image) -> Image.Image:
    """Scale deep grey samples to 0..255. Pillow's own conversion clips them instead."""
    samples = np.asarray(image)
    levels = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0)
    black, white = min(float(levels.min()), 0.0), float(levels.max())
    white = max(white, 1.0) if image.mode == "F" else _white(int(white))
    scale = 255 / (white - black)
    levels *= scale
    levels += 0.5 - black * scale
    grey = levels.astype(np.uint8)
    if "transparency" in image.info:
        grey[samples == image.info["transparency"]] = 255
    return Image.fromarray(grey)
