"""Finds the pages of a TIFF, and opens any one without parsing those before it."""

import io
import struct
from collections.abc import Iterator
from numbers import Number
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin

Tag = ExifTags.Base
_THUMBNAIL_OR_MASK = 0b101  # Bits of NewSubfileType.
_RGB = 2
_SENSOR_DATA = (32803, 34892)  # Values of PhotometricInterpretation: colour filter array, linear RAW.
_INTEGERS = {3: "H", 4: "I", 13: "I", 16: "Q", 18: "Q"}
_BROKEN = (struct.error, ValueError)
_MOST_DIRECTORIES = 100_000
_MOST_SUBDIRECTORIES = 16


class _Directory:
    """The integer tags of one directory. Pillow's reader is slow, and stops at a page it cannot show."""

    def __init__(self, file: BinaryIO, layout: "_Layout", offset: int) -> None:
        self._file, self._layout, self.offset = file, layout, offset
        _seek(file, offset)
        count = layout.read(file, layout.length)[0]
        entry = struct.Struct(f"{layout.order}HH{layout.word}{struct.calcsize('=' + layout.word)}s")
        if not 0 < count < 2**16:
            raise ValueError("broken directory")
        entries = file.read(count * entry.size)
        self.entries = {tag: rest for tag, *rest in entry.iter_unpack(entries)}
        self.next = layout.read(file, layout.word)[0]

    def integers(self, tag: int) -> tuple[int, ...]:
        kind, count, value = self.entries.get(tag, (0, 0, b""))
        if kind not in _INTEGERS:
            return ()
        code = _INTEGERS[kind]
        if count * struct.calcsize("=" + code) <= len(value):
            return struct.unpack_from(f"{self._layout.order}{count}{code}", value)
        _seek(self._file, struct.unpack(self._layout.order + self._layout.word, value)[0])
        return self._layout.read(self._file, f"{min(count, _MOST_SUBDIRECTORIES)}{code}")

    def integer(self, tag: int) -> int:
        return next(iter(self.integers(tag)), 0)

    def is_picture(self) -> bool:
        return Tag.ImageWidth in self.entries and not self.integer(Tag.NewSubfileType) & _THUMBNAIL_OR_MASK

    def subdirectories(self) -> list["_Directory"]:
        try:
            return [_Directory(self._file, self._layout, offset) for offset in self.integers(Tag.SubIFDs)]
        except _BROKEN:  # Editors copy the tag and leave behind what it pointed to.
            return []


def _seek(file: BinaryIO, offset: int) -> None:
    if offset >= 2**40:  # File systems would refuse with an OSError, as if the disk were at fault.
        raise ValueError("broken directory")
    file.seek(offset)


class _Layout(NamedTuple):
    order: str
    length: str  # The struct codes of a directory's length and of an offset. BigTIFF widens both.
    word: str

    def read(self, file: BinaryIO, codes: str) -> tuple[int, ...]:
        return struct.unpack(self.order + codes, file.read(struct.calcsize(self.order + codes)))

    def header(self, first: int) -> bytes:
        version = (43, 8, 0) if self.word == "Q" else (42,)
        mark = b"II" if self.order == "<" else b"MM"
        return mark + struct.pack(f"{self.order}{len(version)}H{self.word}", *version, first)


def _read_header(file: BinaryIO) -> tuple[_Layout, int]:
    file.seek(0)
    start = file.read(4)
    layout = _Layout("<" if start[:2] == b"II" else ">", *("QQ" if b"+" in start else "HI"))
    file.seek(8 if layout.word == "Q" else 4)
    return layout, layout.read(file, layout.word)[0]


def is_raw(file: BinaryIO) -> bool:
    """Most cameras write a TIFF in which other readers see only a thumbnail or a preview."""
    try:
        first = _Directory(file, *_read_header(file))
        directories = [first, *first.subdirectories()]
        if any(d.integer(Tag.PhotometricInterpretation) in _SENSOR_DATA for d in directories):
            return True
        from_a_camera = Tag.SubIFDs in first.entries or Tag.Make in first.entries
        return from_a_camera and next(_pictures(file), None) is None
    except _BROKEN:
        return False


