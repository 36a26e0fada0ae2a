"""The date taken and the keywords that a file carries in EXIF, XMP or IPTC. No pixels are decoded."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import BinaryIO
from xml.etree import ElementTree

from PIL import ExifTags, Image, IptcImagePlugin, PngImagePlugin

from segmentation.decode import identify, open_page
from segmentation.formats import boxes, tiff
from segmentation.formats.raw import Raw

MAX_XMP_BYTES = 2**21
MAX_KEYWORDS = 200
MAX_KEYWORD_LENGTH = 200

_XMP_DATES = (
    "{http://ns.adobe.com/exif/1.0/}DateTimeOriginal",
    "{http://ns.adobe.com/photoshop/1.0/}DateCreated",
    "{http://ns.adobe.com/xap/1.0/}CreateDate",
)
_XMP_KEYWORDS = (
    "{http://purl.org/dc/elements/1.1/}subject",
    "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject",
)
_IPTC_KEYWORDS, _IPTC_DATE, _IPTC_TIME = (2, 25), (2, 55), (2, 60)
# The three standards differ only in their separators. What follows the seconds is left unread.
_MOMENT = re.compile(r"(\d{4})[-:/]?(\d\d)[-:/]?(\d\d)(?:[T ](\d\d):?(\d\d)(?::?(\d\d))?)?")

_Fields = tuple[list[object], list[object]]  # Dates, the best first, and keywords, as they were found.


@dataclass(frozen=True)
class Metadata:
    taken_at: datetime | None  # What the camera's clock showed, labelled as UTC wherever that was.
    keywords: list[str]


def read_metadata(file: BinaryIO, page: int = 0) -> Metadata:
    """Never raises: readers report bad content with any exception, and a broken block spoils no other."""
    dates: list[str] = []
    keywords: list[str] = []
    with suppress(Exception):
        kind = identify(file)
        for read in _raw_readers(file) if kind == "RAW" else _readers(file, kind, page):
            with suppress(Exception):
                its_dates, its_keywords = read()
                dates += filter(_moment, _texts(its_dates))
                keywords += _texts(its_keywords)
        if kind == "RAW" and not dates:
            dates += _texts(_preview_dates(file))
    distinct = dict.fromkeys(keyword[:MAX_KEYWORD_LENGTH] for keyword in keywords)
    return Metadata(next(filter(None, map(_moment, dates)), None), list(distinct)[:MAX_KEYWORDS])


def _readers(file: BinaryIO, kind: str, page: int) -> Iterator[Callable[[], _Fields]]:
    image = open_page(file, kind, page)
    with suppress(Exception):
        if kind == "PNG":
            _read_late_chunks(file, image)
        elif kind == "JPEG2000":
            image.info.update(boxes.read_info(file).items())
    yield lambda: _exif(Image.Image.getexif(image))  # The PNG reader's own method decodes the pixels.
    yield lambda: _xmp(image.info.get("xmp"))
    yield lambda: _iptc(image)


def _raw_readers(file: BinaryIO) -> Iterator[Callable[[], _Fields]]:
    file.seek(0)
    if file.read(2) not in (b"II", b"MM"):
        yield lambda: _xmp(boxes.read_info(file).get("xmp"))
        return
    exif = Image.Exif()
    with suppress(Exception):
        exif.load_from_fp(tiff.starting_at(file))
    yield lambda: _exif(exif)
    yield lambda: _xmp(exif.get(ExifTags.Base.XMLPacket))


def _preview_dates(file: BinaryIO) -> list[object]:
    """Where the camera's preview has no EXIF, LibRaw gives it one with the date that it found."""
    with closing(Raw(file)) as photo:
        exif = preview.getexif() if (preview := photo.preview()) else Image.Exif()
    found = _texts([exif.get(ExifTags.Base.DateTime)])
    return [*_exif(exif)[0], *(date for date in found if date >= "1971")]  # Finding none, it writes 1970.


def _read_late_chunks(file: BinaryIO, image: Image.Image) -> None:
    """PNG allows metadata after the pixels, which Pillow would reach only by decoding them."""
    file.seek(8)
    stream = PngImagePlugin.PngStream(file)
    while (chunk := stream.read())[0] != b"IEND":
        kind, start, length = chunk
        if kind in (b"eXIf", b"iTXt", b"tEXt", b"zTXt") and length <= MAX_XMP_BYTES:
            stream.call(kind, start, length)
            image.info.update(stream.im_info)
        file.seek(start + length + 4, io.SEEK_SET)


def _exif(exif: Image.Exif) -> _Fields:
    details = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    dates = [details.get(ExifTags.Base.DateTimeOriginal), details.get(ExifTags.Base.DateTimeDigitized)]
    windows = details.get(ExifTags.Base.XPKeywords)
    return dates, [windows.decode("utf-16-le", "ignore").split(";")] if isinstance(windows, bytes) else []


def _xmp(packet: str | bytes | None) -> _Fields:
    if not packet or len(packet) > MAX_XMP_BYTES:
        return [], []
    text = packet if isinstance(packet, str) else packet.decode(errors="replace")
    text = text.replace("\0", "").strip()
    if "<!DOCTYPE" in text:  # XMP has none, and without one no entity can be declared.
        return [], []
    root = ElementTree.fromstring(text)
    dates: list[object] = [
        element.text if element.tag == name else element.get(name)
        for name in _XMP_DATES
        for element in root.iter()
        if element.tag == name or name in element.attrib
    ]
    subjects = (next(root.iter(name), None) for name in _XMP_KEYWORDS)
    return dates, [item.text for subject in subjects if subject is not None for item in subject.iter()]


def _iptc(image: Image.Image) -> _Fields:
    records = IptcImagePlugin.getiptcinfo(image) or {}  # type: ignore[arg-type]
    day, clock = (_texts([records.get(record)])[:1] for record in (_IPTC_DATE, _IPTC_TIME))
    return [" ".join(day + clock)] if day else [], [records.get(_IPTC_KEYWORDS)]


def _texts(values: Iterable[object]) -> list[str]:
    """Whatever in the values is text, in a form that any database stores."""
    texts = []
    for value in values:
        if isinstance(value, list | tuple):
            texts += _texts(value)
        elif isinstance(value, str | bytes):
            text = value if isinstance(value, str) else _decoded(value)
            texts.append(" ".join(re.sub(r"[\x00-\x1f\ud800-\udfff]", " ", text).split()))
    return list(filter(None, texts))


def _decoded(data: bytes) -> str:
    """IPTC's own record of its encoding is often absent or wrong. Other text is seldom valid UTF-8."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _moment(text: str) -> datetime | None:
    if not (found := _MOMENT.match(text)):
        return None
    year, month, day, hour, minute, second = map(int, found.groups("0"))
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:  # A camera whose clock was never set writes zeros.
        return None
