"""Small ICC profiles, written out by hand."""

import itertools
import struct

import numpy as np

D50 = (0.9642, 1.0, 0.8249)


def _xyz(values):
    return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(value * 65536) for value in values))


def _profile(kind, tags):
    offset, table, body = 132 + 12 * len(tags), b"", b""
    for name, data in tags.items():
        table += struct.pack(">4sII", name, offset + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    header = struct.pack(">I4xI12s12x4s28x", offset + len(body), 0x02100000, kind, b"acsp") + _xyz(D50)[8:]
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


def rgb_profile(primaries, gamma):
    """`primaries` has the XYZ of red, green and blue under D50 as its rows."""
    curve = b"curv\0\0\0\0" + struct.pack(">IH", 1, round(gamma * 256))
    tags = {b"wtpt": _xyz(D50)}
    for channel, primary in zip((b"r", b"g", b"b"), primaries, strict=True):
        tags |= {channel + b"XYZ": _xyz(primary), channel + b"TRC": curve}
    return _profile(b"mntrRGB XYZ ", tags)


def cmyk_profile_with_red_cyan():
    """A press whose cyan ink is sRGB's red, which no conversion would guess without the profile."""
    black, white, red = (0, 128, 128), (255, 128, 128), (138, 128 + 81, 128 + 70)
    corners = [
        black if key else red if cyan else white for cyan, _, _, key in itertools.product((0, 1), repeat=4)
    ]
    ramp = bytes(range(256))
    matrix = (np.eye(3) * 65536).astype(">i4").tobytes()
    table = b"mft1\0\0\0\0\4\3\2\0" + matrix + ramp * 4 + np.array(corners, np.uint8).tobytes() + ramp * 3
    return _profile(b"prtrCMYKLab ", {b"wtpt": _xyz(D50), b"A2B0": table})
