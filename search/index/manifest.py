"""The manifest: the one file of an index that changes. Replacing it is the commit."""

import base64
import json
import math
import os
import re
import struct
import uuid
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from search.index.codes import MAX_DIM
from search.index.errors import IndexDamaged

NAME = "manifest"
MAGIC = b"RBIRDRF\0"
VERSION = 2
# Magic, version, CRC-32 of all that follows it, and a random stamp that is new with each commit.
HEADER = struct.Struct("<8sII16s")


@dataclass(frozen=True, eq=False)
class Manifest:
    dim: int
    dtype: str
    max_regions: int
    overflow: int
    log_position: int
    tombstones: dict[str, NDArray[np.bool_]]  # For each segment's name, which of its images are gone.


def read_header(path: Path) -> bytes:
    """The manifest's first bytes. They are the same only while the index is."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, HEADER.size)
    finally:
        os.close(descriptor)


def read_manifest(path: Path) -> tuple[bytes, Manifest]:
    """The manifest's header and its content."""
    data = path.read_bytes()
    if len(data) < HEADER.size or not data.startswith(MAGIC):
        raise IndexDamaged(f"{path} is not a manifest")
    _, version, checksum, stamp = HEADER.unpack_from(data)
    if version != VERSION:
        raise IndexDamaged(f"{path} has format version {version}, not {VERSION}")
    if zlib.crc32(stamp + data[HEADER.size :]) != checksum:
        raise IndexDamaged(f"{path} does not match its checksum")
    try:
        return data[: HEADER.size], _parse(data[HEADER.size :])
    except (ValueError, TypeError, KeyError, RecursionError, zlib.error) as error:
        raise IndexDamaged(f"{path} has a field that is missing or wrong ({error})") from error


def _parse(body: bytes) -> Manifest:
    """A good checksum shows only that this is what was written, and kernels check nothing."""
    fields = json.loads(body)
    if fields["dtype"] not in ("float32", "float16"):
        raise ValueError("dtype")
    tombstones = {}
    for segment in fields["segments"]:
        if not re.fullmatch(r"[0-9a-f]{32}\.segment", segment["name"]):
            raise ValueError("name")
        tombstones[segment["name"]] = _unpack(segment["tombstones"], _whole(segment, "images", 1, 2**28))
    return Manifest(
        _whole(fields, "dim", 1, MAX_DIM),
        fields["dtype"],
        _whole(fields, "max_regions", 1, 2**16 - 1),
        _whole(fields, "overflow", 2, math.inf),
        _whole(fields, "log_position", -math.inf, math.inf),
        tombstones,
    )


def _whole(fields: dict[str, Any], name: str, least: float, most: float) -> int:
    value = fields[name]
    if type(value) is not int or not least <= value <= most:
        raise ValueError(name)
    return value


def write_manifest(path: Path, manifest: Manifest) -> None:
    """Replace the manifest atomically and durably."""
    fields = dict(vars(manifest))
    fields["segments"] = [
        {"name": name, "images": len(gone), "tombstones": _pack(gone)}
        for name, gone in fields.pop("tombstones").items()
    ]
    stamp, body = uuid.uuid4().bytes, json.dumps(fields).encode()
    draft = path.with_suffix(".new")
    with draft.open("wb") as file:
        file.write(HEADER.pack(MAGIC, VERSION, zlib.crc32(stamp + body), stamp) + body)
        file.flush()
        os.fsync(file.fileno())
    # The rename must reach the disk after the names of new segments, and before old ones are removed.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
        draft.replace(path)
        os.fsync(folder)
    finally:
        os.close(folder)


def _pack(flags: NDArray[np.bool_]) -> str:
    return base64.b64encode(zlib.compress(np.packbits(flags).tobytes())).decode()


def _unpack(text: str, count: int) -> NDArray[np.bool_]:
    size = math.ceil(count / 8)
    packed = np.frombuffer(zlib.decompressobj().decompress(base64.b64decode(text), size + 1), np.uint8)
    if len(packed) != size:
        raise ValueError("tombstones")
    return np.unpackbits(packed, count=count).view(np.bool_)
