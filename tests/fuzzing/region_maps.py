import struct

import numpy as np

from segmentation import ree
from tests.fuzzing.mutating import WORDS, mutate_bytes


def prepare(folder):
    def case(rng):
        width, height = rng.randint(1, 12), rng.randint(1, 12)
        labels = np.sort(np.frombuffer(rng.randbytes(width * height), np.uint8) // rng.choice([1, 60]))
        data = mutate_bytes(ree.encode(labels), rng)
        if rng.random() < 0.2:  # The size is stored beside the map, and may agree with absurd runs.
            width, height = rng.choice(WORDS) - rng.randrange(2), rng.choice(WORDS)
            data = rng.choice(
                [data, b"REE1.0" + struct.pack("<IB", width % 2**32, 1) * (height % 999) + b"\xff" * 4]
            )
        try:
            decoded = ree.decode(data, width, height)
        except ValueError as error:
            assert "region map" in str(error)  # noqa: PT017
            return "refused"
        assert decoded.shape == (height, width)
        assert decoded.tobytes() == b"".join(bytes([r]) * n for n, r in struct.iter_unpack("<iB", data[6:-4]))
        return "accepted"

    return case
