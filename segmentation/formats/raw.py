"""Camera RAW, through the optional rawpy: the camera's own large preview, or else the sensor's data."""

import io
from importlib.util import find_spec
from typing import Any, BinaryIO

from PIL import Image, JpegImagePlugin, TiffImagePlugin

from segmentation.formats import tiff

INSTALLED = find_spec("rawpy") is not None
SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc", ".mef", ".mos"}
    | {".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
)
LARGE_PREVIEW = 1600  # Pixels of the long side.

_STARTS = (b"FUJIFILM", b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"\0MRM", b"FOVb", b"II\x1a\0\0\0HEAPCCDR")
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # The EXIF value for each of LibRaw's flips.
_SRGB_CURVE = (2.4, 12.92)


class UnknownCamera(Exception):
    pass


def is_raw(file: BinaryIO) -> bool:
    file.seek(0)
    start = file.read(16)
    if start.startswith(tuple(TiffImagePlugin.PREFIXES)):
        return start[8:].startswith((b"CR\2", b"IIII")) or tiff.is_raw(file)
    return start.startswith(_STARTS) or start[4:12] == b"ftypcrx "


class Raw:
    """A RAW file whose header has been read. Sizes and pictures are as the sensor lay, not yet upright."""

    def __init__(self, file: BinaryIO) -> None:
        import rawpy

        file.seek(0)
        try:
            self._raw: Any = rawpy.imread(file)
        except rawpy.LibRawFileUnsupportedError as error:
            raise UnknownCamera from error
        sizes = self._raw.sizes
        self.size: tuple[int, int] = sizes.width, sizes.height
        self.stored_size: tuple[int, int] = sizes.raw_width, sizes.raw_height
        self.orientation = _ORIENTATIONS[sizes.flip]

    def close(self) -> None:
        self._raw.close()

    def preview(self) -> JpegImagePlugin.JpegImageFile | None:
        """The largest embedded JPEG, not yet decoded."""
        import rawpy

        try:
            thumbnail = self._raw.extract_thumb()
            if thumbnail.format == rawpy.ThumbFormat.JPEG:
                return JpegImagePlugin.JpegImageFile(io.BytesIO(thumbnail.data))
        except (rawpy.LibRawError, NotImplementedError, SyntaxError, OSError):
            pass
        return None

    def large_preview(self) -> JpegImagePlugin.JpegImageFile | None:
        """The preview, if it can stand for the photo at every size.

        It is cropped and corrected for the lens, so regions found in it would not fit the sensor's picture.
        """
        preview = self.preview()
        if preview is None or max(preview.size) < LARGE_PREVIEW:
            return None
        is_turned = (preview.width - preview.height) * (self.size[0] - self.size[1]) < 0
        return None if is_turned else preview

    def develop(self, long_side: int) -> Image.Image:
        """At half size, each cell of the colour filter is a pixel, and nothing is interpolated."""
        half = 2 * long_side <= max(self.size)
        pixels = self._raw.postprocess(half_size=half, use_camera_wb=True, user_flip=0, gamma=_SRGB_CURVE)
        return Image.fromarray(pixels.squeeze(2) if pixels.shape[2] == 1 else pixels)

    def size_of(self, picture: Image.Image) -> tuple[int, int]:
        """The sensor's size, less what the camera cropped if it was set to another shape."""
        across, down = self.size[0] / picture.width, self.size[1] / picture.height
        if abs(across / down - 1) < 0.01:
            return self.size
        scale = max(1, min(across, down))
        return round(picture.width * scale), round(picture.height * scale)
