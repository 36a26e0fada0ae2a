import io
import struct

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, TiffImagePlugin

from segmentation import decode as decoding
from segmentation.decode import DecodeError, count_pages, decode
from tests.segmentation.files import marker, read, saved, tiff_of_pages, with_tag
from tests.segmentation.profiles import rgb_profile

pytestmark = pytest.mark.filterwarnings(r"ignore:::PIL\.")


def level(data, page):
    return read(data, page=page).pixels[0, 0, 0]


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"bigtiff": True}])
def test_any_page_is_opened_without_those_before_it(options, monkeypatch):
    data = tiff_of_pages(range(200), **options)
    parsed, load = [], TiffImagePlugin.ImageFileDirectory_v2.load
    monkeypatch.setattr(
        TiffImagePlugin.ImageFileDirectory_v2, "load", lambda *given: parsed.append(load(*given))
    )
    assert (count_pages(io.BytesIO(data)), level(data, 199)) == (200, 199)
    assert len(parsed) < 5


@pytest.mark.parametrize("compression", ["group4", "group3", "packbits"])
def test_the_pages_of_a_bilevel_scan_on_disk_are_read(compression, tmp_path):
    first = marker().getchannel("R").convert("1")
    pages = [first, first.rotate(180)]
    first.save(tmp_path / "scan.tif", compression=compression, save_all=True, append_images=pages[1:])
    with (tmp_path / "scan.tif").open("rb") as file:
        for number, page in enumerate(pages):
            assert_array_equal(decode(file, page=number).pixels, page.convert("RGB"))


def test_a_fax_at_standard_resolution_is_not_squashed():
    picture = read(saved(Image.new("1", (204, 98)), "TIFF", dpi=(204, 98), compression="group3"))
    assert (picture.width, picture.height, picture.pixels.shape) == (204, 204, (204, 204, 3))


@pytest.mark.parametrize("bad", [0, 1])
def test_a_bad_page_spoils_no_other(bad):
    data = with_tag(tiff_of_pages([10, 20, 30]), bad, "BitsPerSample", 7)
    assert (count_pages(io.BytesIO(data)), level(data, 2)) == (3, 30)
    with pytest.raises(DecodeError, match="unknown pixel mode"):
        read(data, page=bad)


def test_the_loss_of_the_last_pages_is_told():
    data = tiff_of_pages([10, 20, 30, 40])
    data = data[: tifffile.TiffFile(io.BytesIO(data)).pages[2].offset + 5]
    assert (count_pages(io.BytesIO(data)), level(data, 1)) == (3, 20)
    with pytest.raises(DecodeError, match="cut short"):
        read(data, page=2)


def test_directories_in_a_ring_are_each_one_page():
    data = bytearray(tiff_of_pages([10, 20]))
    first, last = tifffile.TiffFile(io.BytesIO(data)).pages
    struct.pack_into("<I", data, last.offset + 2 + 12 * len(last.tags), first.offset)
    assert count_pages(io.BytesIO(data)) == 2


def test_too_many_pages_are_refused(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PAGES", 3)
    assert count_pages(io.BytesIO(tiff_of_pages(range(3)))) == 3
    with pytest.raises(DecodeError, match="more than 3 pages"):
        count_pages(io.BytesIO(tiff_of_pages(range(4))))


@pytest.mark.parametrize("thumbnail_first", [False, True])
def test_a_picture_and_its_thumbnail_one_below_the_other_are_one_page(thumbnail_first):
    images = [(np.asarray(marker()), 0), (np.zeros((8, 12, 3), np.uint8), 1)][:: -1 if thumbnail_first else 1]
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as tiff:
        tiff.write(images[0][0], subfiletype=images[0][1], subifds=1)
        tiff.write(images[1][0], subfiletype=images[1][1])
    assert count_pages(file) == 1
    assert_array_equal(decode(file).pixels, marker())


def test_a_lone_picture_that_calls_itself_reduced_is_read():
    assert_array_equal(read(saved(marker(), "TIFF", tiffinfo={254: 1})).pixels, marker())


def test_a_page_does_not_get_the_profile_of_the_one_before():
    file, brown = io.BytesIO(), np.full((8, 8, 3), (153, 102, 51), np.uint8)
    with tifffile.TiffWriter(file) as tiff:
        tiff.write(brown, iccprofile=rgb_profile(np.eye(3) * 0.9, 1.0))
        tiff.write(brown)
    assert not np.allclose(decode(file).pixels, brown, atol=10)
    assert_allclose(decode(file, page=1).pixels, brown)
