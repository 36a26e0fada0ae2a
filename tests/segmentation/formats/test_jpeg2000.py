import io
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from segmentation.formats import reduced
from segmentation.metadata import read_metadata
from tests.segmentation.files import RED_CORNER, exif_with, marker, read, saved, xmp_with
from tests.segmentation.profiles import rgb_profile


def box(kind, body):
    return struct.pack(">I4s", 8 + len(body), kind) + body


@pytest.mark.parametrize("no_jp2", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "I;16"])
def test_container_and_bare_codestream_are_read(mode, no_jp2):
    image = (marker().convert("L") if mode == "I;16" else marker()).convert(mode)
    assert_array_equal(read(saved(image, "JPEG2000", no_jp2=no_jp2)).pixels, image.convert("RGB"))


@pytest.mark.parametrize(
    ("options", "width"), [({}, 126), ({"tile_size": (256, 256)}, 126), ({"num_resolutions": 2}, 501)]
)
def test_only_the_levels_that_are_needed_are_decoded_and_the_frame_is_kept(options, width):
    image = Image.new("L", (1001, 999))
    image.paste(255, (900, 0, 1001, 999))
    file = io.BytesIO(saved(image, "JPEG2000", **options))
    assert reduced.load_jpeg2000(file, Image.open(file), (100, 100))[0].width == width
    picture = read(file.getvalue(), long_side=100)
    assert (picture.width, picture.height) == (1001, 999)
    assert picture.pixels[50, :, 0].sum() / 255 == pytest.approx(100 * 101 / 1001, abs=0.5)


def test_the_profile_is_applied_as_in_a_png():
    image, profile = Image.new("RGB", (16, 16), (153, 102, 51)), rgb_profile(np.eye(3) * 0.9, 1.0)
    data = saved(image, "JPEG2000")
    start = data.index(b"jp2h") - 4
    stop = start + int.from_bytes(data[start : start + 4])
    header = box(b"jp2h", data[start + 8 : data.index(b"colr") - 4] + box(b"colr", b"\2\0\0" + profile))
    expected = read(saved(image, "PNG", icc_profile=profile)).pixels
    assert not np.allclose(expected, image, atol=10)
    assert_allclose(read(data[:start] + header + data[stop:]).pixels, expected)


def test_xmp_and_exif_are_read():
    data = saved(marker(), "JPEG2000")
    data += box(b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + xmp_with("map"))
    data += box(b"uuid", b"JpgTiffExif->JP2" + exif_with(6)[6:])
    assert read_metadata(io.BytesIO(data)).keywords == ["map"]
    pixels = read(data).pixels
    assert (pixels.shape, pixels[RED_CORNER[6]].tolist()) == ((96, 64, 3), [255, 0, 0])
