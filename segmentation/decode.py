"""One way from a file to pixels: upright, 8-bit, sRGB, on white."""

import errno
import io
import itertools
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    UnidentifiedImageError,
    WebPImagePlugin,
)

from segmentation.srgb import to_eight_bits, to_srgb

WORKING_SIDE = 448
MAX_PIXELS = 250_000_000
IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".mpo", ".png"}
    | {".tif", ".tiff", ".webp"}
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
    )
]
# Pillow warns about metadata that it skips and about sizes that `decode` judges for itself.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_THUMBNAIL_OR_MASK = 0b101  # Bits of a TIFF directory's NewSubfileType.
_END_OF_IMAGE = b"\xff\xd9"


class DecodeError(Exception):
    """The file gives no picture. The message is the cause, in a user's words."""


class NotAnImage(DecodeError):
    """The content is none of the image types that are read."""


class TooManyPixels(DecodeError):
    """The header claims more pixels than the limit."""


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
    kind = _identify(file)
    # Pillow's own limit is process-wide. It stays on, since some readers allocate while opening.
    Image.MAX_IMAGE_PIXELS = max(max_pixels, MAX_PIXELS)
    try:
        return _decode(file, page, long_side, max_pixels, background)
    except DecodeError:
        raise
    except Image.DecompressionBombError:
        raise _too_large(max_pixels) from None
    except MemoryError:
        raise DecodeError("There is not enough memory to read this image.") from None
    except Exception as error:  # Readers report bad content with almost every built-in exception.
        _raise_storage_fault(error, file)
        detail = "unreadable header" if isinstance(error, UnidentifiedImageError) else str(error).strip()
        raise DecodeError(f"The {kind} file is damaged or cut short ({detail}).") from error


def count_pages(file: BinaryIO) -> int:
    """How many pages to ask `decode` for: at least one, so that it can say what is wrong with a file."""
    file.seek(0)
    if not file.read(4).startswith(tuple(TiffImagePlugin.PREFIXES)):
        return 1
    file.seek(0)
    count = 0
    try:
        for _ in _tiff_pages(TiffImagePlugin.TiffImageFile(file)):
            count += 1
    except Exception as error:  # The pages before a damaged directory are still good.
        _raise_storage_fault(error, file)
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


def _identify(file: BinaryIO) -> str:
    file.seek(0)
    prefix = file.read(16)
    if not prefix:
        raise NotAnImage("The file is empty.")
    if prefix.startswith(b"II*\0") and prefix[8:10] == b"CR":
        raise NotAnImage("Camera RAW files are not read.")
    for kind in _FORMATS:
        _, accepts = Image.OPEN[kind]
        if accepts and accepts(prefix):
            return kind
    raise NotAnImage("The file is not a JPEG, PNG, TIFF, WebP, GIF, BMP, AVIF or HEIC image.")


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


def _decode(file: BinaryIO, page: int, long_side: int, max_pixels: int, background: str) -> Picture:
    image = open_page(file, page)
    width, height = image.size
    if width * height > max_pixels:
        raise _too_large(max_pixels)
    size = fit(width, height, long_side)

    box = None
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        try:
            box = _load_reduced(image, size)
        except OSError as error:
            if error.errno:
                raise
            image = Image.open(_with_lost_ending(file, image), formats=["JPEG"])
            box = _load_reduced(image, size)
    image.load()

    # Everything that can wait for the small copy does.
    small = to_eight_bits(image).resize(size, Image.Resampling.BICUBIC, box, reducing_gap=3.0)
    small = to_srgb(small, image.info.get("icc_profile"), background)
    orientation = _orientation(image)
    if orientation in _TURNS:
        small = small.transpose(_TURNS[orientation])
    if orientation in (5, 6, 7, 8):
        width, height = height, width
    return Picture(np.array(small), width, height)


def open_page(file: BinaryIO, page: int) -> Image.Image:
    image = Image.open(file, formats=_FORMATS)
    pages = _tiff_pages(image) if isinstance(image, TiffImagePlugin.TiffImageFile) else [0]
    if next(itertools.islice(pages, page, None), None) is not None:
        return image
    if page == 0:
        raise NotAnImage("The file holds only a thumbnail that can be read, as camera RAW files do.")
    raise DecodeError(f"The file has no page {page + 1}.")


def _tiff_pages(image: TiffImagePlugin.TiffImageFile) -> Iterator[int]:
    """Seek to each frame that is a page in turn, and give its number."""
    for frame in itertools.count():
        try:
            image.seek(frame)
        except EOFError:
            return
        if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _THUMBNAIL_OR_MASK:
            yield frame


def _load_reduced(jpeg: Image.Image, size: tuple[int, int]) -> tuple[float, float, float, float] | None:
    """Decode at down to an eighth of the size. Gives the picture's extent in the rounded-up result."""
    reduced = jpeg.draft(None, size)
    jpeg.load()
    return reduced[1] if reduced else None


def _with_lost_ending(file: BinaryIO, jpeg: Image.Image) -> BinaryIO:
    """The JPEG in a form that decodes if it lacks only its end marker, and fails if it lacks more.

    Simply adding the marker would make the decoder paint whatever is missing grey.
    """
    file.seek(0)
    data = file.read()
    if not jpeg.info.get("progressive"):
        return io.BytesIO(data + bytes(16))  # As far as the decoder looks ahead, and no further.

    # A progressive decoder waits for the marker. If nothing else is lost, filler before it changes nothing.
    checksums = {
        zlib.crc32(Image.open(io.BytesIO(data + filler * 64 + _END_OF_IMAGE), formats=["JPEG"]).tobytes())
        for filler in (b"\x00", b"\xa5")
    }
    return io.BytesIO(data + _END_OF_IMAGE if len(checksums) == 1 else data)


def _orientation(image: Image.Image) -> int:
    """The EXIF turn that is still to be made. The TIFF and HEIF readers have made theirs."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Optional metadata is never fatal, however it is broken.
        return 1
