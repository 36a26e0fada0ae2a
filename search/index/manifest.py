"""The manifest: the one file of an index that changes. Replacing it is the commit."""

import base64
import json
import os
import struct
import uuid
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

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
    fields = json.loads(data[HEADER.size :])
    tombstones = {s["name"]: _unpack(s["tombstones"], s["images"]) for s in fields.pop("segments")}
    return data[: HEADER.size], Manifest(**fields, tombstones=tombstones)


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
    packed = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    return np.unpackbits(packed, count=count).view(np.bool_)
