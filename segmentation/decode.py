"""One way from a file to pixels: upright, 8-bit, sRGB, on white."""

import errno
import io
import itertools
import struct
import warnings
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import BinaryIO, cast

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    ImageFile,
    Jpeg2KImagePlugin,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    UnidentifiedImageError,
    WebPImagePlugin,
)

from segmentation import srgb
from segmentation.formats import raw, reduced, tiff

WORKING_SIDE = 448
FINE_SIDE = 2 * WORKING_SIDE
MAX_PIXELS = 250_000_000
MAX_FILE_BYTES = 2**33
MAX_PAGES = 10_000
RAW_SUFFIXES = raw.SUFFIXES
RAW_ADVICE = "To read camera RAW files, add rawpy to RBIR's Python (pip install rawpy) and restart RBIR."
IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".mpo"}
    | {".apng", ".png", ".tif", ".tiff", ".webp", ".j2c", ".j2k", ".jp2", ".jpc", ".jpf", ".jpx"}
    | (RAW_SUFFIXES if raw.INSTALLED else set())
)

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# The allow-list. Pillow reads much more, some of it by running other programs.
_FORMATS = [
    str(reader.format)
    for reader in (
        JpegImagePlugin.JpegImageFile,
        PngImagePlugin.PngImageFile,
        TiffImagePlugin.TiffImageFile,
        WebPImagePlugin.WebPImageFile,
        GifImagePlugin.GifImageFile,
        BmpImagePlugin.BmpImageFile,
        AvifImagePlugin.AvifImageFile,
        pillow_heif.HeifImageFile,
        Jpeg2KImagePlugin.Jpeg2KImageFile,
    )
]
# Pillow warns about metadata that it skips and about sizes that `decode` judges for itself.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_HEADER_FAULTS = (UnidentifiedImageError, struct.error)
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class DecodeError(Exception):
    """The file gives no picture. The message is the cause, in a user's words."""


class NotAnImage(DecodeError):
    """The content is none of the image types that are read."""


class TooManyPixels(DecodeError):
    """The header claims more pixels than the limit."""


@dataclass(frozen=True, eq=False)
class _Loaded:
    """Pixels as a reader gave them, which may be fewer than the original's."""

    image: Image.Image
    size: tuple[int, int]  # Of the original, before it is turned.
    orientation: int  # The EXIF turn that is still to be made.
    extent: reduced.Extent = None


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: NDArray[np.uint8]  # (H, W, 3), upright sRGB.
    width: int  # Of the upright original.
    height: int


def decode(
    file: BinaryIO,
    *,
    page: int = 0,
    long_side: int = WORKING_SIDE,
    max_pixels: int = MAX_PIXELS,
    background: str = "white",
) -> Picture:
    """Read one page of a seekable file, shrunk to at most `long_side` pixels a side.

    Raises DecodeError when the content is at fault, and OSError when the storage is.
    """
    kind = identify(file)
    # Pillow's own limit is process-wide. It stays on, since some readers allocate while opening.
    Image.MAX_IMAGE_PIXELS = max(max_pixels, MAX_PIXELS)
    try:
        return _finish(_load(file, kind, page, long_side, max_pixels), long_side, background)
    except DecodeError:
        raise
    except Image.DecompressionBombError:
        raise _too_large(max_pixels) from None
    except raw.UnknownCamera:
        raise DecodeError("The RAW file is damaged, or its camera needs a newer rawpy.") from None
    except MemoryError:
        raise DecodeError("There is not enough memory to read this image.") from None
    except Exception as error:  # Readers report bad content with almost every built-in exception.
        _raise_storage_fault(error, file)
        detail = "unreadable header" if isinstance(error, _HEADER_FAULTS) else _text(error)
        raise DecodeError(f"The {kind} file is damaged or cut short ({detail}).") from error


def count_pages(file: BinaryIO) -> int:
    """How many pages to ask `decode` for. Reads only headers, and raises what `decode` does."""
    if identify(file) != "TIFF":
        return 1
    count = 0
    try:
        for _ in itertools.islice(tiff.page_offsets(file), MAX_PAGES + 1):
            count += 1
    except (OSError, struct.error) as error:  # `decode` will say what is wrong.
        _raise_storage_fault(error, file)
    if count > MAX_PAGES:
        raise DecodeError(f"The file has more than {MAX_PAGES:,} pages. Split it.")
    return max(count, 1)


