import errno
import io
import re
import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

from segmentation.decode import (
    IMAGE_SUFFIXES,
    MAX_FILE_BYTES,
    MAX_PIXELS,
    DecodeError,
    NotAnImage,
    count_pages,
    decode,
    encode_jpeg,
)
from tests.programs import ROOT
from tests.segmentation.files import RED_CORNER, exif_with, marker, noise, png_claiming, read, saved

pytestmark = pytest.mark.filterwarnings(r"ignore:::PIL\.")  # As outside pytest, which resets the filters.

KINDS = ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "JPEG2000"]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", KINDS[:6])
def test_the_marker_is_turned_upright_once(kind, orientation):
    picture = read(saved(marker(), kind, exif=exif_with(orientation)), long_side=48)
    assert (picture.width, picture.height) == ((96, 64) if orientation < 5 else (64, 96))
    assert picture.pixels.shape == (picture.height // 2, picture.width // 2, 3)
    red = [corner for corner in set(RED_CORNER.values()) if picture.pixels[corner][0] > 128]
    assert red == [RED_CORNER[orientation]]


@pytest.mark.parametrize("mode", ["L", "I;16", "RGBA", "CMYK"])
def test_an_uncompressed_tiff_on_disk_is_turned_upright(mode, tmp_path):
    grey = marker().getchannel("R")
    grey.convert(mode).save(tmp_path / "a.tif", exif=exif_with(6))
    with (tmp_path / "a.tif").open("rb") as file:
        assert_array_equal(decode(file).pixels[..., 0], np.rot90(grey, -1))


@pytest.mark.parametrize(
    "exif",
    [
        b"Exif\0\0garbage",
        b"Exif\0\0" + bytes(64),
        exif_with(6)[:20],
        exif_with(0),
        exif_with(99),
        b"Exif\0\0II*\0\x08\0\0\0\x01\0" + struct.pack("<HHI4sI", 274, 2, 4, b"x\0\0\0", 0),
        b"Exif\0\0II*\0\x08\0\0\0\x01\0" + struct.pack("<HHIHHI", 274, 3, 2, 1, 1, 0),
    ],
)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_broken_exif_is_not_fatal(kind, exif):
    assert read(saved(marker(), kind, exif=exif)).pixels.shape == (64, 96, 3)


@pytest.mark.parametrize("kind", ["MPO", "GIF", "WEBP", "PNG"])
def test_several_frames_give_the_first(kind):
    data = saved(marker(), kind, save_all=True, append_images=[Image.new("RGB", (96, 64), "green")])
    assert count_pages(io.BytesIO(data)) == 1
    assert_allclose(read(data).pixels[8, 8], (255, 0, 0), atol=8)


def test_each_tiff_page_is_an_image_and_thumbnails_are_not():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as tiff:
        for level, thumbnail in [(10, 1), (20, 0), (30, 1), (40, 0)]:
            tiff.write(np.full((8, level), level, np.uint8), subfiletype=thumbnail)
    assert count_pages(file) == 2
    pages = [decode(file, page=page) for page in range(2)]
    assert [(page.width, page.pixels[0, 0, 0]) for page in pages] == [(20, 20), (40, 40)]
    with pytest.raises(DecodeError, match="no page 3"):
        decode(file, page=2)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lacks_only_its_end_marker_is_read_whole(options):
    data = saved(noise(), "JPEG", **options)
    assert_array_equal(read(data[:-2]).pixels, read(data).pixels)


@pytest.mark.parametrize("long_side", [448, 16])
@pytest.mark.parametrize(
    ("kind", "options"), [(kind, {}) for kind in KINDS] + [("JPEG", {"progressive": True})]
)
def test_a_file_cut_to_60_percent_fails(kind, options, long_side):
    data = saved(noise(), kind, **options)
    with pytest.raises(DecodeError, match=f"{kind} file is damaged or cut short"):
        read(data[: len(data) * 6 // 10], long_side=long_side)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"a shopping list", "not a JPEG"),
        (saved(marker(), "EPS"), "not a JPEG"),
        (b"%PDF-1.7\n", "not a JPEG"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0", "not a JPEG"),
    ],
    ids=["empty", "text", "eps", "pdf", "video"],
)
def test_other_content_is_not_an_image(data, cause):
    for reading in (count_pages, decode):
        with pytest.raises(NotAnImage, match=cause):
            reading(io.BytesIO(data))


@pytest.mark.parametrize(
    ("size", "shape"),
    [((16320, 12240), (336, 448)), ((20000, 300), (7, 448)), ((1, 3000), (448, 1)), ((1, 1), (1, 1))],
)
def test_extreme_sizes_are_shrunk_and_never_enlarged(size, shape):
    picture = read(saved(Image.new("L", size, 77), "JPEG"))
    assert ((picture.width, picture.height), picture.pixels.shape) == (size, (*shape, 3))
    assert_allclose(picture.pixels, 77, atol=1)


def test_reduced_jpeg_decoding_keeps_the_frame():
    # 1001 is no multiple of 8, so the reduced picture has padding that must not be stretched in.
    image = Image.new("L", (1001, 1001))
    image.paste(255, (900, 0, 1001, 1001))
    data = saved(image, "JPEG", quality=95)
    white = read(data, long_side=100).pixels[50, :, 0].sum() / 255
    assert white == pytest.approx(100 * 101 / 1001, abs=0.15)


def test_a_heic_gives_its_picture_and_not_its_thumbnail():
    data = saved(noise(), "HEIF", thumbnails=[64], quality=-1, chroma=444)
    expected = noise().resize((60, 36), Image.Resampling.BICUBIC)
    assert_allclose(read(data, long_side=60).pixels, expected, atol=3)


@pytest.mark.parametrize("side", [16_000, 100_000])
def test_a_header_that_claims_too_many_pixels_is_refused(side):
    with pytest.raises(DecodeError, match=f"{MAX_PIXELS:,} pixels.*RBIR_MAX_PIXELS"):
        read(png_claiming(side, side))


def test_the_pixel_limit_is_exact():
    data = saved(marker(), "PNG")
    assert read(data, max_pixels=96 * 64).width == 96
    with pytest.raises(DecodeError, match="RBIR_MAX_PIXELS"):
        read(data, max_pixels=96 * 64 - 1)


def test_content_decides_the_type_and_not_the_name(tmp_path):
    (tmp_path / "a.JPG").write_bytes(saved(marker(), "PNG"))
    with (tmp_path / "a.JPG").open("rb") as file:
        assert_array_equal(decode(file).pixels, marker())


def test_a_working_copy_carries_no_metadata():
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "secret"
    original = saved(marker(), "JPEG", exif=exif, xmp=b"<x>secret</x>", comment="secret")
    copy = encode_jpeg(read(original).pixels)
    assert (original.count(b"secret"), copy.count(b"secret")) == (3, 0)
    assert [name for name, _ in Image.open(io.BytesIO(copy)).applist] == ["APP0"]


class FailingDisk(io.BytesIO):
    """Only the first half of the file can be read."""

    def read(self, size=-1):
        data = super().read(size)
        if self.tell() > len(self.getvalue()) // 2:
            raise OSError(errno.EIO, "Input/output error")
        return data


@pytest.mark.parametrize("kind", KINDS)
def test_a_storage_fault_is_not_blamed_on_the_file(kind):
    with pytest.raises(OSError, match="Input/output error"):
        decode(FailingDisk(saved(noise(), kind)))


@pytest.mark.parametrize("kind", KINDS)
@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.dictionaries(st.integers(0, 199), st.integers(0, 255), min_size=1, max_size=4))
def test_a_damaged_header_gives_a_picture_or_a_cause(kind, damage):
    data = bytearray(saved(noise().resize((16, 16)), kind))
    for position, byte in damage.items():
        data[position % len(data)] = byte
    try:
        assert count_pages(io.BytesIO(data)) >= 1
        pixels = read(data, max_pixels=10**6).pixels
    except DecodeError as error:
        cause = str(error)
    else:
        cause = None
    assert cause.endswith(".") if cause else (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


def test_a_file_past_the_byte_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.png").open("w+b") as file:
        file.write(saved(marker(), "PNG"))
        file.truncate(MAX_FILE_BYTES + 1)  # Sparse, so it takes no room.
        with pytest.raises(DecodeError, match="larger than 8 GiB"):
            count_pages(file)


def test_the_manual_names_every_suffix():
    table = (ROOT / "docs" / "files.md").read_text().partition("## Pixels")[0]
    assert set(re.findall(r"(?<=[` ])\.\w+", table)) == IMAGE_SUFFIXES
