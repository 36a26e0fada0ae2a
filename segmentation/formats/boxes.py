"""The boxes of JPEG 2000 and Canon's CR3 that Pillow leaves unread: profile, XMP and EXIF."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

_UUIDS = {bytes.fromhex("be7acfcb97a942e89c71999491e3afac"): "xmp", b"JpgTiffExif->JP2": "exif"}
_LARGEST = 2**21
_MOST = 1000


def read_info(file: BinaryIO) -> dict[str, bytes]:
    """What the file has of "icc_profile", "xmp" and "exif", as in Pillow's `info`."""
    info = {}
    for kind, body in _boxes(file, (b"uuid", b"jp2h")):
        if kind == b"uuid" and body[:16] in _UUIDS:
            info[_UUIDS[body[:16]]] = body[16:]
        elif kind == b"jp2h":
            for _, colour in _boxes(io.BytesIO(body), (b"colr",)):
                if colour.startswith((b"\2", b"\3")):  # The methods that give a profile.
                    info["icc_profile"] = colour[3:]
    return info


def _boxes(file: BinaryIO, wanted: tuple[bytes, ...]) -> Iterator[tuple[bytes, bytes]]:
    start, end = 0, file.seek(0, io.SEEK_END)
    for _ in range(_MOST):
        if start + 8 > end:
            return
        file.seek(start)
        length, kind = struct.unpack(">I4s", file.read(8))
        if length == 1:
            length = int.from_bytes(file.read(8))
        start += length
        if not file.tell() <= start <= end:
            return
        if kind in wanted and length <= _LARGEST:
            yield kind, file.read(start - file.tell())
