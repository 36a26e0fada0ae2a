"""REE1.0, the run-length form of a region map (thesis 4.3.2).

The ASCII magic, then pairs of (int32 little-endian run length, uint8 region) in row-major order, then
int32 -1. Width and height are stored beside it.
"""

import numpy as np
from numpy.typing import NDArray

MAX_MAP_PIXELS = 2**24  # Maps are of working copies. A few bytes of runs could otherwise stand for gigabytes.
_MAGIC = b"REE1.0"
_END = (-1).to_bytes(4, "little", signed=True)
_RUN = np.dtype([("length", "<i4"), ("region", "u1")])


def encode(labels: NDArray[np.uint8]) -> bytes:
    return _MAGIC + _runs(labels).tobytes() + _END


def decode(data: bytes, width: int, height: int) -> NDArray[np.uint8]:
    """The (height, width) labels. Raises ValueError unless the data is exactly such a map."""
    if data[: len(_MAGIC)] != _MAGIC:
        raise ValueError("not a REE1.0 region map")
    body = data[len(_MAGIC) : -len(_END)]
    if data[-len(_END) :] != _END or len(body) % _RUN.itemsize:
        raise ValueError("the region map is cut short")
    if width * height > MAX_MAP_PIXELS:
        raise ValueError(f"a region map has at most {MAX_MAP_PIXELS:,} pixels, not {width}x{height}")
    runs = np.frombuffer(body, _RUN)
    lengths = runs["length"].astype(np.int64)
    if min(width, height) < 1 or (lengths < 1).any() or int(lengths.sum()) != width * height:
        raise ValueError(f"the region map's runs do not fill {width}x{height} pixels")
    return np.repeat(runs["region"], lengths).reshape(height, width)


def runs_text(labels: NDArray[np.uint8]) -> str:
    """The same pairs for the canvas: ``length,region,length,region...``."""
    return ",".join(f"{length},{region}" for length, region in _runs(labels).tolist())


def _runs(labels: NDArray[np.uint8]) -> NDArray[np.void]:
    flat = labels.ravel()
    if flat.min() < 0 or flat.max() > 255:
        raise ValueError("REE1.0 holds regions 0 to 255")
    starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
    runs = np.empty(len(starts), _RUN)
    runs["length"] = np.diff(starts, append=flat.size)
    runs["region"] = flat[starts]
    return runs
