import io
import struct
import zlib
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageFile

from segmentation.metadata import MAX_KEYWORD_LENGTH, MAX_KEYWORDS, MAX_XMP_BYTES, Metadata, read_metadata
from tests.segmentation.embedding import exif, iptc, xmp

EVENING = datetime(2021, 6, 5, 23, 30, 7, tzinfo=UTC)
TAKEN = exif("2021:06:05 23:30:07")


def saved(kind="JPEG", **options):
    file = io.BytesIO()
    Image.new("RGB", (32, 32), "blue").save(file, kind, **options)
    return file


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF", "HEIF", "TIFF"])
def test_exif_gives_the_date_and_xmp_the_keywords(kind):
    packet = xmp("Caf\xe9", "R&amp;D", created="1999-01-01")
    options = {"exif": TAKEN, "xmp": packet}
    if kind == "TIFF":
        details = {ExifTags.Base.DateTimeOriginal: "2021:06:05 23:30:07"}
        options = {"tiffinfo": {ExifTags.Base.XMLPacket: packet, ExifTags.IFD.Exif: details}}
    assert read_metadata(saved(kind, **options)) == Metadata(EVENING, ["Caf\xe9", "R&D"])


def test_metadata_after_the_pixels_of_a_png_is_read_without_decoding_them(monkeypatch):
    data = saved("PNG", exif=TAKEN).getvalue()
    chunk = b"iTXtXML:com.adobe.xmp\0\0\0\0\0" + xmp("late")
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    monkeypatch.delattr(ImageFile.ImageFile, "load_prepare")
    assert read_metadata(io.BytesIO(data[:-12] + chunk + data[-12:])) == Metadata(EVENING, ["late"])


def test_iptc_is_read_in_either_encoding():
    words = [(25, "東京".encode()), (25, b"caf\xe9"), (25, b"a\0b"), (25, b""), (25, b"caf\xc3\xa9")]
    file = saved(extra=iptc(*words, (55, b"20210605"), (60, b"233007-0800")))
    assert read_metadata(file) == Metadata(EVENING, ["東京", "caf\xe9", "a b"])


def test_windows_keywords_are_read():
    block = Image.Exif()
    block[ExifTags.Base.XPKeywords] = "sea;sky\0".encode("utf-16-le")
    assert read_metadata(saved(exif=block)).keywords == ["sea", "sky"]


@pytest.mark.parametrize(
    "taken", ["0000:00:00 00:00:00", "    :  :     :  :  ", "\0\0", "2021:13:01", (1, 2)]
)
def test_a_date_that_is_none_gives_way_to_the_next_and_zones_are_ignored(taken):
    assert read_metadata(saved(exif=exif(taken))).taken_at is None
    file = saved(exif=exif(taken), xmp=xmp(created="2021-06-05T23:30:07.25-08:00"))
    assert read_metadata(file).taken_at == EVENING


@pytest.mark.parametrize(
    "packet",
    [
        b'<!DOCTYPE x [<!ENTITY a "grown">]>' + xmp("&a;"),
        ('<!DOCTYPE x [<!ENTITY a "grown">]>' + xmp("&a;").decode()).encode("utf-16-le"),
        xmp("cut")[:-40],
        b"<a>" * 200_000 + b"</a>" * 200_000,
        xmp("x" * MAX_XMP_BYTES),
    ],
    ids=["entities", "entities in UTF-16", "cut short", "deep", "huge"],
)
def test_bad_xmp_spoils_nothing_else(packet):
    assert read_metadata(saved("WEBP", exif=TAKEN, xmp=packet)) == Metadata(EVENING, [])


def test_keywords_are_bounded():
    keywords = read_metadata(saved("WEBP", xmp=xmp("x" * 5000, *range(5000)))).keywords
    assert (len(keywords), len(keywords[0])) == (MAX_KEYWORDS, MAX_KEYWORD_LENGTH)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(20, 650), st.integers(0, 255), max_size=6))
def test_damage_leaves_only_text_that_can_be_stored(damage):
    data = bytearray(saved(exif=TAKEN, xmp=xmp("one", "two"), extra=iptc((25, b"three"))).getvalue())
    for place, value in damage.items():
        data[place] = value
    assert b"\0" not in "".join(read_metadata(io.BytesIO(data)).keywords).encode()