def page_offsets(file: BinaryIO) -> Iterator[int]:
    """Where each page's directory is. A lone directory is a page, whatever it calls itself."""
    pictures = _pictures(file)
    first = next(pictures, None)
    yield _read_header(file)[1] if first is None else first
    yield from pictures


def _pictures(file: BinaryIO) -> Iterator[int]:
    layout, offset = _read_header(file)
    seen: set[int] = set()
    while offset and offset not in seen and len(seen) < _MOST_DIRECTORIES:
        seen.add(offset)
        try:
            directory = _Directory(file, layout, offset)
            # Some scanners put the thumbnail first, and the picture below it.
            below = (
                d for d in directory.subdirectories() if d.integer(Tag.PhotometricInterpretation) == _RGB
            )
            picture = (
                directory if directory.is_picture() else next(filter(_Directory.is_picture, below), None)
            )
        except _BROKEN:
            yield offset  # So that the loss of the remaining pages is reported.
            return
        if picture:
            yield picture.offset
        offset = directory.next


class _Repointed:
    """A file with another header."""

    def __init__(self, file: BinaryIO, header: bytes) -> None:
        self._file, self._header = file, header

    def read(self, size: int = -1) -> bytes:
        start = self._file.tell()
        data = self._file.read(size)
        patch = self._header[start : start + len(data)]
        return patch + data[len(patch) :]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def starting_at(file: BinaryIO, offset: int | None = None) -> BinaryIO:
    """The file as a standard TIFF whose first directory is at `offset`, by default where it was."""
    layout, first = _read_header(file)
    file.seek(0)
    return cast(BinaryIO, _Repointed(file, layout.header(first if offset is None else offset)))


def open_page(file: BinaryIO, offset: int) -> TiffImagePlugin.TiffImageFile:
    image = TiffImagePlugin.TiffImageFile(starting_at(file, offset))
    if image.mode in ("RGB", "RGBA") and 16 in image.tag_v2.get(Tag.BitsPerSample, ()):
        # Pillow would read uncompressed 16-bit planes as if they had 8 bits.
        deep = ";16L" if image.tag_v2.prefix == b"II" else ";16B"
        image.tile = [
            tile._replace(args=(tile.args[0] + deep, *tile.args[1:]))
            if isinstance(tile.args, tuple) and len(tile.args[0]) == 1
            else tile
            for tile in image.tile
        ]
    return image


def fax_stretch(image: Image.Image) -> float:
    """How much taller than wide a pixel is: a fax at standard resolution has half as many rows."""
    dpi = image.info.get("dpi", ()) if (image.format, image.mode) == ("TIFF", "1") else ()
    across, down = map(float, dpi) if dpi and all(isinstance(n, Number) for n in dpi) else (1, 1)
    return across / down if 1.5 * down < across < 2.5 * down else 1.0


def float_size(file: BinaryIO, offset: int) -> tuple[int, int] | None:
    """The size of a page of floats that Pillow lacks a mode for: in colour, or of 16 or 64 bits."""
    page = _Directory(file, _read_header(file)[0], offset)
    samples = page.integer(Tag.SamplesPerPixel) or 1
    if page.integer(Tag.SampleFormat) != 3 or (samples, page.integer(Tag.BitsPerSample)) == (1, 32):
        return None
    return page.integer(Tag.ImageWidth), page.integer(Tag.ImageLength)


def read_floats(file: BinaryIO, offset: int) -> tuple[np.ndarray, dict[str, Any]]:
    """Such a page as (H, W) or (H, W, 3) samples, with its profile and EXIF as Pillow's `info`."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(cast(io.BytesIO, file), name="page.tif") as tiff:
        tiff.filehandle.seek(offset)
        page = tifffile.TiffPage(tiff, 0)
        planes, depth, height, width, interleaved = page.shaped
        if planes * interleaved > 4 or depth > 1:
            raise ValueError("more than four samples for each pixel")
        samples = np.moveaxis(page.asarray(squeeze=False, maxworkers=1), 0, -1).reshape(height, width, -1)
        exif = Image.Exif()
        exif[Tag.Orientation] = int(page.tags.valueof(Tag.Orientation, 1))
        info = {"icc_profile": page.iccprofile, "exif": exif.tobytes()}
    return samples[..., :3] if samples.shape[2] >= 3 else samples[..., 0], info
