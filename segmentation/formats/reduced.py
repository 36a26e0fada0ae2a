"""JPEG and JPEG 2000 can be decoded at a fraction of their size, for a fraction of the time and memory."""

import io
import zlib
from typing import BinaryIO

from PIL import Image, Jpeg2KImagePlugin

from segmentation.formats import boxes

# The picture's extent in the result, whose size is rounded up.
Extent = tuple[float, float, float, float] | None
_END_OF_IMAGE = b"\xff\xd9"
_USUAL_LEVELS = 5


def load_jpeg(file: BinaryIO, jpeg: Image.Image, size: tuple[int, int]) -> tuple[Image.Image, Extent]:
    """Decode at down to an eighth of the size, and no smaller than `size`."""
    try:
        return _draft(jpeg, size)
    except OSError as error:
        if error.errno:
            raise
        return _draft(Image.open(_with_lost_ending(file, jpeg), formats=["JPEG"]), size)


def _draft(jpeg: Image.Image, size: tuple[int, int]) -> tuple[Image.Image, Extent]:
    reduced = jpeg.draft(None, size)
    jpeg.load()
    return jpeg, reduced[1] if reduced else None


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


def load_jpeg2000(file: BinaryIO, image: Image.Image, size: tuple[int, int]) -> tuple[Image.Image, Extent]:
    """Decode only the wavelet levels that `size` needs."""
    width, height = image.size
    info = boxes.read_info(file)
    # The levels of a palette's indices are no colours.
    spare = 1 if image.mode.startswith("P") else max(1, min(width // size[0], height // size[1]))
    level = min(spare.bit_length() - 1, _USUAL_LEVELS)
    while True:
        file.seek(0)
        reduced, step = Jpeg2KImagePlugin.Jpeg2KImageFile(file), 2**level
        reduced.reduce = level
        # The codec rounds the reduced size up. Pillow rounds it to the nearest, and fails if they differ.
        reduced._size = width + -width % step, height + -height % step
        try:
            reduced.load()
        except OSError as error:  # The file may have fewer levels, which Pillow does not tell.
            if error.errno or level == 0:
                raise
            level -= 1
        else:
            reduced.info.update(info.items())
            return reduced, (0, 0, width / step, height / step)