def encode_jpeg(pixels: NDArray[np.uint8], quality: int = 88) -> bytes:
    """A JPEG of the pixels and nothing else: no EXIF, XMP, profile or comment."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def fit(width: int, height: int, long_side: int) -> tuple[int, int]:
    """The (width, height) of a copy that is at most `long_side` a side and never enlarged."""
    scale = min(1.0, long_side / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def identify(file: BinaryIO) -> str:
    """The type of the content: Pillow's name for it, or "RAW"."""
    size = file.seek(0, io.SEEK_END)
    if not size:
        raise NotAnImage("The file is empty.")
    file.seek(0)
    prefix = file.read(16)
    kind = next((kind for kind in _FORMATS if (accepts := Image.OPEN[kind][1]) and accepts(prefix)), None)
    if raw.is_raw(file):
        kind = "RAW"
        if not raw.INSTALLED:
            raise NotAnImage(f"The file is a camera RAW. {RAW_ADVICE}")
    if kind is None:
        raise NotAnImage("The file is not a JPEG, PNG, TIFF, WebP, GIF, BMP, AVIF, HEIC or JPEG 2000 image.")
    if size > MAX_FILE_BYTES:
        raise DecodeError(f"The file is larger than {MAX_FILE_BYTES >> 30} GiB.")
    return kind


def open_page(file: BinaryIO, kind: str, page: int) -> ImageFile.ImageFile:
    """A page of any kind but RAW, with only its header read."""
    if kind == "TIFF":
        return tiff.open_page(file, _page_offset(file, page))
    return Image.open(file, formats=_FORMATS)


def _page_offset(file: BinaryIO, page: int) -> int:
    offset = next(itertools.islice(tiff.page_offsets(file), page, None), None)
    if offset is None:
        raise DecodeError(f"The file has no page {page + 1}.")
    return offset


def _text(error: Exception) -> str:
    message = error.args[0] if error.args else ""
    if isinstance(message, bytes):  # LibRaw's. It calls the end of the data an input/output error.
        return message.decode(errors="replace").replace("Input/output error", "data is missing")
    return str(error).strip()


def _raise_storage_fault(error: Exception, file: BinaryIO) -> None:
    # EINVAL is a seek to an absurd offset, which the content asked for.
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        raise error
    # libtiff and libheif report a failed read as bad content, so see whether the file can be read.
    file.seek(0)
    while file.read(1 << 20):
        pass


def _too_large(max_pixels: int) -> DecodeError:
    return TooManyPixels(f"The image has more than {max_pixels:,} pixels. Raise RBIR_MAX_PIXELS to allow it.")


def _check_size(size: tuple[int, int], max_pixels: int) -> None:
    if size[0] * size[1] > max_pixels:
        raise _too_large(max_pixels)


def _load(file: BinaryIO, kind: str, page: int, long_side: int, max_pixels: int) -> _Loaded:
    if page and kind != "TIFF":
        raise DecodeError(f"The file has no page {page + 1}.")
    if kind == "RAW":
        with closing(raw.Raw(file)) as photo:
            return _load_raw(photo, long_side, max_pixels)
    if kind == "TIFF" and (size := tiff.float_size(file, offset := _page_offset(file, page))):
        _check_size(size, max_pixels)
        samples, info = tiff.read_floats(file, offset)
        image = srgb.from_floats(samples)
        image.info.update(info.items())
        return _Loaded(image, size, _orientation(image))

    opened = open_page(file, kind, page)
    size, extent = (opened.width, round(opened.height * tiff.fax_stretch(opened))), None
    _check_size(size, max_pixels)
    if kind == "JPEG":
        image, extent = reduced.load_jpeg(file, opened, fit(*size, long_side))
    elif kind == "JPEG2000":
        image, extent = reduced.load_jpeg2000(file, opened, fit(*size, long_side))
    else:
        image = srgb.load_deep_colour(opened, lambda: open_page(file, kind, page))
    return _Loaded(image, size, _orientation(image), extent)


def _load_raw(photo: raw.Raw, long_side: int, max_pixels: int) -> _Loaded:
    _check_size(photo.stored_size, max_pixels)
    if preview := photo.large_preview():
        _check_size(preview.size, max_pixels)
        size = photo.size_of(preview)
        with suppress(OSError):  # The sensor's data may be whole where the preview is not.
            image, extent = reduced.load_jpeg(cast(BinaryIO, preview.fp), preview, fit(*size, long_side))
            return _Loaded(image, size, photo.orientation, extent)
    image = photo.develop(long_side)
    return _Loaded(image, photo.size_of(image), photo.orientation)


def _finish(loaded: _Loaded, long_side: int, background: str) -> Picture:
    """Everything that can wait for the small copy does."""
    width, height = loaded.size
    small = srgb.shrink(loaded.image, fit(width, height, long_side), loaded.extent)
    small = srgb.to_srgb(small, loaded.image.info.get("icc_profile"), background)
    if loaded.orientation in _TURNS:
        small = small.transpose(_TURNS[loaded.orientation])
    if loaded.orientation in (5, 6, 7, 8):
        width, height = height, width
    return Picture(np.array(small), width, height)


def _orientation(image: Image.Image) -> int:
    """The EXIF turn that is still to be made. The TIFF and HEIF readers have made theirs."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Optional metadata is never fatal, however it is broken.
        return 1
