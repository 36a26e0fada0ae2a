import io
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from segmentation.decode import DecodeError, NotAnImage, TooManyPixels, count_pages, decode, identify
from segmentation.formats import raw
from segmentation.metadata import read_metadata
from tests.programs import ROOT
from tests.segmentation.files import RED_CORNER, dng, marker, read, saved, xmp_with

NOON = datetime(2019, 7, 14, 12, 30, tzinfo=UTC)


def large_marker(size=(1620, 1080), ground="yellow"):
    image = Image.new("RGB", size, ground)
    image.paste("red", (0, 0, size[0] // 3, size[1] // 2))
    return image


def red_corners(pixels):
    inside = pixels[2:-2, 2:-2].astype(int)
    return [c for c in set(RED_CORNER.values()) if inside[c][0] > 200 and inside[c][1] < 80]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("long_side", [48, 96])
def test_the_sensor_is_developed_and_turned_upright_once(orientation, long_side):
    picture = read(dng(marker(), orientation), long_side=long_side)
    assert (picture.width, picture.height) == ((96, 64) if orientation < 5 else (64, 96))
    assert max(picture.pixels.shape) == long_side
    assert red_corners(picture.pixels) == [RED_CORNER[orientation]]
    assert_allclose(np.median(picture.pixels, axis=(0, 1)), (0, 0, 255), atol=30)


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
@pytest.mark.parametrize("long_side", [448, 1800])
def test_a_large_preview_stands_for_the_photo_at_every_size(orientation, long_side):
    picture = read(dng(marker().resize((1800, 1200)), orientation, large_marker()), long_side=long_side)
    assert (picture.width, picture.height) == ((1800, 1200) if orientation < 5 else (1200, 1800))
    assert red_corners(picture.pixels) == [RED_CORNER[orientation]]
    assert_allclose(np.median(picture.pixels, axis=(0, 1)), (255, 255, 0), atol=3)


@pytest.mark.parametrize("size", [(640, 427), (1080, 1620)], ids=["small", "already turned"])
def test_another_preview_is_passed_over(size):
    picture = read(dng(marker(), 6, large_marker(size)))
    assert red_corners(picture.pixels) == [RED_CORNER[6]]
    assert_allclose(np.median(picture.pixels, axis=(0, 1)), (0, 0, 255), atol=30)


def test_a_photo_that_the_camera_cropped_has_the_shape_of_its_preview():
    picture = read(dng(marker().resize((1920, 1280)), preview=large_marker((1600, 900))))
    assert (picture.width, picture.height, picture.pixels.shape) == (1920, 1080, (252, 448, 3))


def test_date_and_keywords_are_read():
    packet = xmp_with("heron", "lake")
    tags = [(36867, "s", 0, "2019:07:14 12:30:00"), (700, "B", len(packet), packet)]
    metadata = read_metadata(io.BytesIO(dng(marker(), tags=tags)))
    assert (metadata.taken_at, metadata.keywords) == (NOON, ["heron", "lake"])


def test_a_date_that_only_libraw_finds_is_read():
    data = dng(marker(), preview=large_marker(), tags=[(306, "s", 0, "2019:07:14 12:30:00")])
    assert read_metadata(io.BytesIO(data)).taken_at == NOON


def test_a_raw_without_a_date_has_none():
    assert read_metadata(io.BytesIO(dng(marker(), preview=large_marker()))).taken_at is None


@pytest.mark.parametrize(
    "data",
    [
        dng(marker()),
        saved(marker(), "TIFF", tiffinfo={254: 1, 271: "Maker"}),
        b"II*\0\x10\0\0\0CR\2\0" + bytes(99),
        b"\0\0\0\x18ftypcrx " + bytes(99),
        b"FUJIFILMCCD-RAW " + bytes(99),
        b"IIRO\x08\0\0\0" + bytes(99),
    ],
    ids=["dng", "thumbnail only", "cr2", "cr3", "raf", "orf"],
)
def test_without_rawpy_a_raw_is_no_image_and_the_cause_says_what_to_do(data, monkeypatch):
    monkeypatch.setattr(raw, "INSTALLED", False)
    for reading in (count_pages, decode):
        with pytest.raises(NotAnImage, match="pip install rawpy"):
            reading(io.BytesIO(data))


def test_without_rawpy_no_raw_suffix_is_an_images():
    program = (
        "import sys; sys.modules['rawpy'] = None; from segmentation import decode, metadata; "
        "print(decode.IMAGE_SUFFIXES & (decode.RAW_SUFFIXES | {'.jpg'}) == {'.jpg'})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "True\n"


def test_a_tiff_exported_with_the_cameras_tags_is_no_raw():
    assert (
        identify(io.BytesIO(saved(marker(), "TIFF", tiffinfo={271: "Maker", 50706: b"\1\4\0\0"}))) == "TIFF"
    )


def test_a_raw_cut_short_fails_and_is_not_shown_as_its_thumbnail():
    data = dng(marker())
    with pytest.raises(DecodeError, match="RAW file is damaged"):
        read(data[: len(data) * 6 // 10])


def test_the_pixel_limit_holds():
    with pytest.raises(TooManyPixels):
        read(dng(marker()), max_pixels=96 * 64 - 1)
