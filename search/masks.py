"""The weights that a box, a polygon or a grey mask gives to each pixel of the working copy."""

import base64
import io
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from django.conf import settings
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from catalog.paths import readable, typed_path
from search.query import Part, QueryError
from segmentation.decode import DecodeError, TooManyPixels, decode
from segmentation.regions import box_weights

MAX_INLINE_PIXELS = 2**21  # A few bytes of PNG in a request could otherwise stand for gigabytes.
_SUBPIXELS = 4


def part_weights(part: Part, shape: Sequence[int]) -> NDArray[np.float32]:
    """(H, W) weights with a peak of 1. `shape` starts with height and width."""
    size = (shape[1], shape[0])
    if part.box:
        return box_weights(part.box, shape)
    drawn = _polygon(part.polygon, size) if part.polygon else _mask(part)
    shapes = drawn.width / drawn.height, size[0] / size[1]
    if min(shapes) < 0.9 and max(shapes) > 1.1:
        raise QueryError("Of the mask and the upright photo, one is portrait and the other landscape.")
    # In floating point and by area, so that the thinnest stroke survives shrinking.
    weights = np.asarray(drawn.convert("F").resize(size, Image.Resampling.BOX))
    if not weights.any():
        raise QueryError(
            "The mask is empty. Paint what you want to find; in a file, paint it white on black."
        )
    return weights / weights.max()


def _polygon(points: list[tuple[float, float]], size: tuple[int, int]) -> Image.Image:
    canvas = Image.new("L", (size[0] * _SUBPIXELS, size[1] * _SUBPIXELS))
    corners = [(x * (canvas.width - 1), y * (canvas.height - 1)) for x, y in points]
    ImageDraw.Draw(canvas).polygon(corners, fill=255)
    return canvas


def _mask(part: Part) -> Image.Image:
    name = readable(part.mask_file) if part.mask_file else "data"
    limit = MAX_INLINE_PIXELS if part.mask_file is None else settings.MAX_PIXELS
    try:
        with _open_mask(part) as file:
            return Image.fromarray(decode(file, max_pixels=limit, background="black").pixels)
    except TooManyPixels as error:
        raise QueryError(
            f"The mask has more than {limit:,} pixels. Shrink it: it is used at 448 px."
        ) from error
    except OSError as error:
        raise QueryError(f"Cannot read the mask {name}: {error.strerror}.") from error
    except (DecodeError, ValueError) as error:
        raise QueryError(f"Cannot read the mask {name}: {error}") from error


def _open_mask(part: Part) -> BinaryIO:
    if part.mask_file is not None:
        return typed_path(part.mask_file).open("rb")
    # This decoder takes both alphabets, and ignores padding that is not needed.
    return io.BytesIO(base64.urlsafe_b64decode(f"{part.mask}=="))
